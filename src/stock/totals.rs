//! Counts the SKUs. It leaves expired reservations to the sweep, which is at most a moment behind.

use std::sync::Arc;

use serde::Deserialize;

use super::Stock;
use crate::api::{StockTotals, Timestamp};
use crate::store::{
    COUNT_WAIT, Counts, Pacer, Script, Shard, Store, StoreError, Totals, arguments,
};

static COUNT: Script = Script::new("stock/count").calls_per_run(1);

/// The sorted sets of `skus.lua` and `levels.lua` in `lua/stock/lib`.
const INDEXES: [&str; 3] = ["skus", "sold-out", "reserved"];

/// The size of each of them.
#[derive(Clone)]
pub struct Sizes([u64; 3]);

impl Totals for Sizes {
    fn entries(&self) -> u64 {
        self.0[0]
    }
}

#[derive(Deserialize)]
struct Part {
    count: u64,
    stopped_at: Option<String>,
}

pub fn counts(store: &Store, pacer: &Arc<Pacer>) -> Arc<Counts<Sizes>> {
    let shared = (store.clone(), pacer.clone());
    Counts::new(pacer, move |prefixes| count(shared.0.clone(), shared.1.clone(), prefixes))
}

async fn count(
    store: Store,
    pacer: Arc<Pacer>,
    prefixes: Vec<String>,
) -> Result<Sizes, StoreError> {
    let mut sizes = [0; 3];
    for (size, index) in sizes.iter_mut().zip(INDEXES) {
        for prefix in &prefixes {
            let mut after: Option<String> = None;
            loop {
                let _turn = pacer.turn_to_count().await;
                let call = COUNT.call(Shard::GLOBAL, &arguments! { index, prefix, after });
                let part: Part = store.run(call).await?.value()?;
                (*size, after) = (*size + part.count, part.stopped_at);
                if after.is_none() {
                    break;
                }
            }
        }
    }
    Ok(Sizes(sizes))
}

impl Stock {
    pub async fn totals(&self, prefixes: Vec<String>) -> Result<StockTotals, StoreError> {
        // The clock is read afresh, since the time of a stock count is compared with it.
        let (count, now_ms) =
            tokio::try_join!(self.counts.latest(prefixes, COUNT_WAIT), self.now_ms())?;
        let Sizes([skus, sold_out, with_reserved_units]) = count.totals;
        let age_ms = count.began.elapsed().as_millis() as u64;
        Ok(StockTotals { skus, sold_out, with_reserved_units, age_ms, now: Timestamp(now_ms) })
    }
}
