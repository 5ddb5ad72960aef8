//! Acquires under RedLock, in two rounds.
//!
//! First it takes a turn on every node that is free, and each offers a fence. With a majority, it
//! starts the leases under the highest offer, which raises each node's counter. Any later majority
//! includes one of those nodes, so fences rise. Turns on a minority are undone, and nobody sees them.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use tokio::time::timeout;

use super::counting::Counting;
use super::nodes::{Chosen, RedLock, new_guard};
use super::round::{
    Round, choose_fence, held_fence, is_counted, is_success, kept_fence, may_be_a_repeat,
};
use crate::lock::backend::majority::UNSETTLED_GRACE;
use crate::lock::error::{LockError, Refusal};
use crate::lock::guard::{Grants, Guard, undo_all};
use crate::lock::request::{Acquire, Goal, Options};
use crate::lock::scripts::{Progress, may_be_applied};
use crate::lock::view::Mode;
use crate::lock::wait::Wait;
use crate::store::Success;

/// The pause is random, so that requests which split the nodes between them do not do so again.
const RETRY_PAUSE_MS: std::ops::Range<u64> = 2..40;
/// Pauses grow to this many times that, so that a crowd behind a long hold does not swamp the nodes.
const MOST_BACK_OFF: u32 = 12;
/// Further tries, even without `wait`, while others only contend.
const CONTENTION_TRIES: u32 = 8;

impl RedLock {
    pub async fn acquire(&self, acquires: Vec<Acquire>, wait: &Wait) -> Result<Grants, LockError> {
        let options = &acquires[0].options;
        check_supported(options)?;
        let (mut spare_tries, mut refusals) = (CONTENTION_TRIES, 0);
        loop {
            match self.try_all(&acquires).await {
                // A re-entry that was sent again could count twice.
                Err(LockError::Store(error)) if options.reenter && may_be_applied(&error) => {
                    return Err(error.into());
                }
                Err(LockError::Store(error)) => wait.retry_after(error).await?,
                Err(LockError::Refused { name, mut refusal }) if refusal.is_temporary() => {
                    let pause = Duration::from_millis(rand::random_range(RETRY_PAUSE_MS));
                    if wait.has_time() {
                        refusals += 1;
                        wait.sleep(pause * (refusals / 4).clamp(1, MOST_BACK_OFF)).await?;
                    } else if is_only_contended(&refusal, options) && spare_tries > 0 {
                        spare_tries -= 1;
                        tokio::time::sleep(pause).await;
                    } else {
                        if let Refusal::Busy(view) = &mut refusal {
                            (view.waiter_count, view.waiters) = (0, Vec::new());
                        }
                        return Err(wait.refused(&name, refusal));
                    }
                }
                outcome => return outcome,
            }
        }
    }

    async fn try_all(&self, acquires: &[Acquire]) -> Result<Grants, LockError> {
        let reentries = acquires.iter().filter(|acquire| acquire.options.reenter);
        let countings: Vec<_> =
            reentries.map(|it| self.start_counting(&it.target, &it.idempotency)).collect();
        let countings = try_join_all(countings).await?;
        let take_turns = |acquire: &Acquire| {
            let guards = self.nodes.iter().map(|it| new_guard(it, acquire));
            self.round(guards.collect(), Goal::Turn, None)
        };
        let mut rounds = join_all(acquires.iter().map(take_turns)).await;
        // This comes first, so that another node's leftover cannot tell a holder that the lock is busy.
        if let Some(doubtful) = rounds.iter().position(may_be_a_repeat) {
            return Err(leave_in_doubt(rounds, doubtful, false).await);
        }
        if let Some(failed) = rounds.iter().position(|round| !round.has_majority(is_success)) {
            return Err(give_up(rounds, failed, &acquires[failed], false).await);
        }
        let were_held: Vec<_> = rounds.iter().map(|turns| kept_fence(turns).is_some()).collect();

        let start_leases = |(index, turns)| {
            let (guards, goal, chosen) = second_attempt(turns, countings.get(index));
            self.round(guards, goal, Some(chosen))
        };
        rounds = join_all(rounds.into_iter().enumerate().map(start_leases)).await;
        let mut holds = Vec::new();
        for (index, round) in rounds.iter().enumerate() {
            let granted = round.answers.iter().filter_map(|(_, progress)| match progress {
                Progress::Granted(hold) => Some(&hold.value),
                _ => None,
            });
            match self.agreed(granted) {
                Some(hold) => {
                    let replayed = countings.get(index).is_some_and(|it| it.is_repeat(hold.fence));
                    holds.push(Success { value: hold, replayed });
                }
                None if were_held[index] && round.may_have_majority(is_success) => {
                    return Err(leave_in_doubt(rounds, index, true).await);
                }
                None => return Err(give_up(rounds, index, &acquires[index], true).await),
            }
        }
        let answers = rounds.into_iter().flat_map(|round| round.answers);
        Ok((holds, answers.map(|(guard, _)| guard).collect()))
    }
}

/// Says which nodes start the lease, and how. A request that re-enters has a `counting`.
fn second_attempt(turns: Round, counting: Option<&Counting>) -> (Vec<Guard>, Goal, Chosen) {
    let (fence, is_held) = (choose_fence(&turns), kept_fence(&turns).is_some());
    let reentry = counting.filter(|_| is_held);
    let goal =
        if reentry.is_some_and(|it| !it.is_repeat(fence)) { Goal::Reenter } else { Goal::Hold };
    let chosen = Chosen { fence, counts: reentry.and_then(|it| it.counts(fence)) };
    // A node that lacks a counted hold would start it at 1. The next renewal copies it there whole.
    let is_counted = is_held && (counting.is_some() || turns.answers.iter().any(is_counted));
    let takes_part =
        |answer: &_| is_success(answer) && (!is_counted || held_fence(answer) == Some(fence));
    (turns.answers.into_iter().filter(takes_part).map(|(guard, _)| guard).collect(), goal, chosen)
}

fn check_supported(options: &Options) -> Result<(), LockError> {
    let fields = [
        ("`keep_place`", options.keep_place_ms > 0),
        ("`slots`", options.slots > 0),
        ("`priority`", options.has_own_priority),
        ("`sequence`", options.sequence.is_some()),
        ("a pool", options.permits.is_some() || options.member.is_some() || options.whole_pool),
    ];
    let used = fields.into_iter().find(|&(_, is_used)| is_used);
    used.map_or(Ok(()), |(field, _)| Err(LockError::Unsupported(field)))
}

/// Whether no holder is in the way. A reader is refused beside readers only if its fence is taken.
fn is_only_contended(refusal: &Refusal, options: &Options) -> bool {
    let Refusal::Busy(view) = refusal else { return false };
    view.holders.is_empty() || (options.mode, view.mode) == (Mode::Shared, Some(Mode::Shared))
}

/// A guard whose node does not answer now goes on trying once it is dropped.
async fn undo(rounds: &mut [Round]) {
    let is_multi = rounds.len() > 1;
    let answers = rounds.iter_mut().flat_map(|round| &mut round.answers);
    let guards: Vec<_> = answers.map(|(guard, _)| guard).collect();
    let _ = timeout(UNSETTLED_GRACE, undo_all(guards, is_multi)).await;
}

/// Undoes everything, because only silent nodes could settle the round at `doubtful`.
async fn leave_in_doubt(mut rounds: Vec<Round>, doubtful: usize, is_change: bool) -> LockError {
    undo(&mut rounds).await;
    rounds[doubtful].outage(is_change).into()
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
    // A minority may only have missed the release of the token's last shared hold.
    let is_reader =
        round.has_majority(|(_, it)| matches!(it, Progress::Refused(Refusal::UpgradeRefused)));
    let refusals = round.answers.into_iter().filter_map(|(_, progress)| match progress {
        Progress::Refused(Refusal::UpgradeRefused) if !is_reader => None,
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
