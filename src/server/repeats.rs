//! Keeps a failure that repeats from flooding the log.
//!
//! A statement asks for this with `target: "lockstock::repeating"`. Its metric still counts every time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

const TARGET: &str = "lockstock::repeating";
const PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u64 = 3;

/// For each statement, when its period began and how often it has run since.
#[derive(Default)]
pub struct Repeats(Mutex<HashMap<Identifier, (Instant, u64)>>);

impl<S: Subscriber> Layer<S> for Repeats {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        if event.metadata().target() != TARGET {
            return true;
        }
        let (mut statements, now) = (self.0.lock(), Instant::now());
        let (began, lines) = statements.entry(event.metadata().callsite()).or_insert((now, 0));
        if now - *began >= PERIOD {
            (*began, *lines) = (now, 0);
        }
        *lines += 1;
        *lines <= LINES_PER_PERIOD
    }
}
