//! RedLock's nodes, and what counts as a hold on them.

use std::cmp::Reverse;
use std::sync::Arc;

use tokio::time::Instant;

use crate::http::Timestamp;
use crate::lock::backend::majority::majority;
use crate::lock::guard::Guard;
use crate::lock::request::{Acquire, Options, Undo};
use crate::lock::scripts::LockStore;
use crate::lock::token::Target;
use crate::lock::view::Hold;

#[derive(Clone)]
pub struct RedLock {
    pub nodes: Arc<[Arc<LockStore>]>,
}

impl RedLock {
    /// The hold that a majority has under one fence. Its lease lasts as long as a majority has it,
    /// less the time since `began` and an allowance for clocks that run at different rates.
    pub(super) fn agreed<'a>(
        &self,
        holds: impl Iterator<Item = &'a Hold> + Clone,
        began: Instant,
    ) -> Option<Hold> {
        let needed = majority(self.nodes.len());
        holds.clone().find_map(|candidate| {
            let same = |hold: &&Hold| (hold.fence, hold.mode) == (candidate.fence, candidate.mode);
            let mut alike: Vec<_> = holds.clone().filter(same).collect();
            alike.sort_by_key(|hold| Reverse(hold.ttl_ms));
            let mut hold = (*alike.get(needed - 1)?).clone();
            let lost_ms = began.elapsed().as_millis() as u64 + hold.ttl_ms / 100 + 2;
            let earliest_end = alike[..needed].iter().map(|hold| hold.expires_at.0).min()?;
            hold.ttl_ms = hold.ttl_ms.checked_sub(lost_ms).filter(|&left| left > 0)?;
            hold.expires_at = Timestamp(earliest_end - lost_ms);
            Some(hold)
        })
    }
}

/// Every try has a new request id, so that a late undo of one cannot undo the next.
pub fn new_guard(node: &Arc<LockStore>, target: &Target, options: &Arc<Options>) -> Guard {
    let acquire = Acquire::new(target.clone(), options.clone(), None);
    Guard::new(node, acquire, Undo::Grant, Some(&Arc::default()))
}
