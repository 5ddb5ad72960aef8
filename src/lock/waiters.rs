//! This instance's requests that may wait on one store, and the way to wake each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::request::Acquire;
use crate::store::{SHARDS, Shard};

#[derive(Default)]
pub struct Waiters(Mutex<State>);

#[derive(Default)]
struct State {
    by_request: HashMap<String, Waiter>,
    /// Each lock's waiters, in the order in which they will probably be served.
    by_lock: HashMap<String, BTreeMap<Rank, Arc<Notify>>>,
    arrivals: u64,
    counts: [u32; SHARDS],
    /// Whether a shard has had a waiter since its last upkeep, however briefly.
    was_used: [bool; SHARDS],
}

/// A waiter's priority, and the number of its arrival.
type Rank = (Reverse<i64>, u64);

struct Waiter {
    shard: Shard,
    rank: Rank,
    wake: Arc<Notify>,
}

impl Waiters {
    /// From now on, `wake` is notified whenever the request should ask again.
    pub fn add(&self, acquire: &Acquire, wake: Arc<Notify>) {
        let (shard, state) = (acquire.target.shard(), &mut *self.0.lock());
        state.arrivals += 1;
        let rank = (Reverse(acquire.options.priority), state.arrivals);
        state.by_lock.entry(acquire.target.name.clone()).or_default().insert(rank, wake.clone());
        let waiter = Waiter { shard, rank, wake };
        state.by_request.insert(acquire.request.clone(), waiter);
        state.counts[shard.index()] += 1;
        state.was_used[shard.index()] = true;
    }

    pub fn remove(&self, Acquire { request, target, .. }: &Acquire) {
        let state = &mut *self.0.lock();
        let Some(waiter) = state.by_request.remove(request) else { return };
        state.counts[waiter.shard.index()] -= 1;
        let of_lock = state.by_lock.get_mut(&target.name).expect("it was added to both");
        of_lock.remove(&waiter.rank);
        if of_lock.is_empty() {
            state.by_lock.remove(&target.name);
        }
    }

    pub fn contains(&self, request: &str) -> bool {
        self.0.lock().by_request.contains_key(request)
    }

    pub fn wake(&self, request: &str) {
        if let Some(waiter) = self.0.lock().by_request.get(request) {
            waiter.wake.notify_one();
        }
    }

    /// Wakes the waiter that is probably next, as a release is sent. Its acquire then follows that release
    /// in the same batch, which saves a round trip. A wrong guess costs one call that changes nothing.
    pub fn wake_first(&self, name: &str) {
        if let Some((_, wake)) = self.0.lock().by_lock.get(name).and_then(BTreeMap::first_key_value)
        {
            wake.notify_one();
        }
    }

    /// Wakes them by priority and then arrival, so that those who lost their places rejoin as they stood.
    pub fn wake_shards(&self, is_meant: impl Fn(Shard) -> bool) {
        let state = self.0.lock();
        let mut meant: Vec<_> = state.by_request.values().filter(|it| is_meant(it.shard)).collect();
        meant.sort_unstable_by_key(|waiter| waiter.rank);
        meant.into_iter().for_each(|waiter| waiter.wake.notify_one());
    }

    /// Whether the shard has had a waiter since this was last asked.
    pub fn take_use(&self, shard: Shard) -> bool {
        let state = &mut *self.0.lock();
        std::mem::replace(&mut state.was_used[shard.index()], state.counts[shard.index()] > 0)
    }
}
