//! Stock: counts that cannot go below zero, and reservations of several at once.
//!
//! `routes` reads requests, and `skus` and `reservations` call the scripts in `lua/stock`. All stock
//! is in one shard, so that any basket changes in one step.

mod error;
#[cfg(test)]
#[path = "../../tests/model/stock/mod.rs"]
mod model;
mod reservations;
mod routes;
mod skus;
mod types;

use std::sync::Arc;
use std::time::Duration;

use utoipa_axum::router::OpenApiRouter;

use crate::store::{Store, Stores};

struct Stock {
    store: Store,
    idempotency_window: Duration,
}

pub fn routes(stores: &Stores, idempotency_window: Duration) -> OpenApiRouter {
    routes::routes().with_state(Arc::new(Stock { store: stores.main.clone(), idempotency_window }))
}
