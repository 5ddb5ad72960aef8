//! The random steps. Each is taken by the scripts and by the model, which must agree.

use futures_util::future::join_all;
use rand::RngExt;

use super::rules::State;
use super::rules::{Buyer, Lines, Sku};
use super::{DAY_MS, LEDGER_SIZE, SKUS, World, agree};
use crate::http::{Code, Fenced};
use crate::model::seeded::Pick;
use crate::stock::calls::{HeldLock, Write};
use crate::stock::error::{Reason, StockError};
use crate::stock::reservations::{Basket, Commit, Outcome, Refund, Target};
use crate::stock::skus::{Adjustment, Change, Sale, Setting, Settings};
use crate::stock::types::{Line, Versions};

const BUYERS: [Buyer; 5] = [None, Some("ann"), Some("ann"), Some("ann"), Some("bob b")];
const TTLS_MS: [Option<u64>; 5] = [None, Some(100), Some(1000), Some(900_000), Some(30 * DAY_MS)];

fn listed(lines: &Lines) -> Vec<Line<'static>> {
    lines.iter().map(|(&sku, &amount)| Line { sku, amount }).collect()
}

impl World {
    /// Says whether it may have changed something. Each kind of step says the same, and a refusal may not.
    pub(super) async fn step(&mut self) -> bool {
        self.model.step += 1;
        match self.random.random_range(0..100) {
            0..13 => self.set().await,
            13..25 => self.sell().await,
            25..31 => self.adjust().await,
            31..55 => self.reserve().await,
            55..86 => self.settle().await,
            86..88 => {
                let sku = self.random.pick(SKUS);
                let outcome = self.stock.remove(sku, None, &Write::default()).await;
                agree(outcome, self.model.remove(sku)).is_some()
            }
            88..91 => {
                // The warehouse counts, at an instant when nothing else happens.
                self.counts_ms.push(self.model.now + 1);
                self.pass_time(2);
                true
            }
            _ => {
                let span = self.random.pick([1, 99, 100, 100, 900, 1000, 900_000, 7 * DAY_MS]);
                self.pass_time(span.min(DAY_MS));
                if span > DAY_MS {
                    // The sweep finds expired lines by their reservation, which is kept for 7 days.
                    self.check_sweep().await;
                    self.pass_time(span - DAY_MS);
                }
                true
            }
        }
    }

    /// One or more different SKUs.
    fn some_skus(&mut self) -> Vec<Sku> {
        let sure = self.random.pick(SKUS);
        SKUS.into_iter().filter(|&sku| sku == sure || self.random.random_bool(0.25)).collect()
    }

    fn some_lines(&mut self) -> Lines {
        self.some_skus().into_iter().map(|sku| (sku, self.random.random_range(1..4))).collect()
    }

    /// The index of one of the last few of `count` things.
    fn recent(&mut self, count: usize) -> usize {
        count.saturating_sub(self.random.pick([1, 1, 1, 1, 2, 2, 3, 4, 8, 20]))
    }

    async fn set(&mut self) -> bool {
        let skus = self.some_skus();
        let line = |sku| {
            let quantity =
                self.random.pick([None, Some(0), Some(1), Some(3), Some(12), Some(40), Some(40)]);
            (sku, quantity, self.random.pick([None, None, None, Some(0), Some(4), Some(9)]))
        };
        let lines: Vec<_> = skus.into_iter().map(line).collect();
        let count = self.recent(self.counts_ms.len());
        let at_ms = self.random.random_bool(0.6).then_some(self.counts_ms[count]);
        let setting =
            |&(sku, quantity, per_buyer)| Setting { sku, quantity, per_buyer, if_match: None };
        let settings = Settings {
            items: lines.iter().map(setting).collect(),
            counted_us: at_ms.map(|ms| ms * 1000),
            allow_shortfall: self.random.random(),
            if_none_match: None,
        };
        // The model forgets nothing. Where the ledger may have, a count may be refused, or miss a delete.
        let dropped = self.books.movements.iter().rev().skip(LEDGER_SIZE);
        let dropped =
            Vec::from_iter(dropped.filter(|it| at_ms.is_some_and(|ms| it.id > ms * 1000)));
        let may_be_gone = |sku: &str| dropped.iter().any(|movement| movement.sku == sku);
        if lines.iter().any(|it| may_be_gone(it.0) && !self.model.items.contains_key(it.0)) {
            return false;
        }
        let outcome = self.stock.set(&settings, &Write::default()).await;
        if let Err(StockError::Refused(all)) = &outcome
            && let Some(gone) = all.iter().find(|it| matches!(it.reason, Reason::HistoryGone))
        {
            assert!(may_be_gone(&gone.sku), "{gone:?}");
            return false;
        }
        let is_applied = outcome.is_ok();
        let all = agree(outcome, self.model.set(&lines, at_ms, settings.allow_shortfall));
        for (counts, line) in all.into_iter().flat_map(|all| all.value).zip(&lines) {
            self.check_view(&counts.of(line.0));
        }
        is_applied
    }

    /// Several at once, so that they may share one run of the script.
    async fn sell(&mut self) -> bool {
        // Sales and increments are different scripts, which the store may run in either order.
        let sign = self.random.pick([-1, -1, 1]);
        let sales = Vec::from_iter((0..self.random.random_range(1..4)).map(|_| Sale {
            sku: self.random.pick(SKUS),
            change: sign * self.random.pick([1, 1, 2, 3]),
            buyer: self.random.pick(BUYERS),
            if_match: None,
        }));
        let write = Write::default();
        let outcomes = join_all(sales.iter().map(|sale| self.stock.sell(sale, &write))).await;
        let is_applied = outcomes.iter().any(Result::is_ok);
        for (Sale { sku, change, buyer, .. }, outcome) in sales.into_iter().zip(outcomes) {
            let counts = agree(outcome, self.model.sell(sku, change, buyer));
            counts.inspect(|counts| self.check_view(&counts.value.of(sku)));
        }
        is_applied
    }

    /// Often under a lock, whose holder may be the last one, the one before or the next.
    async fn adjust(&mut self) -> bool {
        let change = |sku| (sku, self.random.pick([-30, -4, -1, 0, 2, 9]));
        let changes = Vec::from_iter(SKUS.into_iter().map(change));
        let changes = &changes[self.random.random_range(0..SKUS.len())..];
        let items = changes.iter().map(|&(sku, change)| Change { sku, change }).collect();
        let adjustment = Adjustment { items, allow_shortfall: self.random.random() };
        let last = self.writes_under_lock.iter().map(|(hold, _)| hold.fence).max().unwrap_or(0);
        let fence = self.random.pick([
            None,
            last.checked_sub(2),
            last.checked_sub(1),
            Some(last),
            Some(last + 1),
        ]);
        let hold = fence.map(|fence| Fenced { fence, is_shared: self.random.random() });
        let lock = self.random.random_bool(0.5).then_some(HeldLock { name: "import", hold });
        let is_guarded = lock.is_some();
        // Writes are forgotten after a day in which none of their kind follows.
        let is_shared = hold.is_some_and(|hold| hold.is_shared);
        let rivals =
            self.writes_under_lock.iter().filter(|(other, _)| !(is_shared && other.is_shared));
        let (least, _) = rivals.chain([&(Fenced { fence: 0, is_shared }, self.model.now)]).fold(
            (0, 0),
            |(least, last_ms), (other, ms)| {
                (other.fence.max(if *ms <= last_ms + DAY_MS { least } else { 0 }), *ms)
            },
        );
        let expected = match is_guarded && fence < Some(least) {
            true => Err(vec![Code::NotHeld]),
            false => self.model.adjust(changes, adjustment.allow_shortfall),
        };
        let outcome = self.stock.adjust(&adjustment, &Write { lock, ..Write::default() }).await;
        let is_applied = agree(outcome, expected).is_some();
        if is_applied && is_guarded {
            self.writes_under_lock.push((hold.unwrap(), self.model.now));
        }
        is_applied
    }

    async fn reserve(&mut self) -> bool {
        let (is_cart, earlier) = (self.random.random_bool(0.7), self.recent(self.ids.len()));
        let id = match is_cart && self.random.random_bool(0.6) {
            true => self.ids[earlier].clone(),
            false => format!("order {}", self.model.step),
        };
        let is_empty = is_cart && self.random.random_bool(0.1);
        let lines = if is_empty { Lines::new() } else { self.some_lines() };
        let (buyer, ttl_ms) = (self.random.pick(BUYERS), self.random.pick(TTLS_MS));
        let (items, is_commit) = (&listed(&lines), !is_cart && self.random.random_bool(0.4));
        let basket = Basket { items, ttl_ms, buyer, is_commit, is_cart, ..Basket::default() };
        let target = Target { id: &id, prefixes: None };
        let outcome = self.stock.reserve(target, &basket, &Write::default()).await;
        let mut expected = self.model.reserve(&id, lines, (buyer, ttl_ms), is_cart);
        if expected.is_ok() && is_commit {
            expected = self.model.commit(&id, None, false, None);
        }
        let is_applied = self.check_reservation(outcome, expected);
        if is_applied {
            self.ids.push(id);
        }
        is_applied
    }

    async fn settle(&mut self) -> bool {
        let index = self.recent(self.ids.len());
        let id = &self.ids[index].clone();
        // A part is mostly one unit of one of its lines, and sometimes anything.
        let own = self.model.reservations.get(id).and_then(|it| it.lines.keys().next().copied());
        let part = match (self.random.random_range(0..6), own) {
            (0, _) => Some(self.some_lines()),
            (1..3, Some(sku)) => Some(Lines::from([(sku, 1)])),
            _ => None,
        };
        let (target, write) = (Target { id, prefixes: None }, &Write::default());
        let (stock, model, items) = (&self.stock, &mut self.model, part.as_ref().map(listed));
        let (outcome, expected) = match self.random.random_range(0..12) {
            0..5 => {
                let version = model.reservations.get(id).map(|it| it.version);
                let paid = self.random.pick([
                    None,
                    None,
                    version,
                    version,
                    self.first_versions.get(id).copied(),
                ]);
                let if_match = paid.map(|version| Versions::Among(vec![version]));
                let sale =
                    Commit { items: items.as_deref(), is_late: self.random.random(), if_match };
                let outcome = stock.commit(target, &sale, write).await;
                let expected = model.commit(id, part, sale.is_late, paid);
                // A late commit records its refusal.
                return self.check_reservation(outcome, expected) || sale.is_late;
            }
            5..9 => {
                let (refund, is_restocked) =
                    (self.random.pick(["a", "b", "c c"]), self.random.random_bool(0.7));
                let asked = Refund { refund, items: items.as_deref(), is_restocked };
                (
                    stock.refund(target, &asked, write).await,
                    model.refund(id, refund, part, is_restocked),
                )
            }
            9 => (stock.cancel(target, write).await, model.cancel(id)),
            10 => {
                let ttl = self.random.pick([None, Some(100), Some(2000)]);
                (stock.renew(target, ttl).await, model.renew(id, ttl))
            }
            _ => (stock.reservation(target).await, model.state(id).map(drop)),
        };
        self.check_reservation(outcome, expected)
    }

    /// Also says whether it was a success.
    #[track_caller]
    fn check_reservation(&mut self, outcome: Outcome, expected: Result<(), Vec<Code>>) -> bool {
        let Some(found) = agree(outcome, expected).map(|it| it.value) else { return false };
        self.first_versions.entry(found.id.clone()).or_insert(found.version);
        self.model.reservations.get_mut(&found.id).unwrap().version = found.version;
        let expected = &self.model.reservations[&found.id];
        assert_eq!(
            (Ok(&*found.state), found.expires_at.0, found.buyer.as_deref()),
            (self.model.state(&found.id).map(State::as_str), expected.deadline, expected.buyer)
        );
        let refunded = |sku| *expected.refunded.get(sku).unwrap_or(&0);
        assert_eq!(
            Vec::from_iter(found.items.iter().map(|it| (&*it.sku, it.amount, it.refunded))),
            Vec::from_iter(expected.lines.iter().map(|(&sku, &amount)| (
                sku,
                amount,
                refunded(sku)
            )))
        );
        true
    }
}
