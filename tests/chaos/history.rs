//! What callers asked and were told, on one clock. This is all that the checker sees.

use std::time::Duration;

use serde::Deserialize;

/// Time since the round began.
pub type Time = Duration;

/// From the first sending of a request to its last answer, retries included. It took effect within, if it succeeded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub sent: Time,
    pub answered: Time,
}

/// One token's time with one lock.
#[derive(Clone, Debug, Default)]
pub struct Hold {
    /// The lock's name, with the number or name of what was held where it has slots or members.
    pub resource: String,
    pub exclusive: bool,
    pub fence: i64,
    pub acquire: Span,
    /// The holder was entitled to work until then: the end of its last confirmed lease, counted from when that
    /// request was sent, or the sending of its release if that came first.
    pub until: Time,
    pub priority: i64,
    pub sequence: Option<u64>,
    /// From then until the grant, the token certainly had one and the same place in the queue.
    pub queued_since: Option<Time>,
}

/// A time in which no lock under the prefix may get a new holder.
pub struct Freeze {
    pub prefix: &'static str,
    pub from: Time,
    pub until: Time,
}

/// A request that changes the quantity of a SKU, or reads it with a `delta` of 0.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub sku: usize,
    pub delta: i64,
    pub span: Span,
    /// False if the outcome is unknown. A refusal is not recorded: it must have had no effect.
    pub acknowledged: bool,
    /// The operator set the quantity to `delta`, while no other change was under way.
    pub is_recount: bool,
    pub seen: Option<StockView>,
}

#[derive(Clone, Copy, Debug)]
pub struct StockView {
    pub quantity: i64,
    pub reserved: i64,
    pub version: i64,
}

/// One entry of the ledger, as the feed gave it.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Movement {
    pub id: u64,
    pub sku: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub quantity_change: i64,
    pub reserved_change: i64,
    pub quantity: i64,
    pub reserved: i64,
    pub reservation: Option<String>,
    /// When the store wrote it.
    #[serde(skip)]
    pub written: Time,
}

/// The service had forgotten something that it had acknowledged: a hold, a count, a reservation or a sale.
#[derive(Clone, Debug)]
pub struct Denial {
    pub what: String,
    /// The caller relied on nothing that it had asked for before this.
    pub turn_began: Time,
    pub answered: Time,
    pub promised_until: Time,
}

/// A halt, as the operator last read it.
#[derive(Clone, Copy, Debug)]
pub struct Halt {
    pub lost_from: Time,
    pub lost_until: Time,
    pub ended: Time,
    /// False if the service said that only leases were lost, and ended the halt itself.
    pub was_resumed: bool,
}

/// Requests by how they ended.
#[derive(Clone, Copy, Default, Debug)]
pub struct Tally {
    pub succeeded: u64,
    /// 4xx: busy, sold out, not held.
    pub refused: u64,
    /// 503, a halt included, or no connection: certainly not applied.
    pub unavailable: u64,
    /// 504, or no answer.
    pub unknown: u64,
    /// 503 or 504 because a lease ended before its answer. A busy host causes that with no fault at all.
    pub too_slow: u64,
}

#[derive(Default)]
pub struct History {
    pub holds: Vec<Hold>,
    pub changes: Vec<Change>,
    pub denials: Vec<Denial>,
    pub freezes: Vec<Freeze>,
    /// From the answer to a release until the answer to the one waiter.
    pub hand_overs: Vec<Span>,
    /// When a fault was in force that may delay a hand-over.
    pub outages: Vec<Span>,
    /// When a fault was in force that may lose acknowledged writes.
    pub lossy_faults: Vec<Span>,
    pub halts: Vec<Halt>,
    /// What one reader of the feed saw, in order.
    pub movements: Vec<Movement>,
    /// Each SKU's quantity once all callers have stopped.
    pub final_stock: Vec<(String, i64)>,
    /// Answers that no state of the store could explain, such as a 500.
    pub surprises: Vec<String>,
    pub tally: Tally,
}

impl History {
    pub fn merge(&mut self, other: Self) {
        self.holds.extend(other.holds);
        self.changes.extend(other.changes);
        self.denials.extend(other.denials);
        self.freezes.extend(other.freezes);
        self.hand_overs.extend(other.hand_overs);
        self.halts.extend(other.halts);
        self.movements.extend(other.movements);
        self.surprises.extend(other.surprises);
        self.tally.succeeded += other.tally.succeeded;
        self.tally.refused += other.tally.refused;
        self.tally.unavailable += other.tally.unavailable;
        self.tally.unknown += other.tally.unknown;
        self.tally.too_slow += other.tally.too_slow;
    }
}
