//! Puts the scripts' refusals into words.

use super::scripts::Refusal;
use super::types::LockView;
use crate::http::{Code, Problem};

pub fn explain(name: &str, refusal: Refusal) -> Problem {
    let (code, detail) = match refusal {
        Refusal::Busy(view) => return busy(&view),
        Refusal::IdempotencyMismatch => return crate::http::idempotency_mismatch(),
        Refusal::NotHeld => return not_held(name),
        Refusal::UpgradeRefused => (
            Code::UpgradeRefused,
            format!(
                "This token holds {name:?} shared, and two that upgraded would deadlock. \
                     Release it, then acquire it exclusive; or ask with mode=shared."
            ),
        ),
        Refusal::SlotsMismatch(slots) => {
            let theirs = if slots == 0 { "no slots".into() } else { format!("slots={slots}") };
            let detail = format!("Those who share {name:?} asked with {theirs}: ask the same.");
            (Code::SlotsMismatch, detail)
        }
        Refusal::Superseded => (
            Code::Superseded,
            format!(
                "A later request with the same token took over or gave up this place at \
                     {name:?}. Give each job a token of its own."
            ),
        ),
        Refusal::Evicted => {
            (Code::Evicted, format!("An admin removed this request from the queue of {name:?}."))
        }
        Refusal::QueueFull => (
            Code::Overloaded,
            format!("The queue of {name:?} is full (--max-waiters-per-lock). Try again later."),
        ),
    };
    Problem::new(code, detail)
}

pub fn busy(view: &LockView) -> Problem {
    let by = match view.holders.first().map(|holder| &holder.hold.owner) {
        Some(Some(owner)) => format!("held by {owner:?}"),
        Some(None) => "held".to_owned(),
        None => "kept for another request".to_owned(),
    };
    let (name, waiting) = (&view.name, view.waiter_count);
    let detail = format!("{name:?} is {by}, with {waiting} waiting. Try again, or wait longer.");
    Problem::new(Code::LockBusy, detail).with("lock", view)
}

pub fn not_held(name: &str) -> Problem {
    let detail = format!(
        "This token does not hold {name:?}: it was released or evicted, its lease ran out, or it \
         never had it. Stop the work that the lock guarded."
    );
    Problem::new(Code::NotHeld, detail)
}
