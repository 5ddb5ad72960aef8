//! `/freezes`: keeping new holders out of every lock under a prefix.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Deserializer};
use utoipa::{IntoParams, ToSchema};

use super::common::Meaning;
use crate::api::{Freeze, FreezePage, Timestamp};
use crate::http::{
    Fields, Flag, Input, KeyHeader, Millis, Named, Page, PageFields, Problem, Text, Ttl, Warned,
    invalid_field, path_name, scalar,
};
use crate::ids::random_id;
use crate::limits::{MAX_FREEZES, MAX_HISTORY_MS};
use crate::lock::freezes::FreezeChange;
use crate::lock::request::Author;
use crate::lock::service::Locks;
use crate::store::{Idempotency, StoreTime, Success};
use crate::written;

path_name!(PrefixPath, prefix = "release:", "The start of the locks' names.");

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"reason": "Black Friday", "ttl": "4d"}))]
pub struct FreezeRequest {
    /// The jobs that wait are told this. It also tells the freeze from others of its prefix.
    #[schema(value_type = String, min_length = 1, max_length = 256)]
    reason: Text,
    /// From its start until it ends by itself: 100ms to 30d.
    #[schema(value_type = String)]
    ttl: Ttl,
    /// An RFC 3339 instant, up to 400 days ahead. If omitted, it starts now.
    #[schema(value_type = Option<String>)]
    starts_at: Option<Start>,
}

impl Fields for FreezeRequest {}

/// In Unix milliseconds of the wall clock.
#[derive(Clone, Copy)]
struct Start(u64);

impl<'de> Deserialize<'de> for Start {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| written::instant_ms(text).map(Self);
        scalar(deserializer, || written::INSTANT_RULE.into(), parse)
    }
}

impl Start {
    fn on_store_clock(self, ttl_ms: u64) -> Result<u64, Problem> {
        if Timestamp(self.0).time_left() > Some(Duration::from_millis(MAX_HISTORY_MS)) {
            return Err(invalid_field("starts_at", "must be at most 400 days ahead"));
        } else if Timestamp(self.0 + ttl_ms).time_left().is_none() {
            return Err(invalid_field("starts_at", "is so long ago that the `ttl` is over"));
        }
        Ok(StoreTime::store_us(self.0 * 1000) / 1000)
    }
}

/// A repeat must get the same id, since it may reach nodes that the first try missed.
fn change_id(idempotency: &Option<Idempotency>) -> String {
    idempotency.as_ref().map_or_else(random_id, |key| key.record.clone())
}

/// Declare a freeze
///
/// For admins. From its start until it ends, no lock whose name starts with the prefix gets a new
/// holder. Holders go on as before, and waiters keep their order. Freezes with other reasons stand
/// side by side.
#[utoipa::path(
    put, path = "/freezes/{prefix}", tag = "Freezes", request_body = FreezeRequest,
    params(PrefixPath, KeyHeader),
    responses(
        (status = 200, description = "One had this prefix and reason, and now has these times.", body = Freeze),
        (status = 201, description = "Declared.", body = Freeze),
    )
)]
pub async fn set_freeze(
    State(locks): State<Arc<Locks>>,
    Named(prefix, input): Named<FreezeRequest>,
) -> Result<Warned<Success<(StatusCode, Json<Freeze>)>>, Problem> {
    if prefix.contains('*') {
        let fault = "is no pattern, so leave out the `*`: every name that starts with it is frozen";
        return Err(invalid_field("prefix", fault));
    }
    let FreezeRequest { reason: Text(reason), ttl: Millis(ttl_ms), starts_at } = &input.fields;
    let meaning = Meaning((reason, ttl_ms), starts_at.map(|start| start.0));
    let idempotency = input.idempotency([&prefix, ""], meaning, locks.idempotency_window)?;
    let change = FreezeChange {
        prefix: prefix.to_string(),
        ttl_ms: *ttl_ms,
        reason: Some(reason.clone()),
        all: false,
        starts_at: starts_at.map(|start| start.on_store_clock(*ttl_ms)).transpose()?,
        change_id: change_id(&idempotency),
        author: Author::new(&input.caller, &None),
        max_own: Some(locks.lifecycle.share_of(MAX_FREEZES)),
        idempotency,
    };
    let decided = locks.backend.change_freeze(&change).await?.map_err(|it| it.of(&prefix))?;
    Ok(input.warnings().name("prefix", &prefix).attach(decided.map(|decided| {
        let freeze = Freeze {
            prefix: change.prefix,
            reason: reason.clone(),
            starts_at: change.starts_at.map(Timestamp),
            expires_at: Timestamp(decided.expires_at),
            actor: change.author.actor,
        };
        (if decided.is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(freeze))
    })))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LiftFields {
    /// Lift only the freeze with this reason.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    reason: Option<Text>,
    /// Lift every freeze of this prefix, planned ones too.
    #[param(value_type = Option<bool>)]
    all: Option<Flag>,
    /// It goes into the event.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    note: Option<Text>,
}

impl Fields for LiftFields {}

/// Lift a freeze
///
/// For admins. The waiters are served in their order, unless another freeze covers their lock.
#[utoipa::path(
    delete, path = "/freezes/{prefix}", tag = "Freezes", params(PrefixPath, KeyHeader, LiftFields),
    responses(
        (status = 204, description = "It has ended, or had already."),
        (status = 409, description = "`several_freezes`: say which with `reason`, or give `all`."),
    )
)]
pub async fn delete_freeze(
    State(locks): State<Arc<Locks>>,
    Named(prefix, input): Named<LiftFields>,
) -> Result<Success<StatusCode>, Problem> {
    let (reason, all) =
        (input.fields.reason.clone().map(|it| it.0), Flag::is_set(input.fields.all));
    if all && reason.is_some() {
        return Err(invalid_field("all", "cannot go with `reason`: give one of the two"));
    }
    let meaning = Meaning((), (all || reason.is_some()).then_some(&reason));
    let idempotency = input.idempotency([&prefix, ""], meaning, locks.idempotency_window)?;
    let change = FreezeChange {
        prefix: prefix.to_string(),
        reason,
        all,
        change_id: change_id(&idempotency),
        author: Author::new(&input.caller, &input.fields.note),
        idempotency,
        ..FreezeChange::default()
    };
    let decided = locks.backend.change_freeze(&change).await?.map_err(|it| it.of(&prefix))?;
    Ok(decided.map(|_| StatusCode::NO_CONTENT))
}

/// List the freezes
///
/// Those in force, and the planned ones. A key with prefixes sees each that covers any of its names.
#[utoipa::path(
    get, path = "/freezes", tag = "Freezes", params(PageFields),
    responses((status = 200, description = "A page, sorted by prefix and reason.", body = FreezePage))
)]
pub async fn list_freezes(
    State(locks): State<Arc<Locks>>,
    input: Input<PageFields>,
) -> Result<Json<FreezePage>, Problem> {
    let (page, caller) = (Page::new(&input.fields, &input.caller), &input.caller);
    let freezes = locks.freezes(caller.actor()).await?.into_iter();
    let mut items: Vec<_> = freezes.map(|freeze| (freeze.sort_key(), freeze)).collect();
    items.retain(|(key, Freeze { prefix, .. })| {
        *key > page.after
            && prefix.starts_with(Text::or_empty(&input.fields.prefix))
            && !caller.narrow(prefix).is_empty()
    });
    let next_cursor = page.cut(&mut items, |(key, _)| key);
    Ok(Json(FreezePage { items: items.into_iter().map(|(_, it)| it).collect(), next_cursor }))
}
