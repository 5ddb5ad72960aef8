//! The rules for the changes of one SKU.

use std::collections::HashSet;

use super::{Rule, Timeline, Violation, halts};
use crate::history::{Change, Halt, Time};

/// How many units moved in one direction, at least and at most, by some instant.
struct Flow {
    acknowledged: Timeline<i64>,
    sent: Timeline<i64>,
}

impl Flow {
    fn new(changes: &[&Change], sign: i64) -> Self {
        let moves = || changes.iter().filter(|change| change.delta.signum() == sign);
        let certain = moves().filter(|change| change.acknowledged);
        let sum = |a, b| a + b;
        Self {
            acknowledged: Timeline::new(certain.map(|it| (it.span.answered, it.delta.abs())), sum),
            sent: Timeline::new(moves().map(|it| (it.span.sent, it.delta.abs())), sum),
        }
    }

    fn at_least(&self, by: Time) -> i64 {
        self.acknowledged.before(by).unwrap_or(0)
    }

    fn at_most(&self, by: Time) -> i64 {
        self.sent.before(by).unwrap_or(0)
    }
}

pub fn check(mut changes: Vec<&Change>, halts: &[Halt], found: &mut Vec<Violation>) {
    changes.sort_by_key(|change| change.span.sent);
    // A recount settles every doubt, so the sums start again from it.
    for since_a_count in changes.chunk_by(|_, next| !next.is_recount) {
        check_units(since_a_count, halts, found);
    }
    check_versions(&changes, found);
}

fn violation(rule: Rule, expected: &str, change: &Change) -> Violation {
    Violation {
        rule,
        at: change.span.answered,
        evidence: format!("expected {expected}: {change:?}"),
    }
}

fn check_units(changes: &[&Change], halts: &[Halt], found: &mut Vec<Violation>) {
    let (added, sold) = (Flow::new(changes, 1), Flow::new(changes, -1));
    for change in changes {
        let Some(seen) = change.seen else { continue };
        let (sent, answered) = (change.span.sent, change.span.answered);

        // A view holds its own change, all that was acknowledged before, and any part of what was sent meanwhile.
        let least = added.at_least(sent) + change.delta.max(0) - sold.at_most(answered);
        let most = added.at_most(answered) - sold.at_least(sent) + change.delta.min(0);
        // Deliveries and reads go on while the count is wrong. Sales must not.
        let is_excused = change.delta >= 0
            && !change.is_recount
            && halts::explain_wrong_stock(halts, sent, answered);
        if !is_excused && !(least.max(0)..=most).contains(&seen.quantity) {
            let expected = format!("a quantity of {} to {most}", least.max(0));
            found.push(violation(Rule::UnitsConserved, &expected, change));
        } else if !(0..=seen.quantity).contains(&seen.reserved) {
            found.push(violation(Rule::UnitsConserved, "no more reserved than there is", change));
        }
    }
}

fn check_versions(changes: &[&Change], found: &mut Vec<Violation>) {
    let views = || changes.iter().filter_map(|change| Some((change, change.seen?)));
    let newest =
        Timeline::new(views().map(|(it, seen)| (it.span.answered, seen.version)), i64::max);
    let mut versions = HashSet::new();
    for (change, seen) in views().filter(|(change, _)| change.delta != 0) {
        let floor = newest.before(change.span.sent).unwrap_or(0);
        if seen.version <= floor || !versions.insert(seen.version) {
            let expected = format!("a new version above {floor}");
            found.push(violation(Rule::VersionsRise, &expected, change));
        }
    }
}
