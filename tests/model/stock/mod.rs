//! The real scripts, on a virtual clock, must do step by step what the model in [`rules`] does.
//!
//! The model moves units only by a sale, a delivery or a count, and has no `reserved` of its own: it adds up the
//! held reservations. So equal views mean that units are conserved, and that `reserved` is that sum.

mod rules;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use rand::RngExt;
use rand::rngs::StdRng;

use super::Stock;
use super::error::StockError;
use super::reservations::{Action, Basket, Settlement};
use super::skus::{OneSku, Setting, Settings};
use super::types::{ReservedItem, StockView};
use crate::http::{Code, Problem};
use crate::model::seeded::{Pick, START_MS, Seed, seeds};
use crate::store::Store;
use rules::{Buyer, Shop, Sku};

const SKUS: [Sku; 3] = ["cup", "mug", "tea pot"];
const BUYERS: [Buyer; 5] = ["", "ann", "ann", "ann", "bob b"];
const DAY_MS: u64 = 86_400_000;
const TTLS_MS: [u64; 4] = [100, 1000, 900_000, 30 * DAY_MS];

#[tokio::test]
async fn the_scripts_follow_the_model() {
    for Seed { random, _report } in seeds(60) {
        let mut world = World::new(random);
        for _ in 0..400 {
            world.step().await;
            // Not always: a read clears expired lines, which each write must also do for itself.
            if world.random.random_bool(0.3) {
                world.check().await;
            }
        }
        world.pass_time(30 * DAY_MS);
        world.check().await;
    }
}

/// The scripts may give any one of the model's reasons to refuse, and must succeed if it has none.
#[track_caller]
fn agree<T>(
    outcome: Result<T, StockError>,
    objections: impl IntoIterator<Item = Code>,
) -> Option<T> {
    let (outcome, objections) = (outcome.map_err(Problem::from), Vec::from_iter(objections));
    match &outcome {
        Ok(_) => assert_eq!(objections, [], "the scripts went ahead"),
        Err(problem) => {
            assert!(objections.contains(&problem.code), "{problem:?} for {objections:?}")
        }
    }
    outcome.ok()
}

fn named(buyer: Buyer) -> Option<Buyer> {
    (!buyer.is_empty()).then_some(buyer)
}

struct World {
    random: StdRng,
    clock: Arc<AtomicU64>,
    stock: Stock,
    model: Shop,
    /// The last version seen of each SKU, deleted or not, and the figures that it stood for.
    versions: HashMap<String, (u64, [u64; 3])>,
}

impl World {
    fn new(random: StdRng) -> Self {
        let clock = Arc::new(AtomicU64::new(START_MS * 1000));
        let stock = Stock {
            store: Store::on_virtual_clock(clock.clone()),
            idempotency_window: Duration::ZERO,
        };
        Self {
            random,
            clock,
            stock,
            model: Shop { now: START_MS, ..Shop::default() },
            versions: HashMap::new(),
        }
    }

    async fn step(&mut self) {
        match self.random.random_range(0..100) {
            0..14 => self.set().await,
            14..34 => self.adjust().await,
            34..62 => self.reserve().await,
            62..88 => self.settle().await,
            88..90 => {
                let sku = self.random.pick(SKUS);
                let outcome = self.stock.remove(&OneSku { sku, ..OneSku::default() }).await;
                agree(outcome, self.model.remove(sku).err());
            }
            _ => {
                let span = self.random.pick([1, 99, 100, 100, 900, 1000, 900_000, 7 * DAY_MS]);
                self.pass_time(span);
            }
        }
    }

    fn pass_time(&mut self, ms: u64) {
        self.model.now += ms;
        self.clock.fetch_add(ms * 1000, Ordering::SeqCst);
    }

    /// One or more different SKUs.
    fn some_skus(&mut self) -> Vec<Sku> {
        let sure = self.random.pick(SKUS);
        SKUS.into_iter().filter(|&sku| sku == sure || self.random.random_bool(0.25)).collect()
    }

    async fn set(&mut self) {
        let skus = self.some_skus();
        let line = |sku| {
            let quantity = self.random.pick([None, Some(0), Some(3), Some(12), Some(40), Some(40)]);
            (sku, quantity, self.random.pick([None, None, None, Some(0), Some(4), Some(9)]))
        };
        let lines: Vec<_> = skus.into_iter().map(line).collect();
        let setting =
            |&(sku, quantity, per_buyer)| Setting { sku, quantity, per_buyer, if_match: None };
        let (settings, allow_shortfall) =
            (Vec::from_iter(lines.iter().map(setting)), self.random.random());
        let outcome = self
            .stock
            .set(&Settings { items: settings, allow_shortfall, ..Settings::default() })
            .await;
        let views = agree(outcome, self.model.set(&lines, allow_shortfall).err());
        views
            .into_iter()
            .flat_map(|views| views.value)
            .zip(&lines)
            .for_each(|(counts, line)| self.check_view(&counts.of(line.0)));
    }

    /// Several at once, so that they may share one run of the script.
    async fn adjust(&mut self) {
        let calls = Vec::from_iter((0..self.random.random_range(1..4)).map(|_| {
            let direction = self.random.pick([-1, -1, 1]);
            (
                self.random.pick(SKUS),
                direction,
                self.random.random_range(1..4),
                self.random.pick(BUYERS),
            )
        }));
        let send = async |&(sku, sign, amount, buyer): &(Sku, i64, u64, Buyer)| {
            let (change, buyer) = (sign * amount as i64, named(buyer));
            self.stock.adjust(&OneSku { sku, change, buyer, ..OneSku::default() }).await
        };
        let outcomes = join_all(calls.iter().map(send)).await;
        for ((sku, direction, amount, buyer), outcome) in calls.into_iter().zip(outcomes) {
            let view = match direction {
                -1 => agree(outcome, self.model.decrement((sku, amount), buyer)),
                _ => agree(outcome, self.model.increment((sku, amount), buyer).err()),
            };
            view.inspect(|view| self.check_view(&view.value.of(sku)));
        }
    }

    async fn reserve(&mut self) {
        let lines = Vec::from_iter(
            self.some_skus().into_iter().map(|sku| (sku, self.random.random_range(1..4))),
        );
        let items = Vec::from_iter(
            lines.iter().map(|&(sku, amount)| ReservedItem { sku: sku.into(), amount }),
        );
        let (buyer, ttl_ms, is_commit) =
            (self.random.pick(BUYERS), self.random.pick(TTLS_MS), self.random.random_bool(0.15));
        let id = self.model.reservations.len().to_string();
        let outcome = self
            .stock
            .reserve(&Basket {
                id: &id,
                items: &items,
                ttl_ms,
                buyer: named(buyer),
                is_commit,
                idempotency: None,
            })
            .await;
        agree(outcome, self.model.reserve(&lines, buyer, ttl_ms, is_commit));
    }

    async fn settle(&mut self) {
        let age = self.random.pick([0, 1, 1, 1, 2, 2, 3, 4, 8, 20]);
        let id = self.model.reservations.len().saturating_sub(age);
        let ttl = self.random.pick([None, Some(100), Some(2000)]);
        let action = self.random.pick([
            Action::Commit,
            Action::Commit,
            Action::Cancel,
            Action::Renew,
            Action::Read,
        ]);
        let expected = match action {
            Action::Commit => self.model.commit(id),
            Action::Cancel => self.model.cancel(id),
            Action::Renew => self.model.renew(id, ttl),
            Action::Read => self.model.state(id).map(drop),
        };
        let outcome = self
            .stock
            .settle(&Settlement { id: &id.to_string(), action, ttl_ms: ttl, idempotency: None })
            .await;
        if let Some(found) = agree(outcome, expected.err()).map(|answer| answer.value) {
            let expected = &self.model.reservations[id];
            assert_eq!(
                (Ok(&*found.state), found.expires_at.0),
                (self.model.state(id), expected.deadline)
            );
            assert_eq!(
                Vec::from_iter(found.items.iter().map(|item| (&*item.sku, item.amount))),
                expected.lines
            );
        }
    }

    async fn check(&mut self) {
        for sku in SKUS {
            let objection = (!self.model.items.contains_key(sku)).then_some(Code::UnknownSku);
            agree(self.stock.read(sku).await, objection).inspect(|view| self.check_view(view));
        }
    }

    fn check_view(&mut self, view: &StockView) {
        let (&sku, item) = self.model.items.get_key_value(&*view.sku).unwrap();
        let figures = [view.quantity, view.reserved, view.per_buyer.unwrap_or(0)];
        let expected =
            [item.quantity, self.model.reserved(sku), item.cap.as_ref().map_or(0, |cap| cap.units)];
        assert_eq!(figures, expected, "{sku} in {:#?}", self.model);
        if let Some(before) = self.versions.insert(view.sku.clone(), (view.version, figures)) {
            assert!(
                view.version > before.0 || (view.version, figures) == before,
                "{view:?} after {before:?}"
            );
        }
    }
}
