//! Releases and evicts under RedLock.

use serde::Deserialize;

use super::counting::Counting;
use super::nodes::RedLock;
use crate::lock::backend::majority::{Poll, UNSETTLED_GRACE};
use crate::lock::error::Refusal;
use crate::lock::request::{Eviction, Release};
use crate::lock::scripts::Answer;
use crate::lock::token::Target;
use crate::store::{Script, StoreError, Success, arguments, read_before_change};

static NEXT_FENCE: Script = Script::new("redlock/next_fence").urgent();

#[derive(Deserialize)]
struct Reading {
    next_fence: u64,
    is_counted: bool,
}

/// What every node is told with a release. Keep it until the release is done.
#[derive(Default)]
pub struct Prepared {
    up_to_fence: u64,
    counting: Option<Box<Counting>>,
}

impl RedLock {
    /// Reads a number above the fence of every hold so far, and whether the hold was re-entered.
    ///
    /// A release or an eviction is answered once a majority has run it, and may reach a slow node
    /// only after the next grant. So it ends no hold above that number, and raises the counters to it.
    async fn read(&self, target: &Target) -> Result<Reading, StoreError> {
        let poll = Poll::of_any_majority(&self.nodes, |node| {
            let call = NEXT_FENCE.call(target.shard(), target);
            async move { node.store.run(call).await?.value::<Reading>() }
        });
        let readings = poll.await.answered(false)?.answers;
        let next_fence = readings.iter().map(|it| it.next_fence).max().expect("a majority");
        Ok(Reading { next_fence, is_counted: readings.iter().any(|it| it.is_counted) })
    }

    pub async fn prepare_release(&self, release: &Release) -> Result<Prepared, StoreError> {
        let Reading { next_fence, is_counted } = self.read(&release.target).await?;
        let mut prepared = Prepared { up_to_fence: next_fence, counting: None };
        if is_counted {
            prepared.counting =
                Some(self.start_counting(&release.target, &release.idempotency).await?.into());
        }
        Ok(prepared)
    }

    pub async fn release(&self, release: &Release, prepared: &Prepared) -> Answer<Success<u64>> {
        let counted = prepared.counting.as_ref().and_then(|it| Some((it, it.counted_fence()?)));
        let calls = self.nodes.iter().cloned().map(|node| {
            let more = arguments! {
                up_to_fence: prepared.up_to_fence,
                counts: counted.and_then(|(counting, fence)| counting.counts(fence)),
                is_repeat: counted.is_some_and(|(counting, fence)| counting.is_repeat(fence)),
            };
            let release = release.clone();
            async move { node.release_with(&release, more).await }
        });
        let is_settled = |poll: &Poll<_>| match poll.may_have_majority(still_holds) {
            true => poll.has_majority(still_holds),
            false => poll.has_majority(had_it) || !poll.may_have_majority(had_it),
        };
        let poll = Poll::take(self.nodes.len(), calls, is_settled, Some(UNSETTLED_GRACE)).await;
        let poll = poll.answered(!release.is_dry_run)?;
        // A lower count that only a minority has could be missed by the next change.
        let is_kept = poll.has_majority(still_holds);
        if !is_kept && poll.may_have_majority(still_holds) {
            return Err(poll.outage(!release.is_dry_run));
        }
        // Otherwise a majority is now without the hold, so it is over whatever the others have.
        let was_held = poll.may_have_majority(had_it);
        let mut answers = poll.answers.into_iter().filter(|answer| was_held && had_it(answer));
        Ok(answers.find(|answer| still_holds(answer) == is_kept).unwrap_or(Err(Refusal::NotHeld)))
    }

    pub async fn evict(&self, mut eviction: Eviction) -> Answer<Success<u64>> {
        eviction.up_to_fence =
            Some(read_before_change(self.read(&eviction.target)).await??.next_fence);
        let poll = Poll::of_any_majority(&self.nodes, |node| {
            let eviction = eviction.clone();
            async move { node.evict(eviction).await }
        });
        let answers: Result<Vec<_>, _> = poll.await.answered(true)?.answers.into_iter().collect();
        Ok(answers
            .map(|all| all.into_iter().max_by_key(|answer| answer.value).expect("a majority")))
    }
}

fn had_it(answer: &Result<Success<u64>, Refusal>) -> bool {
    !matches!(answer, Err(Refusal::NotHeld))
}

fn still_holds(answer: &Result<Success<u64>, Refusal>) -> bool {
    answer.as_ref().is_ok_and(|left| left.value > 0)
}
