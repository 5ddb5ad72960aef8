//! The routes that show and end the halt of a store that has lost writes.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::api::{HaltView, Timestamp};
use crate::http::{Fields, Input, NoFields, Problem, Text};
use crate::lock::Locks;
use crate::store::{Halt, SHARDS, StoreError, Stores};

pub fn routes(stores: &Stores, locks: Arc<Locks>) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(get_halt))
        .routes(routes!(resume))
        .with_state((stores.clone(), locks))
}

impl From<Halt> for HaltView {
    fn from(halt: Halt) -> Self {
        let leases_end_at = (halt.leases_end_ms > 0).then_some(Timestamp(halt.leases_end_ms));
        Self {
            halted: true,
            detail: Some(halt.to_string()),
            lost_from: halt.lost_from_ms().map(Timestamp),
            lost_until: Some(Timestamp(halt.lost_until_ms())),
            leases_end_at,
            ends_at: leases_end_at.filter(|_| !halt.is_lasting),
        }
    }
}

/// See whether the store is halted
///
/// A store that has lost acknowledged writes grants and sells nothing until it is resumed.
#[utoipa::path(get, path = "/halt", tag = "Service", responses(
    (status = 200, description = "The halt, if there is one", body = HaltView),
))]
async fn get_halt(
    State((stores, _)): State<(Stores, Arc<Locks>)>,
    input: Input<NoFields>,
) -> Result<Json<HaltView>, Problem> {
    let halt = stores.pacer.look_up(input.caller.actor(), stores.main.halt(), |_| SHARDS);
    Ok(Json(halt.await?.map(HaltView::from).unwrap_or_default()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({}))]
struct ResumeRequest {
    /// It goes into the event.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    note: Option<Text>,
}

impl Fields for ResumeRequest {}

/// End the halt
///
/// For admins whose key has no prefixes. Count the stock again first, and wait for the leases that were lost.
#[utoipa::path(post, path = "/resume", tag = "Service", request_body = Option<ResumeRequest>, responses(
    (status = 204, description = "The store is not halted now."),
))]
async fn resume(
    State((stores, locks)): State<(Stores, Arc<Locks>)>,
    input: Input<ResumeRequest>,
) -> Result<StatusCode, Problem> {
    if !input.caller.sees("") {
        return Err(input.caller.forbid("the whole store"));
    }
    let ended = stores.main.resume().await?;
    if let Some(halt) = ended {
        let lost_until = Timestamp(halt.lost_until_ms());
        tracing::warn!(key = input.caller.actor(), %lost_until, "an admin has ended the halt");
    }
    let recorded = locks.record_resume(ended, &input.caller, &input.fields.note).await;
    recorded.map_err(|error| StoreError::Unknown(error.to_string()))?;
    Ok(StatusCode::NO_CONTENT)
}
