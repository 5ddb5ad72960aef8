//! Tells the scripts when the store's clock has jumped, so that they refuse a count from before that.
//!
//! A script sees by itself only a clock that is behind the last change. To it, a step forward looks
//! like a quiet hour.

use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::Stock;
use crate::store::{Script, Shard, StoreError, StoreTime};

static CLOCK: Script = Script::new("stock/clock");

/// The last reading of the store's clock, and when it arrived.
static LAST: Mutex<Option<(StoreTime, Instant)>> = Mutex::new(None);

/// A smaller difference may be drift, or a clock that is being corrected slowly.
const SMALLEST_STEP_MS: i64 = 750;
/// Two readings this far apart show whether the clock stands still.
const TICK: Duration = Duration::from_millis(4);

#[derive(Serialize)]
struct Arguments {
    has_jumped: bool,
    last_step_us: u64,
}

impl Stock {
    /// Compares the store's clock with the time that has elapsed since the last comparison.
    pub async fn check_clock(&self) -> Result<(), StoreError> {
        let last = *LAST.lock();
        let mut reading = self.read_clock(false).await?;
        if last.is_some_and(|last| has_jumped(last, reading)) {
            reading = self.read_clock(true).await?;
        }
        *LAST.lock() = Some(reading);
        Ok(())
    }

    /// Gives the time of a count on the store's clock, once the scripts know of every step so far.
    pub async fn time_of_count(&self, wall_us: Option<u64>) -> Result<Option<u64>, StoreError> {
        if wall_us.is_some() {
            self.check_clock().await?;
            sleep(TICK).await;
            self.check_clock().await?;
        }
        Ok(wall_us.map(StoreTime::store_us))
    }

    async fn read_clock(&self, has_jumped: bool) -> Result<(StoreTime, Instant), StoreError> {
        let arguments = Arguments { has_jumped, last_step_us: StoreTime::last_step_us() };
        let reply = self.store.run(CLOCK.call(Shard::GLOBAL, &arguments)).await?;
        Ok((reply.time, Instant::now()))
    }
}

fn has_jumped(
    (before, before_arrived): (StoreTime, Instant),
    (after, after_arrived): (StoreTime, Instant),
) -> bool {
    let advance_ms = after.now_ms as i64 - before.now_ms as i64;
    let least_ms = (after.read_at - before_arrived).as_millis() as i64;
    let most_ms = (after_arrived - before.read_at).as_millis() as i64;
    // When PostgreSQL's clock goes back, the store's stands still until that has caught up.
    let stands_still = advance_ms < least_ms / 2;
    stands_still || (least_ms - advance_ms).max(advance_ms - most_ms) >= SMALLEST_STEP_MS
}
