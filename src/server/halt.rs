//! The routes that show and end the halt of a store that has lost writes.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::api::{HaltView, Timestamp};
use crate::http::{Input, NoFields, Problem};
use crate::store::{Halt, SHARDS, Stores};

pub fn routes(stores: &Stores) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(get_halt))
        .routes(routes!(resume))
        .with_state(stores.clone())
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
    State(stores): State<Stores>,
    input: Input<NoFields>,
) -> Result<Json<HaltView>, Problem> {
    let halt = stores.pacer.look_up(input.caller.actor(), stores.main.halt(), |_| SHARDS);
    Ok(Json(halt.await?.map(HaltView::from).unwrap_or_default()))
}

/// End the halt
///
/// For admins whose key has no prefixes. Count the stock again first, and wait for the leases that were lost.
#[utoipa::path(post, path = "/resume", tag = "Service", responses(
    (status = 204, description = "The store is not halted now."),
))]
async fn resume(
    State(stores): State<Stores>,
    input: Input<NoFields>,
) -> Result<StatusCode, Problem> {
    if !input.caller.sees("") {
        return Err(input.caller.forbid("the whole store"));
    }
    if let Some(halt) = stores.main.resume().await? {
        let lost_until = Timestamp(halt.lost_until_ms());
        tracing::warn!(key = input.caller.actor(), %lost_until, "an admin has ended the halt");
    }
    Ok(StatusCode::NO_CONTENT)
}
