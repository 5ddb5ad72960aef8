//! Brings a store of an older format up to date. The other side is `lua/migrations/step.lua`.
//!
//! The store serves all the while, and keeps the progress itself. So any instance can take the next step.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::{FORMAT, Script, Shard, Store, StoreError, arguments};
use crate::metrics;

static STEP: Script = Script::new("migrations/step").calls_per_run(1);

const REPORT_EVERY: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    /// With how many entries it looked at.
    More(u64),
    Done,
}

/// Every run on a store that is being migrated says so.
#[derive(Deserialize)]
struct Notifications {
    #[serde(rename = "migrating")]
    _migrating: Vec<bool>,
}

impl Store {
    /// After each step, `report` hears how many shards are done, and how many entries were looked at.
    pub(super) async fn migrate(
        &self,
        mut report: impl FnMut(usize, u64),
    ) -> Result<(), StoreError> {
        let mut entries = 0;
        for are_all_done in [false, true] {
            for (shards_done, shard) in Shard::all().enumerate() {
                let step = || self.run(STEP.call(shard, &arguments! { are_all_done }));
                while let Step::More(more) = step().await?.variant()? {
                    entries += more;
                    report(shards_done, entries);
                }
            }
        }
        Ok(())
    }

    /// Migrates whenever a run says that it is needed: at the start, or after a restore.
    pub(super) fn migrate_when_needed(&self) {
        let (store, needed) = (self.clone(), Arc::new(Notify::new()));
        let heard = needed.clone();
        self.listeners().on_message(move |_: Notifications| heard.notify_one());
        tokio::spawn(async move {
            loop {
                needed.notified().await;
                store.migrate_and_log().await;
                sleep(RETRY_PAUSE).await;
            }
        });
    }

    async fn migrate_and_log(&self) {
        let (mut reported_at, shards) = (None::<Instant>, Shard::all().count());
        let report = |shards_done, entries| {
            if reported_at.is_none_or(|at| at.elapsed() > REPORT_EVERY) {
                tracing::info!(
                    shards_done,
                    shards,
                    entries,
                    "migrating the store to format {FORMAT}"
                );
                reported_at = Some(Instant::now());
            }
        };
        if let Err(error) = self.migrate(report).await {
            tracing::error!(target: "lockstock::repeating", %error, "the migration will be resumed");
            metrics::UPKEEP_FAILURES.inc();
        } else if reported_at.is_some() {
            tracing::info!("the store is migrated to format {FORMAT}");
        }
    }
}
