//! What only an admin may do to one lock.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use super::common::{Fence, Meaning, NamePath, keywords};
use crate::api::Eviction;
use crate::http::{Fields, Flag, KeyHeader, Named, NoFields, Problem, Text, invalid_field};
use crate::lock::request::{self, Author, Only};
use crate::lock::service::Locks;
use crate::lock::token::Target;
use crate::store::Success;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"all": true}))]
pub struct EvictRequest {
    /// The `id` of one holder or waiter, from the lock's view.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    id: Option<Text>,
    /// Every holder. It also clears a lock whose view says `damaged`.
    #[schema(value_type = Option<bool>)]
    all: Option<Flag>,
    /// Only the hold with this fence. Given alone, it says which holder.
    #[schema(value_type = Option<u64>)]
    fence: Option<Fence>,
    /// Only a `holder`, or only a `waiter`: the same `id` is first one and then the other.
    #[schema(value_type = Option<String>)]
    only: Option<Only>,
    /// It goes into the event.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    note: Option<Text>,
}

keywords!(Only, "holder or waiter", "holder" => Self::Holder, "waiter" => Self::Waiter);

impl Fields for EvictRequest {}

/// Evict a holder or waiter
///
/// For admins. The evicted job is not stopped: it finds out at its next renewal.
#[utoipa::path(
    post, path = "/locks/{name}/evict", tag = "Locks", request_body = EvictRequest,
    params(NamePath, KeyHeader),
    responses((status = 200, description = "Done.", body = Eviction))
)]
pub async fn evict_from_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<EvictRequest>,
) -> Result<Success<Json<Eviction>>, Problem> {
    let (id, all) = (input.fields.id.as_ref().map(|id| &*id.0), Flag::is_set(input.fields.all));
    let (fence, only) = (input.fields.fence.map(|fence| fence.0), input.fields.only);
    if id.is_some() == all && (all || fence.is_none()) {
        return Err(invalid_field("id", "or all=true is required, and not both"));
    }
    // Ids are hexadecimal. Any other text is nobody's, and must not reach another field of the lock.
    let id = id.map(|id| if id.bytes().all(|byte| byte.is_ascii_hexdigit()) { id } else { "-" });
    let limits = (fence.is_some() || only.is_some()).then_some((fence, only));
    let meaning = Meaning(id.unwrap_or("all"), limits);
    let eviction = request::Eviction {
        target: Target { name: name.to_string(), id: id.map(str::to_owned) },
        all,
        fence,
        only,
        author: Author::new(&input.caller, &input.fields.note),
        idempotency: input.idempotency([&name, ""], meaning, locks.idempotency_window)?,
        ..Default::default()
    };
    let evicted = locks.evict(eviction).await?;
    Ok(evicted.map(|evicted| Json(Eviction { name: name.to_string(), evicted })))
}

/// Forget a lock's sequence
///
/// For admins. A lower `sequence` is let in again, as after a change of CI system.
#[utoipa::path(
    delete, path = "/locks/{name}/sequence", tag = "Locks", params(NamePath, KeyHeader),
    responses(
        (status = 204, description = "It has none now."),
        (status = 501, description = "`unsupported`: under RedLock."),
    )
)]
pub async fn forget_sequence(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<NoFields>,
) -> Result<Success<StatusCode>, Problem> {
    let key = input.idempotency([&name, ""], (), locks.idempotency_window)?;
    Ok(locks
        .forget_sequence(&name, &Author::new(&input.caller, &None), key)
        .await?
        .map(|()| StatusCode::NO_CONTENT))
}
