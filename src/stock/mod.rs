//! Stock: counts that cannot go below zero, reservations of several at once, and a ledger of every change.
//!
//! The scripts under `lua/stock` have the rules. All stock is in one shard, so that any basket
//! changes in one step, together with its movements.
//!
//! | Module | Its part |
//! |---|---|
//! | `routes` | Reads requests, and puts errors into words |
//! | `skus`, `reservations` | Call the scripts. `calls` has what all those calls share |
//! | `ledger` | Reads movements, and waits for new ones |
//! | `totals` | Counts the SKUs |
//! | `clock` | Notices a step of the store's clock, which puts earlier counts in doubt |
//! | `upkeep` | Notes expiries that no request comes across |

mod calls;
mod clock;
mod error;
mod ledger;
#[cfg(test)]
#[path = "../../tests/model/stock/mod.rs"]
mod model;
mod reservations;
mod routes;
mod skus;
mod totals;
mod types;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use utoipa_axum::router::OpenApiRouter;

use crate::http::{Holders, Lifecycle};
use crate::store::{Counts, Pacer, Store, Stores, Watchers};

/// Redis holds the ledger in memory, and the other stores on disk.
const LEDGER_SIZE_ON_REDIS: u64 = 100_000;
const LEDGER_SIZE_ON_DISK: u64 = 10_000_000;

/// How long stock keeps what it records.
pub struct Retention {
    pub idempotency_window: Duration,
    /// None takes the default for the kind of store.
    pub ledger_size: Option<u64>,
    pub keep_orders: Duration,
}

struct Stock {
    store: Store,
    pacer: Arc<Pacer>,
    counts: Arc<Counts<totals::Sizes>>,
    lifecycle: Lifecycle,
    holders: Arc<dyn Holders>,
    watchers: Arc<Watchers<ledger::News>>,
    idempotency_window: Duration,
    ledger_size: u64,
    keep_orders: Duration,
}

pub fn routes(
    stores: &Stores,
    lifecycle: &Lifecycle,
    holders: Arc<dyn Holders>,
    retention: Retention,
) -> OpenApiRouter {
    let by_default = if stores.is_redis() { LEDGER_SIZE_ON_REDIS } else { LEDGER_SIZE_ON_DISK };
    let stock = Arc::new(Stock {
        store: stores.main.clone(),
        pacer: stores.pacer.clone(),
        counts: totals::counts(&stores.main, &stores.pacer),
        lifecycle: lifecycle.clone(),
        holders,
        watchers: Watchers::new([&stores.main], "ledger"),
        idempotency_window: retention.idempotency_window,
        ledger_size: retention.ledger_size.unwrap_or(by_default),
        keep_orders: retention.keep_orders,
    });
    stock.start_upkeep();
    routes::routes().with_state(stock)
}
