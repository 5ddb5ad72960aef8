//! Counts all locks, for the dashboard and the gauges.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::backend::{Backend, median};
use super::scan::Scan;
use crate::api::{LockTotals, Timestamp};
use crate::metrics;
use crate::store::{Script, StoreError};

static TOTALS: Script = Script::new("lock/totals").calls_per_run(2);

/// A count of more locks than this is used again for ten times as long as it took, which bounds the load on the store.
const FEW_LOCKS: u64 = 5000;
const REUSE_FACTOR: u32 = 10;
/// A scrape waits this long for fresh gauges, and then shows the last ones.
const SCRAPE_TIME: Duration = Duration::from_secs(1);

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
            now: Timestamp(self.now.0.max(other.now.0)),
        }
    }
}

struct Count {
    totals: LockTotals,
    ended: Instant,
    took: Duration,
}

pub struct Counter {
    backend: Backend,
    /// The last large count for each set of prefixes. The mutex also keeps an instance to one count at a time.
    counts: Mutex<HashMap<Vec<String>, Count>>,
}

impl Counter {
    pub fn new(backend: Backend) -> Arc<Self> {
        Arc::new(Self { backend, counts: Mutex::default() })
    }

    /// The count goes on if its caller gives up, so that the next caller can use it.
    pub(super) async fn totals(
        self: &Arc<Self>,
        prefixes: Vec<String>,
    ) -> Result<LockTotals, StoreError> {
        let counter = self.clone();
        let count = tokio::spawn(async move { counter.count(prefixes).await });
        count.await.map_err(|error| StoreError::Unavailable(error.to_string()))?
    }

    pub async fn update_gauges(self: &Arc<Self>) {
        if let Ok(Ok(totals)) = timeout(SCRAPE_TIME, self.totals(vec![String::new()])).await {
            let [hold, wait] =
                [totals.oldest_hold_ms, totals.oldest_wait_ms].map(Duration::from_millis);
            metrics::HELD.set(totals.held as i64);
            metrics::OLDEST_HOLD.set(hold.as_secs_f64());
            metrics::OLDEST_WAIT.set(wait.as_secs_f64());
        }
    }

    async fn count(&self, prefixes: Vec<String>) -> Result<LockTotals, StoreError> {
        // Without a limit, callers would pile up here while the store is silent.
        let mut counts = crate::store::read_in_time(self.counts.lock()).await?;
        counts.retain(|_, count| count.ended.elapsed() < count.took * REUSE_FACTOR);
        if let Some(Count { totals, ended, .. }) = counts.get(&prefixes) {
            let now = Timestamp(totals.now.0 + ended.elapsed().as_millis() as u64);
            return Ok(LockTotals { now, ..totals.clone() });
        }
        let (began, scan) = (Instant::now(), Scan { after: String::new(), prefixes, search: None });
        let nodes = self.backend.scan(&TOTALS, &scan, |_| false).await?;
        let nodes = nodes.into_iter().filter_map(|parts| parts.into_iter().reduce(LockTotals::add));
        let totals = median(nodes.collect(), |totals| totals.holders);
        if totals.locks > FEW_LOCKS {
            counts.insert(
                scan.prefixes,
                Count { totals: totals.clone(), ended: Instant::now(), took: began.elapsed() },
            );
        }
        Ok(totals)
    }
}
