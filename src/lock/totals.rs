//! Counts all locks, for the dashboard and the gauges.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::backend::{Backend, median};
use super::list::Part;
use super::service::Locks;
use crate::api::{LockTotals, Timestamp};
use crate::metrics;
use crate::store::{
    COUNT_WAIT, Count, Counts, Pacer, Script, Shard, StoreError, StoreTime, Totals, arguments,
};

static TOTALS: Script = Script::new("lock/totals").calls_per_run(1);

/// A scrape waits this long for a count, and then shows the last one.
const SCRAPE_TIME: Duration = Duration::from_secs(1);

impl Totals for LockTotals {
    fn entries(&self) -> u64 {
        self.locks
    }
}

impl LockTotals {
    fn add(self, other: Self) -> Self {
        Self {
            locks: self.locks + other.locks,
            held: self.held + other.held,
            awaited: self.awaited + other.awaited,
            holders: self.holders + other.holders,
            waiters: self.waiters + other.waiters,
            oldest_hold_ms: self.oldest_hold_ms.max(other.oldest_hold_ms),
            oldest_wait_ms: self.oldest_wait_ms.max(other.oldest_wait_ms),
            age_ms: 0,
            now: other.now,
        }
    }
}

pub fn counts(backend: &Backend, pacer: &Arc<Pacer>) -> Arc<Counts<LockTotals>> {
    let shared = (backend.clone(), pacer.clone());
    Counts::new(pacer, move |prefixes| count(shared.0.clone(), shared.1.clone(), prefixes))
}

async fn count(
    backend: Backend,
    pacer: Arc<Pacer>,
    prefixes: Vec<String>,
) -> Result<LockTotals, StoreError> {
    let mut parts = Vec::new();
    for shard in Shard::hashed() {
        let mut next = Some(String::new());
        while let Some(after) = next {
            let _turn = pacer.turn_to_count().await;
            let answers = backend.ask_majority(|locks| {
                let call = TOTALS.call(shard, &arguments! { after: &after, prefixes: &prefixes });
                async move { locks.store.run(call).await?.value::<Part<LockTotals, String>>() }
            });
            let part = median(answers.await?, |part| part.found.holders);
            parts.push(part.found);
            next = part.stopped_at;
        }
    }
    Ok(parts.into_iter().reduce(LockTotals::add).expect("there are shards"))
}

impl Locks {
    pub(super) async fn totals(&self, prefixes: Vec<String>) -> Result<LockTotals, StoreError> {
        let Count { totals, began, ended } = self.counts.latest(prefixes, COUNT_WAIT).await?;
        let now = Timestamp(totals.now.0 + ended.elapsed().as_millis() as u64);
        Ok(LockTotals { age_ms: began.elapsed().as_millis() as u64, now, ..totals })
    }

    pub async fn update_gauges(&self, key: &str) {
        let count = self.counts.latest(vec![String::new()], SCRAPE_TIME);
        let (count, freezes) = tokio::join!(count, timeout(SCRAPE_TIME, self.freezes(key)));
        if let Ok(count) = count {
            *metrics::LOCK_COUNT.lock() = Some((count.totals, count.began));
        }
        if let Ok(Ok(freezes)) = freezes {
            let is_planned =
                |at: Timestamp| Timestamp(StoreTime::wall_ms(at.0)).time_left().is_some();
            let in_force =
                freezes.iter().filter(|freeze| !freeze.starts_at.is_some_and(is_planned));
            metrics::FREEZES.set(in_force.count() as i64);
        }
    }
}
