//! Takes latches that have run out off the list. Their other keys expire by themselves.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use crate::metrics;
use crate::store::{Script, Shard, Store, StoreError, arguments};

static SWEEP: Script = Script::new("latch/sweep");

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// A shard is swept at least this often, for the latches of instances that have stopped.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// When each shard is next swept.
pub struct Sweeper(Mutex<Vec<Instant>>);

#[derive(Deserialize)]
struct Swept {
    #[serde(default)]
    next_deadline_ms: Option<u64>,
}

impl Sweeper {
    pub fn start(store: Store) -> Arc<Self> {
        let sweeper = Arc::new(Self(Mutex::new(Shard::hashed().map(|_| Instant::now()).collect())));
        tokio::spawn(sweeper.clone().run(store));
        sweeper
    }

    pub fn sweep_by(&self, shard: Shard, time: Instant) {
        let next = &mut self.0.lock()[shard.index()];
        *next = time.min(*next);
    }

    async fn run(self: Arc<Self>, store: Store) {
        loop {
            sleep(CHECK_EVERY).await;
            let now = Instant::now();
            let due = Shard::hashed().filter(|shard| self.0.lock()[shard.index()] <= now);
            let sweeps = join_all(due.map(|shard| self.sweep(&store, shard))).await;
            if let Some(error) = sweeps.into_iter().find_map(Result::err) {
                metrics::UPKEEP_FAILURES.inc();
                tracing::warn!(
                    "cannot sweep the list of latches; trying again in a minute: {error}"
                );
            }
        }
    }

    async fn sweep(&self, store: &Store, shard: Shard) -> Result<(), StoreError> {
        // This comes before the call, so that a latch created meanwhile can bring the time forward.
        self.0.lock()[shard.index()] = Instant::now() + LONGEST_PAUSE;
        let reply = store.run(SWEEP.call(shard, &arguments! {})).await?;
        if let Some(deadline_ms) = reply.value::<Swept>()?.next_deadline_ms {
            self.sweep_by(shard, reply.time.instant_of(deadline_ms));
        }
        Ok(())
    }
}
