//! Stock: counts that cannot go below zero, and reservations of several at once.

#[cfg(test)]
mod model;
mod reservation_routes;
mod scripts;
mod sku_routes;
mod types;

use std::sync::Arc;
use std::time::Duration;

use utoipa_axum::router::OpenApiRouter;

use crate::store::{Store, Stores};

struct Stock {
    store: Store,
    replay_window: Duration,
}

pub fn routes(stores: &Stores, replay_window: Duration) -> OpenApiRouter {
    let stock = Arc::new(Stock { store: stores.main.clone(), replay_window });
    sku_routes::routes().merge(reservation_routes::routes()).with_state(stock)
}
