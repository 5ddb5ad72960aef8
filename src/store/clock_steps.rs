//! Notices a clock that jumps, by comparing its readings with the time that has elapsed.

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::metrics;

/// A smaller difference may be drift, or a clock that is being corrected slowly.
const SMALLEST_STEP_MS: i64 = 750;

/// What a clock showed at some moment between a question and its answer.
#[derive(Clone, Copy)]
pub struct Reading {
    pub unix_ms: u64,
    pub asked_at: Instant,
    pub answered_at: Instant,
}

impl Reading {
    /// How far the clock has jumped since `before`, if it certainly has. Backwards is negative.
    pub fn step_since(self, before: Self) -> Option<i64> {
        let advance_ms = self.unix_ms as i64 - before.unix_ms as i64;
        let forward = advance_ms - ms_between(before.asked_at, self.answered_at);
        let back = ms_between(before.answered_at, self.asked_at) - advance_ms;
        (forward.max(back) >= SMALLEST_STEP_MS).then_some(if forward > 0 { forward } else { -back })
    }

    /// When PostgreSQL's clock goes back, the store's stands still until that has caught up.
    pub fn stands_still_since(self, before: Self) -> bool {
        let advance_ms = self.unix_ms as i64 - before.unix_ms as i64;
        advance_ms < ms_between(before.answered_at, self.asked_at).max(0) / 2
    }
}

/// It is negative if `to` is the earlier, as when two questions were under way together.
fn ms_between(from: Instant, to: Instant) -> i64 {
    (to - from).as_millis() as i64 - (from - to).as_millis() as i64
}

/// The last reading of one clock.
#[derive(Default)]
pub struct ClockSteps(Mutex<Option<Reading>>);

impl ClockSteps {
    /// Notes a reading that was taken between `asked_at` and now. A step is logged and counted.
    pub fn note(&self, unix_ms: u64, asked_at: Instant) {
        if let Some(step_ms) = self.step(Reading { unix_ms, asked_at, answered_at: Instant::now() })
        {
            report(step_ms);
        }
    }

    fn step(&self, reading: Reading) -> Option<i64> {
        reading.step_since(self.0.lock().replace(reading)?)
    }
}

/// Logs and counts a step. One backwards is negative.
pub fn report(step_ms: i64) {
    metrics::CLOCK_STEPS.inc();
    tracing::warn!(step_ms, "the store's clock has jumped");
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_slow_answer_is_no_step() {
        let (steps, started) = (ClockSteps::default(), Instant::now());
        let at = |ms| started + Duration::from_millis(ms);
        let step = |unix_ms, asked, answered| {
            steps.step(Reading { unix_ms, asked_at: at(asked), answered_at: at(answered) })
        };
        assert_eq!(step(50_000, 0, 0), None);
        assert_eq!(step(51_000, 1000, 4000), None, "the answer was held up");
        assert_eq!(step(58_000, 5000, 8000), None, "the question was held up");
        assert_eq!(step(59_000, 9000, 9000), None);
        assert_eq!(step(70_000, 10_000, 10_000), Some(10_000));
        assert_eq!(step(71_000, 11_000, 11_000), None, "one step is reported once");
        assert_eq!(step(62_000, 12_000, 12_000), Some(-10_000));
    }
}
