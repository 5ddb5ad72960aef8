//! Tells the scripts when the store's clock has jumped, so that they refuse a count from before that.
//!
//! A script sees by itself only a clock that is behind the last change. To it, a step forward looks
//! like a quiet hour.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::Stock;
use crate::store::clock_steps::Reading;
use crate::store::{Script, Shard, StoreError, StoreTime, arguments};

static CLOCK: Script = Script::new("stock/clock");

/// The last reading of the store's clock.
static LAST: Mutex<Option<Reading>> = Mutex::new(None);

/// Two readings this far apart show whether the clock stands still.
const TICK: Duration = Duration::from_millis(4);

impl Stock {
    /// Compares the store's clock with the time that has elapsed since the last comparison.
    pub async fn check_clock(&self) -> Result<(), StoreError> {
        let last = *LAST.lock();
        let mut reading = self.read_clock(false).await?;
        let has_jumped =
            |last| reading.step_since(last).is_some() || reading.stands_still_since(last);
        if last.is_some_and(has_jumped) {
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

    async fn read_clock(&self, has_jumped: bool) -> Result<Reading, StoreError> {
        let arguments = arguments! { has_jumped, last_step_us: StoreTime::last_step_us() };
        let time = self.store.run(CLOCK.call(Shard::GLOBAL, &arguments)).await?.time;
        Ok(Reading { unix_ms: time.now_ms, asked_at: time.read_at, answered_at: Instant::now() })
    }
}
