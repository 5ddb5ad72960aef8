//! Latches: countdowns that open at zero.

mod routes;
mod scripts;

use std::sync::Arc;
use std::time::Duration;

use utoipa_axum::router::OpenApiRouter;

use crate::http::Lifecycle;
use crate::store::{Store, Stores, Watchers};

struct Latches {
    store: Store,
    lifecycle: Lifecycle,
    watchers: Arc<Watchers<scripts::Sight>>,
    replay_window: Duration,
}

pub fn routes(stores: &Stores, lifecycle: &Lifecycle, replay_window: Duration) -> OpenApiRouter {
    routes::routes().with_state(Arc::new(Latches {
        store: stores.main.clone(),
        lifecycle: lifecycle.clone(),
        watchers: Watchers::new([&stores.main], "latch"),
        replay_window,
    }))
}
