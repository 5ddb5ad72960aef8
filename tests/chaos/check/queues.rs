//! The rules for who is granted next, and how soon.

use std::collections::BTreeMap;

use super::{Rule, Violation};
use crate::history::{History, Hold, Time};

/// The service promises far less, but the rounds share two cores.
const HAND_OVER_TIME: Time = Time::from_millis(2500);
/// After an outage, the waiters of a dead instance take this long to be dropped.
const AFTERMATH: Time = Time::from_secs(6);

fn in_order_of_grant<'a>(holds: &[&'a Hold]) -> Vec<&'a Hold> {
    let mut holds = holds.to_vec();
    holds.sort_by_key(|hold| hold.fence);
    holds
}

fn violation(rule: Rule, earlier: &Hold, later: &Hold) -> Violation {
    Violation { rule, at: later.acquire.answered, evidence: format!("{earlier:?}, then {later:?}") }
}

pub fn check_order(holds: &[&Hold], found: &mut Vec<Violation>) {
    // For each priority, the hold granted so far that was asked for last.
    let mut latest = BTreeMap::<i64, &Hold>::new();
    for hold in in_order_of_grant(holds) {
        let came_later =
            |other: &&Hold| hold.queued_since.is_some_and(|since| other.acquire.sent > since);
        if let Some(other) =
            latest.range(..=hold.priority).map(|(_, &other)| other).find(came_later)
        {
            found.push(violation(Rule::Order, other, hold));
        }
        let known = latest.entry(hold.priority).or_insert(hold);
        *known = std::cmp::max_by_key(*known, hold, |it| it.acquire.sent);
    }
}

pub fn check_sequences(holds: &[&Hold], found: &mut Vec<Violation>) {
    let mut holds = in_order_of_grant(holds);
    holds.retain(|hold| hold.sequence.is_some());
    let backwards = holds.windows(2).filter(|pair| pair[0].sequence > pair[1].sequence);
    found.extend(backwards.map(|pair| violation(Rule::NewestOnly, pair[0], pair[1])));
}

pub fn check_freezes(history: &History, found: &mut Vec<Violation>) {
    for hold in &history.holds {
        let begun = history.freezes.partition_point(|freeze| freeze.from < hold.acquire.sent);
        if let Some(freeze) = history.freezes[..begun].last()
            && hold.acquire.answered < freeze.until
            && hold.resource.starts_with(freeze.prefix)
        {
            let evidence = format!("{hold:?}, though frozen until {:?}", freeze.until);
            found.push(Violation { rule: Rule::Frozen, at: hold.acquire.answered, evidence });
        }
    }
}

pub fn check_hand_overs(history: &History, found: &mut Vec<Violation>) {
    for slow in history.hand_overs.iter().filter(|it| it.answered > it.sent + HAND_OVER_TIME) {
        let mut outages = history.outages.iter();
        if !outages
            .any(|outage| outage.sent < slow.answered && slow.sent < outage.answered + AFTERMATH)
        {
            let evidence = format!("a hand-over took {:?}", slow.answered - slow.sent);
            found.push(Violation { rule: Rule::Liveness, at: slow.answered, evidence });
        }
    }
}
