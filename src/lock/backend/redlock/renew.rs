//! Renews under RedLock, and copies the hold to the nodes that lack it. A hold that is renewed
//! therefore outlives nodes that are restarted one after another.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::nodes::{Chosen, RedLock, new_guard};
use crate::lock::backend::majority::{Poll, UNSETTLED_GRACE};
use crate::lock::error::Refusal;
use crate::lock::guard::Guard;
use crate::lock::request::{Acquire, Attempt, Goal, Options, Renewal};
use crate::lock::scripts::{Answer, LockStore, Progress, may_be_applied};
use crate::lock::view::Hold;
use crate::store::arguments;

type Renewals = Poll<(Arc<LockStore>, Option<Hold>)>;

impl RedLock {
    pub async fn renew(&self, renewal: &Renewal) -> Answer<Hold> {
        let Ok((hold, lacking)) = self.renew_on_nodes(renewal).await? else {
            return Ok(Err(Refusal::NotHeld));
        };
        if !renewal.is_check() && !lacking.is_empty() {
            self.copy_hold(&hold, renewal.check(), lacking).await;
        }
        Ok(Ok(hold))
    }

    /// Gives the hold, and the nodes that say that they lack it.
    async fn renew_on_nodes(&self, renewal: &Renewal) -> Answer<(Hold, Vec<Arc<LockStore>>)> {
        let held = |poll: &Renewals| {
            self.agreed(poll.answers.iter().filter_map(|(_, hold)| hold.as_ref()))
        };
        let calls = self.nodes.iter().cloned().map(|node| {
            let renewal = renewal.clone();
            async move { node.renew(&renewal).await.map(|hold| (node, hold.ok())) }
        });
        let is_settled = |poll: &Renewals| held(poll).is_some() || is_lost(poll);
        let poll = Poll::take(self.nodes.len(), calls, is_settled, None).await;
        match held(&poll) {
            Some(hold) => {
                let lacking = poll.answers.into_iter().filter(|(_, hold)| hold.is_none());
                Ok(Ok((hold, lacking.map(|(node, _)| node).collect())))
            }
            None if is_lost(&poll) || poll.answers.len() == self.nodes.len() => {
                Ok(Err(Refusal::NotHeld))
            }
            // A renewal on a minority extends nothing.
            None => Err(poll.outage(!renewal.is_check() && poll.errors.iter().any(may_be_applied))),
        }
    }

    async fn copy_hold(&self, hold: &Hold, check: Renewal, lacking: Vec<Arc<LockStore>>) {
        let Hold { mode, ttl_ms, fence, owner, .. } = hold.clone();
        // A copy is no new holder, so a freeze must not stop it.
        let options = Options { mode, ttl_ms, owner, override_freeze: true, ..Options::default() };
        let acquire = Acquire::new(check.target.clone(), options.into(), None);
        let copy = |node| {
            let mut guard = new_guard(node, &acquire);
            let (redlock, check) = (self.clone(), check.clone());
            tokio::spawn(async move {
                // The hold is checked once the turn keeps others out. A copy of one that had ended
                // could join a leftover, and bring its fence back after a later grant's.
                let turn = Attempt { goal: Goal::Turn, ..Attempt::default() };
                if let Ok(Progress::Ready { .. }) = guard.attempt(turn).await
                    && let Ok(Ok((hold, _))) = redlock.renew_on_nodes(&check).await
                    && hold.fence == fence
                {
                    let chosen = Chosen { fence, counts: hold.counts };
                    let _ = guard
                        .attempt_with(Attempt::default(), arguments! { is_copy: true, ..chosen })
                        .await;
                }
                guard
            })
        };
        // A copy made after the answer could follow the release, so a late one is undone.
        let copies = timeout(UNSETTLED_GRACE, join_all(lacking.iter().map(copy))).await;
        copies.into_iter().flatten().flatten().for_each(Guard::disarm);
    }
}

/// Whether no majority has the hold, whatever the silent nodes have.
fn is_lost(poll: &Renewals) -> bool {
    let fence = |(_, hold): &(_, Option<Hold>)| hold.as_ref().map(|hold| hold.fence);
    let may_stand = |its: u64| poll.may_have_majority(|answer| fence(answer) == Some(its));
    !poll.may_have_majority(|_| false) && !poll.answers.iter().filter_map(fence).any(may_stand)
}
