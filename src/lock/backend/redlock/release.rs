//! Releases and evicts under RedLock.

use super::nodes::RedLock;
use crate::lock::backend::majority::{Poll, UNSETTLED_GRACE};
use crate::lock::error::Refusal;
use crate::lock::request::{Eviction, Release};
use crate::lock::scripts::Answer;
use crate::lock::token::Target;
use crate::store::{StoreError, Success};

impl RedLock {
    /// A number above the fence of every hold so far.
    ///
    /// A release or an eviction is answered once a majority has run it, and may reach a slow node
    /// only after the next grant. So it ends no hold above this, and raises the nodes' counters to it.
    pub async fn fence_limit(&self, target: &Target) -> Result<u64, StoreError> {
        let shard = target.shard();
        let poll =
            Poll::of_any_majority(&self.nodes, |node| async move { node.next_fence(shard).await });
        Ok(poll.await.answered(false)?.answers.into_iter().max().expect("a majority"))
    }

    pub async fn release(&self, release: &Release) -> Answer<Success<u64>> {
        let calls = self.nodes.iter().cloned().map(|node| {
            let release = release.clone();
            async move { node.release(&release).await }
        });
        let had_it = |answer: &Result<_, _>| !matches!(answer, Err(Refusal::NotHeld));
        let is_settled =
            |poll: &Poll<_>| poll.has_majority(had_it) || !poll.may_have_majority(had_it);
        let poll = Poll::take(self.nodes.len(), calls, is_settled, Some(UNSETTLED_GRACE)).await;
        let poll = poll.answered(!release.is_dry_run)?;
        // A majority is now without it, so the hold is over whatever the others have.
        let was_held = poll.may_have_majority(had_it);
        let answer = poll.answers.into_iter().find(had_it).filter(|_| was_held);
        Ok(answer.unwrap_or(Err(Refusal::NotHeld)))
    }

    pub async fn evict(&self, eviction: Eviction) -> Answer<Success<u64>> {
        let poll = Poll::of_any_majority(&self.nodes, |node| {
            let eviction = eviction.clone();
            async move { node.evict(eviction).await }
        });
        let answers: Result<Vec<_>, _> = poll.await.answered(true)?.answers.into_iter().collect();
        Ok(answers
            .map(|all| all.into_iter().max_by_key(|answer| answer.value).expect("a majority")))
    }
}
