//! The routes that tell about the service itself.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::api::Identity;
use crate::http::{Caller, Code, Lifecycle, Problem};
use crate::lock::Locks;
use crate::metrics;
use crate::store::Stores;

pub fn routes(stores: &Stores, lifecycle: &Lifecycle, locks: Arc<Locks>) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(get_health))
        .routes(routes!(get_readiness))
        .merge(OpenApiRouter::new().routes(routes!(get_metrics)).with_state(locks))
        .routes(routes!(get_identity))
        .with_state((stores.clone(), lifecycle.clone()))
}

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

/// Check that the process runs
#[utoipa::path(get, path = "/healthz", tag = "Service", responses((status = 200, description = "It runs", body = Health)))]
async fn get_health() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Check that the store can be used
#[utoipa::path(get, path = "/readyz", tag = "Service", responses(
    (status = 200, description = "Ready for requests", body = Health),
    (status = 503, description = "`store_unavailable` or `shutting_down`"),
))]
async fn get_readiness(
    State((stores, lifecycle)): State<(Stores, Lifecycle)>,
) -> Result<Json<Health>, Problem> {
    let answered = stores.check().await;
    if lifecycle.is_closing() {
        return Err(Problem::new(
            Code::ShuttingDown,
            "This instance is shutting down. Use another one.",
        ));
    }
    // This route needs no key, so the cause, which may name hosts, is for the log alone.
    answered.map_err(|error| {
        tracing::warn!("not ready: {error}");
        Problem::new(
            Code::StoreUnavailable,
            "The store cannot be used. The service's log says why.",
        )
    })?;
    Ok(Json(Health { status: "ok" }))
}

/// Read this instance's Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "Service", responses(
    (status = 200, description = "The metrics", content(
        (String = "text/plain"), (String = "application/openmetrics-text"),
    )),
))]
async fn get_metrics(
    State(locks): State<Arc<Locks>>,
    Extension(caller): Extension<Arc<Caller>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    locks.update_gauges(caller.actor()).await;
    let write = async {
        Ok(match headers.get(ACCEPT).and_then(|accepted| accepted.to_str().ok()) {
            Some(accepted) if accepted.contains("application/openmetrics-text") => (
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
                metrics::open_metrics(),
            ),
            _ => ("text/plain; version=0.0.4; charset=utf-8", metrics::plain_text()),
        })
    };
    let (kind, page) =
        locks.pacer.look_up::<_, Problem>(caller.actor(), write, |(_, page)| page.len()).await?;
    Ok(([(CONTENT_TYPE, kind)], page))
}

/// See what your API key may do
#[utoipa::path(get, path = "/whoami", tag = "Service", responses((status = 200, description = "The caller", body = Identity)))]
async fn get_identity(
    State((_, lifecycle)): State<(Stores, Lifecycle)>,
    Extension(caller): Extension<Arc<Caller>>,
) -> Json<Identity> {
    Json(Identity {
        name: caller.name.clone(),
        subject: caller.subject.clone(),
        may_override: caller.may_override(),
        role: caller.role.as_str().into(),
        prefixes: caller.prefixes.clone(),
        expires_at: caller.expires_at.map(|at| at.to_string()),
        max_ttl_ms: caller.policy.max_ttl_ms,
        max_priority: caller.policy.max_priority,
        history_ms: caller.policy.history_ms,
        max_waits: lifecycle.max_waits_of(&caller) as u64,
    })
}
