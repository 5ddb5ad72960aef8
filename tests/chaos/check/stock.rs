//! The rules for the changes of one SKU.

use std::collections::HashSet;

use super::{Rule, Timeline, Violation};
use crate::history::{Change, Time};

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

pub fn check(changes: &[&Change], found: &mut Vec<Violation>) {
    let (added, sold) = (Flow::new(changes, 1), Flow::new(changes, -1));
    let views = || changes.iter().filter_map(|change| Some((change, change.seen?)));
    let newest =
        Timeline::new(views().map(|(it, seen)| (it.span.answered, seen.version)), i64::max);
    let mut versions = HashSet::new();
    for (change, seen) in views() {
        let (sent, answered) = (change.span.sent, change.span.answered);
        let mut report = |rule, expected: String| {
            let evidence = format!("expected {expected}: {change:?}");
            found.push(Violation { rule, at: answered, evidence });
        };

        // A view holds its own change, all that was acknowledged before, and any part of what was sent meanwhile.
        let least = added.at_least(sent) + change.delta.max(0) - sold.at_most(answered);
        let most = added.at_most(answered) - sold.at_least(sent) + change.delta.min(0);
        if !(least.max(0)..=most).contains(&seen.quantity) {
            report(Rule::UnitsConserved, format!("a quantity of {} to {most}", least.max(0)));
        } else if !(0..=seen.quantity).contains(&seen.reserved) {
            report(Rule::UnitsConserved, "no more reserved than there is".to_owned());
        }

        let floor = newest.before(sent).unwrap_or(0);
        if change.delta != 0 && (seen.version <= floor || !versions.insert(seen.version)) {
            report(Rule::VersionsRise, format!("a new version above {floor}"));
        }
    }
}
