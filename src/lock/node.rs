//! One store of locks, the requests that are parked on it, and its upkeep.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior};

use super::scripts::{Duty, Request, Undo};
use super::types::Party;
use crate::http::Lifecycle;
use crate::metrics;
use crate::store::positional::Memo;
use crate::store::{SHARDS, Shard, Store};

/// Bounds how long a waiter goes unserved after a lease ends, or after its wake-up is lost.
/// The cost follows the number of shards, not of waiters.
const TEND_EVERY: Duration = Duration::from_millis(50);
const SWEEP_EVERY: Duration = Duration::from_millis(500);

pub struct Node {
    pub store: Store,
    pub lifecycle: Lifecycle,
    pub max_waiters: u32,
    parked: Mutex<Parked>,
}

#[derive(serde::Deserialize)]
pub struct Lines {
    pub lines: Vec<String>,
}

struct Parked {
    /// By request id, with the order of arrival.
    bells: HashMap<String, (Shard, u64, Arc<Notify>)>,
    arrivals: u64,
    counts: [u32; SHARDS],
    /// Whether a shard has had a request since it was last tended, however briefly.
    was_used: [bool; SHARDS],
}

impl Node {
    pub fn new(store: Store, lifecycle: Lifecycle, max_waiters: u32) -> Self {
        let (counts, was_used) = ([0; SHARDS], [false; SHARDS]);
        let parked = Mutex::new(Parked { bells: HashMap::new(), arrivals: 0, counts, was_used });
        Self { store, lifecycle, max_waiters, parked }
    }

    pub fn start(store: Store, lifecycle: Lifecycle, max_waiters: u32) -> Arc<Self> {
        let node = Arc::new(Self::new(store, lifecycle, max_waiters));
        let listener = node.clone();
        node.store
            .listeners()
            .on_message(move |it: Lines| it.lines.iter().for_each(|line| listener.hear(line)));
        let listener = node.clone();
        node.store.listeners().on_reconnect(move || listener.ring_all(|_| true));
        // All shards tick together, and so share runs; yet a silent one holds up no other.
        let start = Instant::now();
        for shard in Shard::hashed() {
            for (duty, period) in [(Duty::Waiters, TEND_EVERY), (Duty::Sweep, SWEEP_EVERY)] {
                tokio::spawn(node.clone().keep_up(shard, duty, start, period));
            }
        }
        node
    }

    /// Rings `bell` whenever the request should ask again.
    pub fn register(&self, request: &Request, bell: Arc<Notify>) {
        let (shard, parked) = (request.party.shard(), &mut *self.parked.lock());
        parked.arrivals += 1;
        parked.bells.insert(request.id.clone(), (shard, parked.arrivals, bell));
        parked.counts[shard.index()] += 1;
        parked.was_used[shard.index()] = true;
    }

    pub fn unregister(&self, request: &Request) {
        let parked = &mut *self.parked.lock();
        if let Some((shard, ..)) = parked.bells.remove(&request.id) {
            parked.counts[shard.index()] -= 1;
        }
    }

    async fn keep_up(self: Arc<Self>, shard: Shard, duty: Duty, start: Instant, period: Duration) {
        let mut ticks = tokio::time::interval_at(start, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut has_failed = false;
        loop {
            ticks.tick().await;
            if duty == Duty::Sweep || self.take_use(shard) {
                let mut outcome = Ok(true);
                while outcome == Ok(true) {
                    outcome = self.tend(shard, duty).await;
                }
                // The store reports an outage itself. But a lost reply may have been the one notice
                // that the shard's waiters were dropped, so they must ask again.
                if duty == Duty::Waiters && has_failed && outcome.is_ok() {
                    self.ring_all(|at| at == shard);
                }
                has_failed = outcome.is_err();
            }
        }
    }

    fn take_use(&self, shard: Shard) -> bool {
        let parked = &mut *self.parked.lock();
        std::mem::replace(&mut parked.was_used[shard.index()], parked.counts[shard.index()] > 0)
    }

    /// The lines that scripts send, from `parking.lua`, `tend.lua` and `holds.lua`:
    /// - `wake REQUEST`: its turn has come, or it has lost its place.
    /// - `lapsed TAG`: this instance counted as dead in that shard.
    /// - `marked` or `occupied`, then `REQUEST ID NAME`: what upkeep found parked here.
    /// - `released`, `expired` or `evicted`, then for how many milliseconds it was held.
    fn hear(self: &Arc<Self>, line: &str) {
        match line.split_once(' ').unwrap_or_default() {
            ("wake", request) => drop(self.ring(request)),
            ("lapsed", tag) => self.ring_all(|shard| shard.tag() == tag),
            (mark @ ("marked" | "occupied"), entry) => self.hear_of(entry, mark == "marked"),
            (end @ ("released" | "expired" | "evicted"), held_ms) => {
                metrics::lock_held(Duration::from_millis(held_ms.parse().unwrap_or(0)));
                metrics::locks_expired((end == "expired").into());
            }
            _ => {}
        }
    }

    /// A mark for a request that is gone means that its leaving was lost. This instance's
    /// heartbeat would keep that turn for ever.
    fn hear_of(self: &Arc<Self>, entry: &str, is_news: bool) {
        let mut parts = entry.splitn(3, ' ').map(str::to_owned);
        let (Some(request), Some(id), Some(name)) = (parts.next(), parts.next(), parts.next())
        else {
            return;
        };
        let is_parked = if is_news {
            self.ring(&request)
        } else {
            self.parked.lock().bells.contains_key(&request)
        };
        if !is_parked {
            let orphan = Request { party: Party { name, id }, id: request, memo: Memo::default() };
            let node = self.clone();
            self.lifecycle.clean_up(async move { node.leave(&orphan, "", 0, Undo::Place).await });
        }
    }

    fn ring(&self, request: &str) -> bool {
        self.parked.lock().bells.get(request).map(|(.., bell)| bell.notify_one()).is_some()
    }

    /// In order of arrival, so that those who lost their places rejoin much as they stood.
    fn ring_all(&self, is_meant: impl Fn(Shard) -> bool) {
        let parked = self.parked.lock();
        let mut meant: Vec<_> = parked.bells.values().filter(|(at, ..)| is_meant(*at)).collect();
        meant.sort_unstable_by_key(|(_, arrival, _)| arrival);
        meant.into_iter().for_each(|(.., bell)| bell.notify_one());
    }
}
