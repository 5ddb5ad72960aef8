//! How long a history lasts, on a virtual clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::http::Lifecycle;
use crate::lock::backend::Backend;
use crate::lock::events::{Filter, Window};
use crate::lock::request::{Acquire, Attempt, Options, Release};
use crate::lock::scripts::LockStore;
use crate::lock::token::Target;
use crate::lock::upkeep::Duty;
use crate::model::seeded::START_MS;
use crate::store::{Pacer, Shard, Store};

const NAME: &str = "deploy";
const HOUR_MS: u64 = 3_600_000;

struct World {
    clock: Arc<AtomicU64>,
    store: Arc<LockStore>,
}

impl World {
    fn new() -> Self {
        let clock = Arc::new(AtomicU64::new(START_MS * 1000));
        let store = LockStore::new(Store::on_virtual_clock(clock.clone()), Lifecycle::new(1), 1);
        Self { clock, store: Arc::new(store) }
    }

    async fn cycles(&self, name: &str, times: usize, history_ms: u64) {
        let target = Target { name: name.into(), id: Some("job".into()) };
        let options = Arc::new(Options { ttl_ms: 1000, history_ms, ..Options::default() });
        let acquire =
            Acquire { target: target.clone(), request: "1".into(), options, idempotency: None };
        let release = Release { target, ..Release::default() };
        for _ in 0..times {
            self.store.acquire(&acquire, Attempt::default()).await.unwrap();
            self.store.release(&release).await.unwrap().unwrap();
        }
    }

    async fn pass_time(&self, ms: u64) {
        self.clock.fetch_add(ms * 1000, Ordering::SeqCst);
        while self.store.keep_up_once(Shard::of(NAME), Duty::Sweep).await.unwrap().has_more {}
    }

    /// The events of [`NAME`] that are left once a neighbour has filled the ring.
    async fn kept(&self) -> usize {
        let mut names = (0..).map(|number: u32| number.to_string());
        self.cycles(&names.find(|name| Shard::of(name) == Shard::of(NAME)).unwrap(), 512, 0).await;
        let backend = Backend::Single(self.store.clone());
        let filter = Filter {
            name: Some(NAME.into()),
            prefixes: vec![String::new()],
            types: Vec::new(),
            actor: None,
        };
        let (mut window, mut count) = (Window::default(), 0);
        loop {
            let page =
                backend.events(&filter, window, 1000, Pacer::new([]).scan("")).await.unwrap();
            (count, window.before) = (count + page.events.len(), page.next);
            if page.next.is_none() {
                return count;
            }
        }
    }
}

#[tokio::test]
async fn each_event_lasts_for_the_history_and_then_the_name_is_forgotten() {
    let world = World::new();
    world.cycles(NAME, 300, 2 * HOUR_MS).await;
    world.pass_time(HOUR_MS).await;
    world.cycles(NAME, 1, 0).await;
    world.pass_time(HOUR_MS - 1).await;
    assert_eq!(world.kept().await, 602);
    world.pass_time(10).await;
    assert_eq!(world.kept().await, 2);
    world.pass_time(HOUR_MS).await;
    world.cycles(NAME, 1, 0).await;
    assert_eq!(world.kept().await, 0);
}

#[tokio::test]
async fn a_history_has_the_latest_10_000_events() {
    let world = World::new();
    world.cycles(NAME, 5010, HOUR_MS).await;
    assert_eq!(world.kept().await, 10_000);
}
