//! Notices a clock that jumps, by comparing its readings with the time that has elapsed.

use std::ops::RangeInclusive;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::metrics;

/// A smaller difference may be drift, or a clock that is being corrected slowly.
const SMALLEST_STEP_MS: i64 = 750;

pub struct ClockSteps {
    started: Instant,
    /// What the clock must have shown at `started`, going by its last reading.
    origin_ms: Mutex<Option<RangeInclusive<i64>>>,
}

impl Default for ClockSteps {
    fn default() -> Self {
        Self { started: Instant::now(), origin_ms: Mutex::default() }
    }
}

impl ClockSteps {
    /// Notes a reading, in Unix milliseconds, that was taken between `asked_at` and now.
    /// A step is logged and counted.
    pub fn note(&self, reading_ms: u64, asked_at: Instant) {
        if let Some(step_ms) = self.step(reading_ms, asked_at, Instant::now()) {
            report(step_ms);
        }
    }

    fn step(&self, reading_ms: u64, asked_at: Instant, answered_at: Instant) -> Option<i64> {
        let origin_if_read_at =
            |at: Instant| reading_ms as i64 - (at - self.started).as_millis() as i64;
        let origin = origin_if_read_at(answered_at)..=origin_if_read_at(asked_at);
        let before = self.origin_ms.lock().replace(origin.clone())?;
        let (forward, back) = (origin.start() - before.end(), before.start() - origin.end());
        (forward.max(back) >= SMALLEST_STEP_MS).then_some(if forward > 0 { forward } else { -back })
    }
}

/// Logs and counts a step. One backwards is negative.
pub fn report(step_ms: i64) {
    metrics::clock_stepped();
    tracing::warn!(step_ms, "the store's clock has jumped");
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_slow_answer_is_no_step() {
        let steps = ClockSteps::default();
        let at = |ms| steps.started + Duration::from_millis(ms);
        let step = |reading_ms, asked, answered| steps.step(reading_ms, at(asked), at(answered));
        assert_eq!(step(50_000, 0, 0), None);
        assert_eq!(step(51_000, 1000, 4000), None, "the answer was held up");
        assert_eq!(step(58_000, 5000, 8000), None, "the question was held up");
        assert_eq!(step(59_000, 9000, 9000), None);
        assert_eq!(step(70_000, 10_000, 10_000), Some(10_000));
        assert_eq!(step(71_000, 11_000, 11_000), None, "one step is reported once");
        assert_eq!(step(62_000, 12_000, 12_000), Some(-10_000));
    }
}
