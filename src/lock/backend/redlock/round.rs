//! One attempt at one lock on each node, and what the answers add up to.

use super::nodes::{Chosen, RedLock};
use crate::lock::backend::majority::{Poll, UNSETTLED_GRACE};
use crate::lock::guard::Guard;
use crate::lock::request::{Attempt, Goal};
use crate::lock::scripts::Progress;

pub type Round = Poll<(Guard, Progress)>;

impl RedLock {
    /// The guard of a node that fails or answers too late is dropped, and so undoes its attempt.
    pub(super) async fn round(
        &self,
        guards: Vec<Guard>,
        goal: Goal,
        chosen: Option<Chosen>,
    ) -> Round {
        let calls =
            guards.into_iter().map(|mut guard| {
                let (attempt, chosen) = (Attempt { goal, ..Attempt::default() }, chosen.clone());
                async move {
                    guard.attempt_with(attempt, chosen).await.map(|progress| (guard, progress))
                }
            });
        let is_settled = |poll: &Round| {
            poll.has_majority(is_success) && !may_be_a_repeat(poll)
                || !poll.may_have_majority(is_success)
        };
        Poll::take(self.nodes.len(), calls, is_settled, Some(UNSETTLED_GRACE)).await
    }
}

pub fn is_success((_, progress): &(Guard, Progress)) -> bool {
    matches!(progress, Progress::Ready { .. } | Progress::Granted(_))
}

/// The fence under which a node says that the token holds already.
pub fn held_fence((_, progress): &(Guard, Progress)) -> Option<u64> {
    match progress {
        Progress::Ready { hold, .. } => hold.as_ref().map(|hold| hold.fence),
        _ => None,
    }
}

/// A repeated acquire keeps its fence only if a majority shows that the hold never ended.
pub fn kept_fence(turns: &Round) -> Option<u64> {
    let is_kept = |fence: &u64| turns.has_majority(|answer| held_fence(answer) == Some(*fence));
    turns.answers.iter().filter_map(held_fence).find(is_kept)
}

/// Whether only the silent nodes could tell a hold from a leftover. Neither fence is safe then: a
/// new one would replace that of a hold in use, and the old one might be below a later grant's.
pub fn may_be_a_repeat(turns: &Round) -> bool {
    let may_stand = |fence| turns.may_have_majority(|answer| held_fence(answer) == Some(fence));
    kept_fence(turns).is_none() && turns.answers.iter().filter_map(held_fence).any(may_stand)
}

pub fn choose_fence(turns: &Round) -> u64 {
    let offers = turns.answers.iter().filter_map(|(_, progress)| match progress {
        Progress::Ready { next_fence, .. } => Some(*next_fence),
        _ => None,
    });
    kept_fence(turns).or(offers.max()).expect("a majority is ready")
}

/// Whether a node says that the token's hold has been re-entered.
pub fn is_counted((_, progress): &(Guard, Progress)) -> bool {
    matches!(progress, Progress::Ready { hold: Some(hold), .. } if hold.counts.is_some())
}
