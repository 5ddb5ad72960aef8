//! What every instance does for stock in the background.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::sleep;

use super::Stock;
use super::calls::Write;
use crate::metrics;
use crate::store::{Script, StoreError, arguments};

static SWEEP: Script = Script::new("stock/sweep");

/// An expiry is to be in the ledger within 2 s.
const SWEEP_EVERY: Duration = Duration::from_millis(500);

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
        // The two do not wait for each other, since a sweep of very many takes seconds.
        tokio::spawn(self.clone().repeat(Self::check_clock));
        tokio::spawn(self.clone().repeat(Self::sweep));
    }

    async fn repeat(self: Arc<Self>, duty: impl AsyncFn(&Self) -> Result<(), StoreError>) {
        loop {
            if let Err(error) = duty(&self).await {
                report_failure(&error.to_string());
            }
            sleep(SWEEP_EVERY).await;
        }
    }

    pub async fn sweep(&self) -> Result<(), StoreError> {
        while self.write(&SWEEP, &arguments! {}, &Write::default()).await?.value()? {}
        Ok(())
    }
}
