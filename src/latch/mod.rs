//! Latches: countdowns that open at zero.

mod routes;
mod service;
mod sweeper;

use std::sync::Arc;
use std::time::Duration;

use utoipa_axum::router::OpenApiRouter;

use self::sweeper::Sweeper;
use crate::http::Lifecycle;
use crate::store::{Pacer, Store, Stores, Watchers};

struct Latches {
    store: Store,
    pacer: Arc<Pacer>,
    lifecycle: Lifecycle,
    watchers: Arc<Watchers<service::Reading>>,
    sweeper: Arc<Sweeper>,
    idempotency_window: Duration,
}

pub fn routes(
    stores: &Stores,
    lifecycle: &Lifecycle,
    idempotency_window: Duration,
) -> OpenApiRouter {
    routes::routes().with_state(Arc::new(Latches {
        store: stores.main.clone(),
        pacer: stores.pacer.clone(),
        lifecycle: lifecycle.clone(),
        watchers: Watchers::new([&stores.main], "latch"),
        sweeper: Sweeper::start(stores.main.clone()),
        idempotency_window,
    }))
}
