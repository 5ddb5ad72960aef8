//! What every instance does for stock in the background.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::Stock;
use super::calls::Write;
use crate::metrics;
use crate::store::{NoArguments, Script, Shard, StoreError};

static SWEEP: Script = Script::new("stock/sweep");
static INDEX: Script = Script::new("stock/index");

/// An expiry is to be in the ledger within 2 s.
const SWEEP_EVERY: Duration = Duration::from_millis(500);

#[derive(Default, Deserialize, Serialize)]
struct IndexCursor {
    after: String,
    from: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Indexing {
    Resume(IndexCursor),
    Done,
}

/// What `lua/stock/lib/failures.lua` reports.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Notifications {
    stock_failed: Vec<String>,
}

fn report_failure(why: &str) {
    metrics::UPKEEP_FAILURES.inc();
    tracing::error!(target: "lockstock::repeating", why, "the upkeep of stock failed");
}

impl Stock {
    pub fn start_upkeep(self: &Arc<Self>) {
        self.store.listeners().on_message(|heard: Notifications| {
            heard.stock_failed.iter().for_each(|why| report_failure(why));
        });
        let stock = self.clone();
        tokio::spawn(async move {
            loop {
                let (checked, swept) = tokio::join!(stock.check_clock(), stock.keep_up());
                if let Err(error) = checked.and(swept) {
                    report_failure(&error.to_string());
                }
                sleep(SWEEP_EVERY).await;
            }
        });
    }

    async fn keep_up(&self) -> Result<(), StoreError> {
        // Data of format 1 can arrive at any time, by a restore.
        if self.sweep().await? { Ok(()) } else { self.index().await }
    }

    /// Returns whether every reservation is in the lists.
    pub async fn sweep(&self) -> Result<bool, StoreError> {
        self.write(&SWEEP, &NoArguments {}, &Write::default()).await?.value()
    }

    /// Lists the reservations that a store of format 1 still holds.
    async fn index(&self) -> Result<(), StoreError> {
        let mut cursor = IndexCursor::default();
        loop {
            match self.store.run(INDEX.call(Shard::GLOBAL, &cursor)).await?.variant()? {
                Indexing::Resume(next) => cursor = next,
                Indexing::Done => return Ok(()),
            }
        }
    }
}
