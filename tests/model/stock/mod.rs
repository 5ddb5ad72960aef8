//! The real scripts, on a virtual clock, must do step by step what the model in [`rules`] does.
//!
//! The model moves units only by a sale, a delivery or a count, and has no `reserved` of its own: it adds up the
//! held reservations. So equal views mean that units are conserved, and that `reserved` is that sum. After each
//! step, the reader in [`books`] must find the same figures by adding up the movements.

mod books;
mod filters;
mod rules;
mod steps;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use rand::RngExt;
use rand::rngs::StdRng;

use super::Stock;
use super::error::StockError;
use crate::api::StockView;
use crate::http::{Caller, Code, Fenced, Holders, Lifecycle, Page, PageFields, Problem};
use crate::model::seeded::{Pick, START_MS, Seed, seeds};
use crate::model::stored::Stored;
use crate::store::{Pacer, StoreError, Watchers};
use books::{Books, query};
use rules::{KEEP_ORDERS_MS, Shop, Sku};

const SKUS: [Sku; 3] = ["cup", "mug", "tea pot"];
const DAY_MS: u64 = 86_400_000;
/// A seed makes several times as many movements.
const LEDGER_SIZE: usize = 60;

#[tokio::test]
async fn the_scripts_follow_the_model() {
    for Seed { random, _report } in seeds(20) {
        let mut world = World::new(random);
        for _ in 0..500 {
            world.step().await;
            world.check_books().await;
            // Not always: these clear expired lines, which each write must also do for itself.
            match world.random.random_range(0..20) {
                0..3 => world.check_views().await,
                3 => world.check_sweep().await,
                4 => world.check_history().await,
                5 => world.check_filters().await,
                6 => world.check_low_stock().await,
                _ => {}
            }
        }
        world.pass_time(DAY_MS);
        world.check_sweep().await;
    }
}

#[tokio::test]
async fn a_refusal_changes_nothing() {
    for Seed { random, _report } in seeds(4) {
        let mut world = World::new(random);
        for _ in 0..500 {
            // Reading clears the lines that have expired, as even a refused call would.
            world.check_views().await;
            let before = world.stored.entries();
            if !world.step().await {
                world.stored.assert_unchanged(&before, |_| true);
            }
        }
    }
}

/// The scripts may give any one of the model's reasons to refuse, and must succeed if it has none.
#[track_caller]
fn agree<T>(outcome: Result<T, StockError>, expected: Result<(), Vec<Code>>) -> Option<T> {
    let (outcome, objections) =
        (outcome.map_err(Problem::from), expected.err().unwrap_or_default());
    match &outcome {
        Ok(_) => assert_eq!(objections, [], "the scripts went ahead"),
        Err(problem) => {
            assert!(objections.contains(&problem.code), "{problem:?} for {objections:?}")
        }
    }
    outcome.ok()
}

/// The steps give a write its fence themselves.
struct NoLocks;

impl Holders for NoLocks {
    fn fence(&self, _: &str, _: &str) -> BoxFuture<'_, Result<Option<Fenced>, StoreError>> {
        Box::pin(async { Ok(None) })
    }
}

struct World {
    random: StdRng,
    clock: Arc<AtomicU64>,
    stock: Stock,
    stored: Stored,
    model: Shop,
    books: Books,
    /// The ids of the reservations so far, and the instants at which the warehouse has counted.
    ids: Vec<String>,
    counts_ms: Vec<u64>,
    /// The version that each reservation was made with.
    first_versions: HashMap<String, u64>,
    /// Each hold that has written, and when.
    writes_under_lock: Vec<(Fenced, u64)>,
    /// The last version seen of each SKU, deleted or not, and the figures that it stood for.
    versions: HashMap<String, (u64, [u64; 4])>,
}

impl World {
    fn new(random: StdRng) -> Self {
        let clock = Arc::new(AtomicU64::new(START_MS * 1000));
        let (store, stored) = Stored::open(&clock);
        let pacer = Pacer::new([]);
        let stock = Stock {
            counts: super::totals::counts(&store, &pacer),
            pacer,
            watchers: Watchers::new([&store], "ledger"),
            store,
            lifecycle: Lifecycle::new(1),
            holders: Arc::new(NoLocks),
            idempotency_window: Duration::ZERO,
            ledger_size: LEDGER_SIZE as u64,
            keep_orders: Duration::from_millis(KEEP_ORDERS_MS),
        };
        let mut model = Shop::default();
        model.now = START_MS;
        let (books, versions, first_versions, writes_under_lock) = Default::default();
        let (ids, counts_ms) = (vec!["none".into()], vec![START_MS - 1]);
        Self {
            random,
            clock,
            stock,
            stored,
            model,
            books,
            ids,
            counts_ms,
            first_versions,
            writes_under_lock,
            versions,
        }
    }

    fn pass_time(&mut self, ms: u64) {
        self.model.now += ms;
        self.clock.fetch_add(ms * 1000, Ordering::SeqCst);
    }

    async fn check_books(&mut self) {
        self.books.catch_up(&self.stock).await;
        for sku in SKUS {
            let [quantity, reserved] = self.books.sums(sku);
            assert_eq!(quantity, self.model.items.get(sku).map_or(0, |it| it.quantity), "{sku}");
            // Expired lines count until something clears them.
            assert!(reserved >= self.model.reserved(sku), "{sku}");
        }
    }

    async fn check_views(&mut self) {
        for sku in SKUS {
            let exists = self.model.items.get(sku).map(drop).ok_or(vec![Code::UnknownSku]);
            agree(self.stock.read(sku).await, exists).inspect(|view| self.check_view(view));
        }
        self.check_reserved().await;
    }

    async fn check_reserved(&mut self) {
        self.check_books().await;
        for sku in SKUS {
            assert_eq!(self.books.sums(sku)[1], self.model.reserved(sku), "{sku}");
        }
    }

    /// The sweep alone must note every expiry, and the lists must have just the held reservations.
    async fn check_sweep(&mut self) {
        self.stock.sweep().await.unwrap();
        self.check_reserved().await;
        let totals = self.stock.totals(vec![String::new()]).await.unwrap();
        let entries = self.stock.read_each(&SKUS).await.unwrap();
        let views = Vec::from_iter(entries.iter().filter_map(|entry| entry.view()));
        let sold_out = views.iter().filter(|view| view.available == 0).count();
        let reserved = views.iter().filter(|view| view.reserved > 0).count();
        assert_eq!(
            [totals.skus, totals.sold_out, totals.with_reserved_units],
            [views.len(), sold_out, reserved].map(|count| count as u64)
        );
        let fields = PageFields { prefix: None, limit: None, cursor: None };
        let page = Page::new(&fields, &Caller::anonymous());
        for sku in [None, Some(self.random.pick(SKUS))] {
            let (listed, _) =
                self.stock.list_reservations(&page, "", sku, &Caller::anonymous()).await.unwrap();
            let held =
                self.model.held().filter(|it| sku.is_none_or(|sku| it.1.lines.contains_key(sku)));
            assert_eq!(
                Vec::from_iter(listed.iter().map(|it| &it.id)),
                Vec::from_iter(held.map(|it| it.0))
            );
        }
    }

    /// A reader of one SKU gets all that followed any id, or else is told that some may be gone.
    async fn check_history(&mut self) {
        let (sku, all) = (self.random.pick(SKUS), &self.books.movements);
        let start = all.len().saturating_sub(self.random.random_range(0..2 * LEDGER_SIZE));
        let after = start.checked_sub(1).map_or(0, |before| all[before].id);
        match self.stock.movements(&query(Some(sku), Some(after), 1000)).await {
            Ok(page) => assert_eq!(
                Vec::from_iter(page.items.iter().map(|it| it.id)),
                Vec::from_iter(all[start..].iter().filter(|it| it.sku == sku).map(|it| it.id))
            ),
            Err(StockError::MovementsGone) => assert!(all.len() - start > LEDGER_SIZE),
            Err(error) => panic!("{error:?}"),
        }
    }

    fn check_view(&mut self, view: &StockView) {
        let (&sku, item) = self.model.items.get_key_value(&*view.sku).unwrap();
        let figures = [view.quantity, view.reserved, view.per_buyer.unwrap_or(0), view.oversold];
        let expected = [item.quantity, self.model.reserved(sku), item.cap, item.oversold];
        assert_eq!(figures, expected, "{sku} in {:?}", self.model);
        if let Some(before) = self.versions.insert(view.sku.clone(), (view.version, figures)) {
            assert!(
                view.version > before.0 || (view.version, figures) == before,
                "{view:?} after {before:?}"
            );
        }
    }
}
