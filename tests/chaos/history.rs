//! What callers asked and were told, on one clock. This is all that the checker sees.

use std::time::Duration;

/// Time since the round began.
pub type Time = Duration;

/// From the first sending of a request to its last answer, retries included. It took effect within, if it succeeded.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub sent: Time,
    pub answered: Time,
}

/// One token's time with one lock.
#[derive(Clone, Debug)]
pub struct Hold {
    pub lock: usize,
    pub exclusive: bool,
    pub fence: i64,
    pub acquire: Span,
    /// The holder was entitled to work until then: the end of its last confirmed lease, counted from when that
    /// request was sent, or the sending of its release if that came first.
    pub until: Time,
}

/// A request that changes the quantity of a SKU, or reads it with a `delta` of 0.
#[derive(Clone, Debug)]
pub struct Change {
    pub sku: usize,
    pub delta: i64,
    pub span: Span,
    /// False if the outcome is unknown. A refusal is not recorded: it must have had no effect.
    pub acknowledged: bool,
    pub seen: Option<StockView>,
}

#[derive(Clone, Copy, Debug)]
pub struct StockView {
    pub quantity: i64,
    pub reserved: i64,
    pub version: i64,
}

/// The service said that a hold or reservation was gone, or showed it with another fence.
#[derive(Clone, Debug)]
pub struct Denial {
    pub what: String,
    pub answered: Time,
    pub promised_until: Time,
}

/// Requests by how they ended.
#[derive(Clone, Copy, Default, Debug)]
pub struct Tally {
    pub succeeded: u64,
    /// 4xx: busy, sold out, not held.
    pub refused: u64,
    /// 503, or no connection: certainly not applied.
    pub unavailable: u64,
    /// 504, or no answer.
    pub unknown: u64,
}

#[derive(Default)]
pub struct History {
    pub holds: Vec<Hold>,
    pub changes: Vec<Change>,
    pub denials: Vec<Denial>,
    /// Answers that no state of the store could explain, such as a 500.
    pub surprises: Vec<String>,
    pub tally: Tally,
}

impl History {
    pub fn merge(&mut self, other: Self) {
        self.holds.extend(other.holds);
        self.changes.extend(other.changes);
        self.denials.extend(other.denials);
        self.surprises.extend(other.surprises);
        self.tally.succeeded += other.tally.succeeded;
        self.tally.refused += other.tally.refused;
        self.tally.unavailable += other.tally.unavailable;
        self.tally.unknown += other.tally.unknown;
    }
}
