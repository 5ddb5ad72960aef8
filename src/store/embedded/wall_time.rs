//! Converts between the store's clock and the wall clock, which callers read.
//!
//! They differ only on the embedded store, once the wall clock has made a step. A process serves one
//! such store at most, so its steps are global. The table `clock_steps` keeps them.

use parking_lot::RwLock;

use super::tables::Tables;
use crate::store::{StoreError, StoreTime};

/// In the order of `at_us`.
static STEPS: RwLock<Vec<Step>> = RwLock::new(Vec::new());

/// From `at_us` on the store's clock, the wall clock is ahead of it by `offset_us`.
#[derive(Clone, Copy)]
pub struct Step {
    pub at_us: u64,
    pub offset_us: i64,
}

pub fn offset_us() -> i64 {
    STEPS.read().last().map_or(0, |step| step.offset_us)
}

pub fn add(step: Step) {
    let mut steps = STEPS.write();
    let at_us = step.at_us.max(steps.last().map_or(0, |last| last.at_us + 1));
    steps.push(Step { at_us, ..step });
}

/// Returns how many steps the store has.
pub fn load(tables: &Tables) -> rusqlite::Result<usize> {
    let mut all = tables.0.prepare("SELECT at_us, offset_us FROM clock_steps ORDER BY at_us")?;
    let steps = all
        .query_map([], |row| {
            Ok(Step { at_us: row.get::<_, i64>(0)? as u64, offset_us: row.get(1)? })
        })?
        .collect::<rusqlite::Result<_>>()?;
    *STEPS.write() = steps;
    Ok(STEPS.read().len())
}

/// Writes all steps but the first `saved`. Returns how many the store then has.
pub fn save(tables: &Tables, saved: usize) -> Result<usize, StoreError> {
    let steps = STEPS.read();
    for step in &steps[saved..] {
        let row = (step.at_us as i64, step.offset_us);
        tables.execute("REPLACE INTO clock_steps VALUES (?, ?)", row)?;
    }
    Ok(steps.len())
}

impl StoreTime {
    /// What the wall clock showed at this time of the store's, or will show.
    pub fn wall_ms(store_ms: u64) -> u64 {
        to_wall(&STEPS.read(), store_ms)
    }

    /// The store's time when the wall clock last showed `wall_us`, or stepped over it.
    pub fn store_us(wall_us: u64) -> u64 {
        to_store(&STEPS.read(), wall_us)
    }

    /// The store's time at the wall clock's latest step, or 0.
    pub fn last_step_us() -> u64 {
        STEPS.read().last().map_or(0, |step| step.at_us)
    }
}

fn to_wall(steps: &[Step], store_ms: u64) -> u64 {
    let earlier = &steps[..steps.partition_point(|step| step.at_us / 1000 <= store_ms)];
    store_ms.saturating_add_signed(earlier.last().map_or(0, |step| step.offset_us.div_euclid(1000)))
}

fn to_store(steps: &[Step], wall_us: u64) -> u64 {
    let mut latest_us = u64::MAX;
    for step in steps.iter().rev() {
        let store_us = wall_us.saturating_add_signed(-step.offset_us);
        if store_us >= step.at_us {
            return store_us.min(latest_us);
        }
        latest_us = step.at_us.saturating_sub(1);
    }
    wall_us.min(latest_us)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_converted_by_the_step_before_it() {
        // The wall clock goes 60 ms forward at 10 ms, and 65 ms back at 20 ms.
        let steps =
            [Step { at_us: 10_000, offset_us: 60_000 }, Step { at_us: 20_000, offset_us: -5000 }];
        assert_eq!([9, 10, 19, 20, 99].map(|ms| to_wall(&steps, ms)), [9, 70, 79, 15, 94]);
        let sent = [9000, 12_000, 15_000, 75_000];
        assert_eq!(sent.map(|us| to_store(&steps, us)), [9000, 9999, 20_000, 80_000]);
    }
}
