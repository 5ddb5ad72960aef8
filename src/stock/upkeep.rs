//! What every instance does for stock in the background.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::Stock;
use super::calls::Write;
use super::error::StockError;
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

impl Stock {
    /// The store reports its own failures, so this loop only tries again.
    pub fn start_upkeep(self: &Arc<Self>) {
        let stock = self.clone();
        tokio::spawn(async move {
            loop {
                // Data of format 1 can arrive at any time, by a restore.
                if stock.sweep().await.is_ok_and(|is_indexed| !is_indexed) {
                    let _ = stock.index().await;
                }
                sleep(SWEEP_EVERY).await;
            }
        });
    }

    /// Returns whether every reservation is in the lists.
    pub async fn sweep(&self) -> Result<bool, StockError> {
        Ok(self.write(&SWEEP, &NoArguments {}, &Write::default()).await?.value()?)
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
