//! Latches: countdowns that open at zero.

mod routes;
mod service;

use std::sync::Arc;
use std::time::Duration;

use utoipa_axum::router::OpenApiRouter;

use crate::http::Lifecycle;
use crate::store::{Store, Stores, Watchers};

struct Latches {
    store: Store,
    lifecycle: Lifecycle,
    watchers: Arc<Watchers<service::Reading>>,
    idempotency_window: Duration,
}

pub fn routes(
    stores: &Stores,
    lifecycle: &Lifecycle,
    idempotency_window: Duration,
) -> OpenApiRouter {
    routes::routes().with_state(Arc::new(Latches {
        store: stores.main.clone(),
        lifecycle: lifecycle.clone(),
        watchers: Watchers::new([&stores.main], "latch"),
        idempotency_window,
    }))
}
