//! What a halt explains, and when there may be one. No halt excuses a double grant, a falling fence or a sale.

use super::{Rule, Violation};
use crate::history::{Denial, Halt, History, Time};

/// A halt's times come from the store's wall clock, which may drift from the callers' steady one.
const CLOCK_SLACK: Time = Time::from_millis(20);

pub fn check(history: &History, found: &mut Vec<Violation>) {
    for halt in &history.halts {
        let mut faults = history.lossy_faults.iter();
        if !faults.any(|fault| (fault.sent..fault.answered).contains(&halt.lost_until)) {
            let evidence = format!("no fault that can lose writes explains {halt:?}");
            found.push(Violation { rule: Rule::NoFalseHalt, at: halt.lost_until, evidence });
        }
    }
}

/// Whether the caller relied on a request that it may have made in a time whose writes a halt reported as lost.
pub fn explain_denial(halts: &[Halt], denial: &Denial) -> bool {
    let is_of_a_lease = denial.promised_until != Time::MAX;
    halts.iter().any(|halt| {
        (halt.was_resumed || is_of_a_lease)
            && denial.turn_began <= halt.lost_until + CLOCK_SLACK
            && halt.lost_from <= denial.answered + CLOCK_SLACK
    })
}

/// Whether the stock was waiting for a recount at some time from `from` to `until`.
pub fn explain_wrong_stock(halts: &[Halt], from: Time, until: Time) -> bool {
    halts
        .iter()
        .any(|halt| halt.was_resumed && halt.lost_from <= until + CLOCK_SLACK && from < halt.ended)
}
