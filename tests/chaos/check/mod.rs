//! Judges a history. Each rule holds for every order in which the store may have run the requests, and for either
//! outcome of those that are unknown, so a violation is never a false alarm.

mod halts;
mod ledger;
mod locks;
mod queues;
mod stock;
#[cfg(test)]
mod tests;

use crate::history::{History, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// No hold overlaps an exclusive one.
    Exclusion,
    /// A later grant has a greater fence.
    FencesRise,
    /// A waiter is passed only by one of higher priority.
    Order,
    /// A lone waiter is granted soon after the release, unless something is down.
    Liveness,
    /// No sequence is granted after a higher one.
    NewestOnly,
    /// No lock gets a new holder during a freeze.
    Frozen,
    /// The feed has every movement once, and they add up to the stock.
    LedgerAddsUp,
    /// No order is refunded more than it bought.
    NoOverRefund,
    /// Each quantity seen is explained by the changes around it, and none is negative.
    UnitsConserved,
    /// A later change has a greater version.
    VersionsRise,
    /// No hold or reservation goes before its time, and no refused payment is taken later, unless a halt reports the loss.
    NothingLost,
    /// The store halts only after a fault that can lose acknowledged writes.
    NoFalseHalt,
    /// Every answer is one that the API describes.
    KnownAnswers,
}

#[derive(Debug)]
pub struct Violation {
    pub rule: Rule,
    pub at: Time,
    pub evidence: String,
}

/// Every violation, earliest first. Each SKU starts at 0, so its first change is its creation.
pub fn check(history: &History) -> Vec<Violation> {
    let mut found = Vec::new();
    for holds in grouped(&history.holds, |hold| &hold.resource) {
        queues::check_order(&holds, &mut found);
        queues::check_sequences(&holds, &mut found);
        locks::check(holds, &mut found);
    }
    queues::check_freezes(history, &mut found);
    queues::check_hand_overs(history, &mut found);
    ledger::check(history, &mut found);
    for changes in grouped(&history.changes, |change| change.sku) {
        stock::check(changes, &history.halts, &mut found);
    }
    halts::check(history, &mut found);
    let early = history.denials.iter().filter(|it| it.answered < it.promised_until);
    let unexplained = early.filter(|it| !halts::explain_denial(&history.halts, it));
    found.extend(unexplained.map(|denial| Violation {
        rule: Rule::NothingLost,
        at: denial.answered,
        evidence: format!("{}, though promised until {:?}", denial.what, denial.promised_until),
    }));
    found.extend(history.surprises.iter().map(|surprise| Violation {
        rule: Rule::KnownAnswers,
        at: Time::ZERO,
        evidence: surprise.clone(),
    }));
    found.sort_by_key(|violation| violation.at);
    found
}

fn grouped<'a, T, K: Ord>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> impl Iterator<Item = Vec<&'a T>> {
    let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
    for item in items {
        groups.entry(key(item)).or_default().push(item);
    }
    groups.into_values()
}

/// Values at instants, for asking what those before an instant come to.
struct Timeline<T>(Vec<(Time, T)>);

impl<T: Copy> Timeline<T> {
    fn new(points: impl Iterator<Item = (Time, T)>, combine: impl Fn(T, T) -> T) -> Self {
        let mut points: Vec<_> = points.collect();
        points.sort_by_key(|point| point.0);
        for index in 1..points.len() {
            points[index].1 = combine(points[index - 1].1, points[index].1);
        }
        Self(points)
    }

    fn before(&self, instant: Time) -> Option<T> {
        let count = self.0.partition_point(|point| point.0 < instant);
        self.0[..count].last().map(|point| point.1)
    }
}
