//! This instance's requests that may wait on one store, and the way to wake each.

use std::collections::HashMap;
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
    arrivals: u64,
    counts: [u32; SHARDS],
    /// Whether a shard has had a waiter since its last upkeep, however briefly.
    was_used: [bool; SHARDS],
}

struct Waiter {
    shard: Shard,
    arrival: u64,
    wake: Arc<Notify>,
}

impl Waiters {
    /// From now on, `wake` is notified whenever the request should ask again.
    pub fn add(&self, acquire: &Acquire, wake: Arc<Notify>) {
        let (shard, state) = (acquire.target.shard(), &mut *self.0.lock());
        state.arrivals += 1;
        let waiter = Waiter { shard, arrival: state.arrivals, wake };
        state.by_request.insert(acquire.request.clone(), waiter);
        state.counts[shard.index()] += 1;
        state.was_used[shard.index()] = true;
    }

    pub fn remove(&self, request: &str) {
        let state = &mut *self.0.lock();
        if let Some(waiter) = state.by_request.remove(request) {
            state.counts[waiter.shard.index()] -= 1;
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

    /// Wakes them in order of arrival, so that those who lost their places rejoin as they stood.
    pub fn wake_shards(&self, is_meant: impl Fn(Shard) -> bool) {
        let state = self.0.lock();
        let mut meant: Vec<_> = state.by_request.values().filter(|it| is_meant(it.shard)).collect();
        meant.sort_unstable_by_key(|waiter| waiter.arrival);
        meant.into_iter().for_each(|waiter| waiter.wake.notify_one());
    }

    /// Whether the shard has had a waiter since this was last asked.
    pub fn take_use(&self, shard: Shard) -> bool {
        let state = &mut *self.0.lock();
        std::mem::replace(&mut state.was_used[shard.index()], state.counts[shard.index()] > 0)
    }
}
