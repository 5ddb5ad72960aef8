//! `/freezes`: keeping new holders out of every lock under a prefix.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::api::{Freeze, FreezePage, Timestamp};
use crate::http::{
    Fields, Input, KeyHeader, Named, NoFields, Page, PageFields, Problem, Text, Ttl, Warned,
    path_name,
};
use crate::limits::MAX_FREEZES;
use crate::lock::freezes::FreezeChange;
use crate::lock::service::Locks;
use crate::store::{SHARDS, Success};

path_name!(PrefixPath, prefix = "release:", "The start of the locks' names.");

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"reason": "Black Friday", "ttl": "4d"}))]
pub struct FreezeRequest {
    /// The jobs that wait are told this.
    #[schema(value_type = String, min_length = 1, max_length = 256)]
    reason: Text,
    /// Until it ends by itself: 100ms to 30d.
    #[schema(value_type = String)]
    ttl: Ttl,
}

impl Fields for FreezeRequest {}

/// Declare a freeze
///
/// For admins. From this answer until the freeze ends, no lock whose name starts with the prefix gets
/// a new holder. Holders go on as before, and waiters keep their order.
#[utoipa::path(
    put, path = "/freezes/{prefix}", tag = "Freezes", request_body = FreezeRequest,
    params(PrefixPath, KeyHeader),
    responses(
        (status = 200, description = "It was in force, and now has this reason and end.", body = Freeze),
        (status = 201, description = "Declared.", body = Freeze),
    )
)]
pub async fn set_freeze(
    State(locks): State<Arc<Locks>>,
    Named(prefix, input): Named<FreezeRequest>,
) -> Result<Warned<Success<(StatusCode, Json<Freeze>)>>, Problem> {
    let (reason, ttl_ms) = (input.fields.reason.0.clone(), input.fields.ttl.0);
    let actor = input.caller.name.clone();
    let change = FreezeChange {
        prefix: prefix.to_string(),
        ttl_ms,
        reason: Some(reason.clone()),
        actor: actor.clone(),
        max_own: Some(locks.lifecycle.share_of(MAX_FREEZES)),
        idempotency: input.idempotency(
            [&prefix, ""],
            (&reason, ttl_ms),
            locks.idempotency_window,
        )?,
    };
    let mut warnings = input.warnings().name("prefix", &prefix);
    if prefix.contains('*') {
        warnings =
            warnings.say("`prefix` is no pattern: only names with that very `*` are frozen.");
    }
    let decided = locks.backend.change_freeze(&change).await?.map_err(|it| it.of(&prefix))?;
    Ok(warnings.attach(decided.map(|decided| {
        let expires_at = Timestamp(decided.expires_at);
        let freeze = Freeze { prefix: prefix.to_string(), reason, expires_at, actor };
        (if decided.is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(freeze))
    })))
}

/// End a freeze
///
/// For admins. The waiters are served, in their order.
#[utoipa::path(
    delete, path = "/freezes/{prefix}", tag = "Freezes", params(PrefixPath, KeyHeader),
    responses((status = 204, description = "It has ended, or had already."))
)]
pub async fn delete_freeze(
    State(locks): State<Arc<Locks>>,
    Named(prefix, input): Named<NoFields>,
) -> Result<Success<StatusCode>, Problem> {
    let idempotency = input.idempotency([&prefix, ""], (), locks.idempotency_window)?;
    let change =
        FreezeChange { prefix: prefix.to_string(), idempotency, ..FreezeChange::default() };
    let decided = locks.backend.change_freeze(&change).await?.map_err(|it| it.of(&prefix))?;
    Ok(decided.map(|_| StatusCode::NO_CONTENT))
}

/// List the freezes in force
///
/// A key with prefixes sees each freeze that covers any of its names.
#[utoipa::path(
    get, path = "/freezes", tag = "Freezes", params(PageFields),
    responses((status = 200, description = "A page, sorted by prefix.", body = FreezePage))
)]
pub async fn list_freezes(
    State(locks): State<Arc<Locks>>,
    input: Input<PageFields>,
) -> Result<Json<FreezePage>, Problem> {
    let page = Page::new(&input.fields, &input.caller);
    let copies = |all: &Vec<Freeze>| (all.len() + 1) * SHARDS;
    let mut items = locks.pacer.look_up(input.caller.actor(), locks.freezes(), copies).await?;
    items.retain(|Freeze { prefix, .. }| {
        *prefix > page.after
            && prefix.starts_with(Text::or_empty(&input.fields.prefix))
            && !input.caller.narrow(prefix).is_empty()
    });
    let next_cursor = page.cut(&mut items, |freeze| &freeze.prefix);
    Ok(Json(FreezePage { items, next_cursor }))
}
