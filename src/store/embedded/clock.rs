//! The store's clock, which follows elapsed time.
//!
//! It is the wall clock minus the steps that the wall clock has made, so a step changes no lease.
//! `wall_time.rs` keeps those steps, and converts the times that callers see and send.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::uptime::Anchor;
use super::wall_time::{self, Step};
use crate::store::clock_steps;

/// The store's clock follows a smaller step, which cannot be told from an inexact reading.
const SMALLEST_STEP_US: u64 = 100_000;
const ANCHOR_EVERY: Duration = Duration::from_secs(1);

pub enum Clock {
    Steady(Steady),
    /// Unix microseconds that a test moves.
    #[cfg(test)]
    Virtual(std::sync::Arc<std::sync::atomic::AtomicU64>),
}

impl Clock {
    pub fn now_us(&mut self) -> u64 {
        match self {
            Self::Steady(clock) => clock.now_us(),
            #[cfg(test)]
            Self::Virtual(now) => now.load(std::sync::atomic::Ordering::SeqCst),
        }
    }
}

pub struct Steady {
    /// The last reading, and when it was taken.
    last: (u64, Instant),
    anchor: Anchor,
    anchored_at: Instant,
}

impl Steady {
    /// Goes on from where the last run of the service left the clock. Load the steps first.
    pub fn start(folder: &Path) -> std::io::Result<Self> {
        let mut anchor = Anchor::open(folder)?;
        let (wall_us, read_at) = read_wall_clock();
        // After a reboot only the wall clock tells how long the machine was off. The reboot may
        // have undone an earlier step, so take the reading that ends the fewest leases.
        let by_wall = wall_us.saturating_add_signed(-wall_time::offset_us().max(0));
        let elapsed_us = anchor.now_us().unwrap_or(by_wall.max(anchor.store_us));
        let now_us = follow(wall_us, elapsed_us);
        anchor.write(now_us)?;
        Ok(Self { last: (now_us, read_at), anchor, anchored_at: read_at })
    }

    fn now_us(&mut self) -> u64 {
        let ((wall_us, read_at), (last_us, last_at)) = (read_wall_clock(), self.last);
        let mut elapsed_us = last_us + (read_at - last_at).as_micros() as u64;
        let has_jumped = without_steps(wall_us).abs_diff(elapsed_us) >= SMALLEST_STEP_US;
        if has_jumped {
            // An `Instant` stands still while the machine is suspended, but the uptime does not.
            elapsed_us = elapsed_us.max(self.anchor.now_us().unwrap_or(0));
        }
        let now_us = follow(wall_us, elapsed_us).max(last_us);
        self.last = (now_us, read_at);
        if has_jumped || read_at - self.anchored_at >= ANCHOR_EVERY {
            self.anchored_at = read_at;
            if let Err(error) = self.anchor.write(now_us) {
                tracing::warn!(target: "lockstock::repeating", %error, "cannot save the clock");
            }
        }
        now_us
    }
}

fn without_steps(wall_us: u64) -> u64 {
    wall_us.saturating_add_signed(-wall_time::offset_us())
}

/// Returns the store's time, which is `elapsed_us` or close to it. Any larger difference is a step.
fn follow(wall_us: u64, elapsed_us: u64) -> u64 {
    let by_wall = without_steps(wall_us);
    if by_wall.abs_diff(elapsed_us) < SMALLEST_STEP_US {
        return by_wall;
    }
    clock_steps::report((by_wall as i64 - elapsed_us as i64) / 1000);
    let offset_us = wall_us as i64 - elapsed_us as i64;
    // Once a step has been undone, the two clocks are the same again.
    let offset_us = if offset_us.unsigned_abs() < SMALLEST_STEP_US { 0 } else { offset_us };
    let at_us = wall_us.saturating_add_signed(-offset_us);
    wall_time::add(Step { at_us, offset_us });
    at_us
}

/// Unix microseconds, and the same moment as an `Instant`.
fn read_wall_clock() -> (u64, Instant) {
    loop {
        let before = Instant::now();
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        // A pause between the two readings would look like a step.
        if before.elapsed() < Duration::from_millis(10) {
            return (wall.as_micros() as u64, before);
        }
    }
}
