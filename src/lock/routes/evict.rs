//! Evicting a holder or a waiter.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::NamePath;
use crate::http::{Fields, Flag, KeyHeader, Named, Problem, Text, invalid_field};
use crate::lock::request;
use crate::lock::service::Locks;
use crate::lock::token::Target;
use crate::store::Success;

pub fn routes() -> OpenApiRouter<Arc<Locks>> {
    OpenApiRouter::new().routes(routes!(evict_from_lock))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"all": true}))]
struct EvictRequest {
    /// The `id` of one holder or waiter, from the lock's view.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    id: Option<Text>,
    /// Every holder.
    #[schema(value_type = Option<bool>)]
    all: Option<Flag>,
}

impl Fields for EvictRequest {}

#[derive(Serialize, ToSchema)]
struct Eviction {
    name: String,
    /// How many; 0 if already gone.
    evicted: u64,
}

/// Evict a holder or waiter
///
/// For admins. The evicted job is not stopped: it finds out at its next renewal.
#[utoipa::path(
    post, path = "/locks/{name}/evict", tag = "Locks", request_body = EvictRequest,
    params(NamePath, KeyHeader),
    responses((status = 200, description = "Done.", body = Eviction))
)]
async fn evict_from_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<EvictRequest>,
) -> Result<Success<Json<Eviction>>, Problem> {
    let (id, all) = (input.fields.id.as_ref().map(|id| &*id.0), Flag::is_set(input.fields.all));
    if id.is_some() == all {
        return Err(invalid_field("id", "or all=true is required, and not both"));
    }
    // Ids are hexadecimal, so any other text is nobody's.
    let id = id.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let meaning = id.unwrap_or(if all { "all" } else { "-" });
    let eviction = request::Eviction {
        target: Target { name: name.to_string(), id: id.map(str::to_owned) },
        all,
        actor: input.caller.name.clone(),
        idempotency: input.idempotency([&name, ""], meaning, locks.idempotency_window)?,
        ..Default::default()
    };
    let evicted = locks.evict(eviction).await?;
    Ok(evicted.map(|evicted| Json(Eviction { name: name.to_string(), evicted })))
}
