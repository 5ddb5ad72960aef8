//! Acquires under RedLock, in two rounds.
//!
//! First it takes a turn on every node that is free, and each offers a fence. With a majority, it
//! starts the leases under the highest offer, which raises each node's counter. Any later majority
//! includes one of those nodes, so fences rise. Turns on a minority are undone, and nobody sees them.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::nodes::{RedLock, new_guard};
use crate::lock::backend::majority::{Poll, UNSETTLED_GRACE};
use crate::lock::error::{LockError, Refusal};
use crate::lock::guard::{Grants, Guard, undo_all};
use crate::lock::request::{Acquire, Attempt, Goal, Options};
use crate::lock::scripts::Progress;
use crate::lock::view::{LockView, Mode};
use crate::lock::wait::Wait;
use crate::store::Success;

/// The pause is random, so that requests which split the nodes between them do not do so again.
const RETRY_PAUSE_MS: std::ops::Range<u64> = 2..40;
/// Pauses grow to this many times that, so that a crowd behind a long hold does not swamp the nodes.
const MOST_BACK_OFF: u32 = 12;
/// Further tries, even without `wait`, while others only contend.
const CONTENTION_TRIES: u32 = 8;

/// One attempt at one lock, on each node.
type Round = Poll<(Guard, Progress)>;

impl RedLock {
    pub async fn acquire(&self, acquires: Vec<Acquire>, wait: &Wait) -> Result<Grants, LockError> {
        let options = &acquires[0].options;
        check_supported(options)?;
        let (mut spare_tries, mut refusals) = (CONTENTION_TRIES, 0);
        loop {
            match self.try_all(&acquires).await {
                Err(LockError::Store(error)) => wait.retry_after(error).await?,
                Err(LockError::Refused { name, refusal: Refusal::Busy(mut view) }) => {
                    let pause = Duration::from_millis(rand::random_range(RETRY_PAUSE_MS));
                    if wait.has_time() {
                        refusals += 1;
                        wait.sleep(pause * (refusals / 4).clamp(1, MOST_BACK_OFF)).await?;
                    } else if is_only_contended(&view, options) && spare_tries > 0 {
                        spare_tries -= 1;
                        tokio::time::sleep(pause).await;
                    } else {
                        (view.waiter_count, view.waiters) = (0, Vec::new());
                        return Err(wait.refused(&name, Refusal::Busy(view)));
                    }
                }
                outcome => return outcome,
            }
        }
    }

    async fn try_all(&self, acquires: &[Acquire]) -> Result<Grants, LockError> {
        let take_turns = |acquire: &Acquire| {
            let guards =
                self.nodes.iter().map(|it| new_guard(it, &acquire.target, &acquire.options));
            self.round(guards.collect(), Attempt { goal: Goal::Turn, ..Attempt::default() })
        };
        let mut rounds = join_all(acquires.iter().map(take_turns)).await;
        if let Some(failed) = rounds.iter().position(|round| !round.has_majority(is_success)) {
            return Err(give_up(rounds, failed, &acquires[failed], false).await);
        }
        if let Some(doubtful) = rounds.iter().position(may_be_a_repeat) {
            undo(&mut rounds).await;
            return Err(rounds[doubtful].outage(false).into());
        }

        let start_leases = |turns: Round| {
            let attempt = Attempt { fence: Some(choose_fence(&turns)), ..Attempt::default() };
            let ready = turns.answers.into_iter().filter(is_success).map(|(guard, _)| guard);
            self.round(ready.collect(), attempt)
        };
        rounds = join_all(rounds.into_iter().map(start_leases)).await;
        let mut holds = Vec::new();
        for (index, round) in rounds.iter().enumerate() {
            let granted = round.answers.iter().filter_map(|(_, progress)| match progress {
                Progress::Granted(hold) => Some(&hold.value),
                _ => None,
            });
            match self.agreed(granted) {
                Some(hold) => holds.push(Success { value: hold, replayed: false }),
                None => return Err(give_up(rounds, index, &acquires[index], true).await),
            }
        }
        let answers = rounds.into_iter().flat_map(|round| round.answers);
        Ok((holds, answers.map(|(guard, _)| guard).collect()))
    }

    /// The guard of a node that fails or answers too late is dropped, and so undoes its attempt.
    async fn round(&self, guards: Vec<Guard>, attempt: Attempt) -> Round {
        let calls = guards.into_iter().map(|mut guard| async move {
            guard.attempt(attempt).await.map(|progress| (guard, progress))
        });
        let is_settled = |poll: &Round| {
            poll.has_majority(is_success) && !may_be_a_repeat(poll)
                || !poll.may_have_majority(is_success)
        };
        Poll::take(self.nodes.len(), calls, is_settled, Some(UNSETTLED_GRACE)).await
    }
}

fn check_supported(options: &Options) -> Result<(), LockError> {
    let fields = [
        ("keep_place", options.keep_place_ms > 0),
        ("reenter", options.reenter),
        ("slots", options.slots > 0),
    ];
    let used = fields.into_iter().find(|&(_, is_used)| is_used);
    used.map_or(Ok(()), |(field, _)| Err(LockError::Unsupported(field)))
}

/// Whether no holder is in the way. A reader is refused beside readers only if its fence is taken.
fn is_only_contended(view: &LockView, options: &Options) -> bool {
    view.holders.is_empty() || (options.mode, view.mode) == (Mode::Shared, Some(Mode::Shared))
}

fn is_success((_, progress): &(Guard, Progress)) -> bool {
    matches!(progress, Progress::Ready { .. } | Progress::Granted(_))
}

/// The fence under which a node says that the token holds already.
fn held_fence((_, progress): &(Guard, Progress)) -> Option<u64> {
    match progress {
        Progress::Ready { hold, .. } => hold.as_ref().map(|hold| hold.fence),
        _ => None,
    }
}

/// A repeated acquire keeps its fence only if a majority shows that the hold never ended.
fn kept_fence(turns: &Round) -> Option<u64> {
    let is_kept = |fence: &u64| turns.has_majority(|answer| held_fence(answer) == Some(*fence));
    turns.answers.iter().filter_map(held_fence).find(is_kept)
}

/// Whether only the silent nodes could tell a hold from a leftover. Neither fence is safe then: a
/// new one would replace that of a hold in use, and the old one might be below a later grant's.
fn may_be_a_repeat(turns: &Round) -> bool {
    let may_stand = |fence| turns.may_have_majority(|answer| held_fence(answer) == Some(fence));
    kept_fence(turns).is_none() && turns.answers.iter().filter_map(held_fence).any(may_stand)
}

fn choose_fence(turns: &Round) -> u64 {
    let offers = turns.answers.iter().filter_map(|(_, progress)| match progress {
        Progress::Ready { next_fence, .. } => Some(*next_fence),
        _ => None,
    });
    kept_fence(turns).or(offers.max()).expect("a majority is ready")
}

/// A guard whose node does not answer now goes on trying once it is dropped.
async fn undo(rounds: &mut [Round]) {
    let is_multi = rounds.len() > 1;
    let answers = rounds.iter_mut().flat_map(|round| &mut round.answers);
    let guards: Vec<_> = answers.map(|(guard, _)| guard).collect();
    let _ = timeout(UNSETTLED_GRACE, undo_all(guards, is_multi)).await;
}

/// Undoes everything, and says why the round at `failed` fell short.
async fn give_up(
    mut rounds: Vec<Round>,
    failed: usize,
    acquire: &Acquire,
    has_started_leases: bool,
) -> LockError {
    undo(&mut rounds).await;
    let round = rounds.swap_remove(failed);
    let (outage, has_majority) = (round.outage(has_started_leases), round.has_majority(|_| true));
    let refusals = round.answers.into_iter().filter_map(|(_, progress)| match progress {
        Progress::Refused(refusal) => Some(refusal),
        _ => None,
    });
    let weight = |refusal: &Refusal| match refusal {
        Refusal::Busy(view) => view.holder_count,
        _ => u64::MAX,
    };
    match refusals.max_by_key(weight) {
        Some(refusal) if has_majority => refusal.of(&acquire.target.name),
        _ => outage.into(),
    }
}
