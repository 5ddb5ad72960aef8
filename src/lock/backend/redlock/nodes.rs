//! RedLock's nodes, and what counts as a hold on them.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;

use crate::http::Timestamp;
use crate::lock::backend::majority::majority;
use crate::lock::guard::Guard;
use crate::lock::request::{Acquire, Undo};
use crate::lock::scripts::{LockStore, Scripts};
use crate::lock::view::{Hold, Reentries};
use crate::store::Script;

static SCRIPTS: Scripts = Scripts {
    acquire: Script::new("redlock/acquire").change(),
    take_turn: Script::new("redlock/take_turn"),
    leave: Script::new("redlock/leave").urgent(),
    release: Script::new("redlock/release").change().urgent(),
    check_release: Script::new("redlock/release").urgent(),
    evict: Script::new("redlock/evict").change().urgent(),
};

/// What a node is told as it starts a lease.
#[derive(Clone, Default, Serialize)]
pub struct Chosen {
    pub fence: u64,
    /// The counts of the hold on the majority, which the node takes over first.
    pub counts: Option<Box<Reentries>>,
}

#[derive(Clone)]
pub struct RedLock {
    pub nodes: Arc<[Arc<LockStore>]>,
}

impl RedLock {
    pub fn new(nodes: impl Iterator<Item = LockStore>) -> Self {
        Self { nodes: nodes.map(|node| LockStore { scripts: &SCRIPTS, ..node }.into()).collect() }
    }

    /// The hold that a majority has under one fence. Its lease lasts as long as a majority has it,
    /// less an allowance for clocks that run at different rates.
    pub(super) fn agreed<'a>(&self, holds: impl Iterator<Item = &'a Hold> + Clone) -> Option<Hold> {
        let needed = majority(self.nodes.len());
        holds.clone().find_map(|candidate| {
            let same = |hold: &&Hold| (hold.fence, hold.mode) == (candidate.fence, candidate.mode);
            let mut alike: Vec<_> = holds.clone().filter(same).collect();
            alike.sort_by_key(|hold| Reverse(hold.ends_at));
            let mut hold = (*alike.get(needed - 1)?).clone();
            let latest = alike.iter().max_by_key(|hold| hold.generation())?;
            (hold.count, hold.counts) = (latest.count, latest.counts.clone());
            hold.ends_at -= Duration::from_millis(hold.ttl_ms / 100 + 2);
            let left_ms = hold.ends_at.checked_duration_since(Instant::now())?.as_millis() as u64;
            let earliest_end = alike[..needed].iter().map(|hold| hold.expires_at.0).min()?;
            hold.expires_at = Timestamp(earliest_end - hold.ttl_ms.saturating_sub(left_ms));
            hold.ttl_ms = left_ms;
            Some(hold)
        })
    }
}

/// Every try has a new request id, so that a late undo of one cannot undo the next.
pub fn new_guard(node: &Arc<LockStore>, acquire: &Acquire) -> Guard {
    let Acquire { target, options, idempotency, .. } = acquire.clone();
    Guard::new(node, Acquire::new(target, options, idempotency), Undo::Grant, Some(&Arc::default()))
}
