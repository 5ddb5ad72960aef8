//! Acquires several locks on one store, all or none.
//!
//! The request gathers a turn at each lock in sorted order, and then starts all the leases together.
//! A turn starts no lease and makes no event. Like any waiter, it is dropped if its instance dies.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use crate::lock::error::LockError;
use crate::lock::guard::{Grants, Guard, undo_all};
use crate::lock::request::{Acquire, Attempt, Goal, Undo};
use crate::lock::scripts::{LockStore, Progress, not_applied, partly_applied};
use crate::lock::token::Target;
use crate::lock::view::Hold;
use crate::lock::wait::Wait;
use crate::store::{StoreError, Success};

/// A new freeze wakes nobody, so a request that keeps others out of some locks looks for one this often.
const LOOK_FOR_FREEZE_EVERY: Duration = Duration::from_secs(1);

pub async fn acquire(
    store: &Arc<LockStore>,
    acquires: Vec<Acquire>,
    wait: &Wait,
) -> Result<Grants, LockError> {
    check_all(store, &acquires, wait).await?;
    let guard = |acquire| Guard::new(store, acquire, Undo::Reentry, Some(&wait.wake));
    let mut guards: Vec<_> = acquires.into_iter().map(guard).collect();
    loop {
        let goals = gather_turns(store, &mut guards, wait).await?;
        if let Some(holds) = start_leases(&mut guards, goals, wait).await? {
            return Ok((holds, guards));
        }
    }
}

/// A request that a later lock will refuse must not first outdate the waiters of an earlier one.
async fn check_all(store: &LockStore, acquires: &[Acquire], wait: &Wait) -> Result<(), LockError> {
    if acquires[0].options.sequence.is_none() {
        return Ok(());
    }
    let check = |it| store.acquire(it, Attempt { goal: Goal::Check, ..Attempt::default() });
    let answers = loop {
        match try_join_all(acquires.iter().map(check).collect::<Vec<_>>()).await {
            Ok(answers) => break answers,
            Err(error) => wait.retry_after(not_applied(error)).await?,
        }
    };
    acquires.iter().zip(answers).try_for_each(|(acquire, answer)| match answer {
        Progress::Refused(refusal) => Err(refusal.of(&acquire.target.name)),
        _ => Ok(()),
    })
}

/// Waits until it has the turn at every lock, and gives the goal that is left for each.
async fn gather_turns(
    store: &LockStore,
    guards: &mut [Guard],
    wait: &Wait,
) -> Result<Vec<Goal>, LockError> {
    let mut goals = Vec::new();
    while let (earlier, [guard, later @ ..]) = guards.split_at_mut(goals.len()) {
        let attempt = Attempt { goal: Goal::Turn, may_wait: wait.has_time(), ..Attempt::default() };
        let queued = match guard.attempt(attempt).await {
            Ok(Progress::Ready { hold, .. }) => {
                let reenters = hold.is_some() && guard.acquire.options.reenter;
                goals.push(if reenters { Goal::Reenter } else { Goal::Hold });
                continue;
            }
            Ok(Progress::Refused(refusal)) => {
                let error = wait.refused(guard.name(), refusal);
                // A refusal promises that the locks are as they were, so it waits for the undo.
                undo_all(guards, true).await?;
                return Err(error);
            }
            Ok(_) => settle_to_wait(store, earlier, guard, later).await,
            Err(error) => Err(error),
        };
        match queued {
            Ok(false) => wait.until_woken().await?,
            Ok(true) => wait.sleep(LOOK_FOR_FREEZE_EVERY).await?,
            Err(error) => wait.retry_after(not_applied(error)).await?,
        }
        // It may have been woken for any of the locks, so it checks them all again.
        goals.clear();
    }
    Ok(goals)
}

/// Gives up what the request must not keep while it waits at `awaited`. Returns whether it keeps any turn.
async fn settle_to_wait(
    store: &LockStore,
    earlier: &mut [Guard],
    awaited: &Guard,
    later: &mut [Guard],
) -> Result<bool, StoreError> {
    // Waiting for one lock while it has a place at a later one could deadlock.
    undo_all(later, true).await?;
    if earlier.is_empty() || awaited.acquire.options.override_freeze {
        return Ok(false);
    }
    // A freeze may last for days, and must not take the other locks with it.
    let is_frozen =
        store.inspect(&Target::new(awaited.name(), None), false).await?.freeze.is_some();
    if is_frozen {
        undo_all(earlier, true).await?;
    }
    Ok(!is_frozen)
}

/// Gives None if a turn was lost meanwhile. Everything has then been undone.
async fn start_leases(
    guards: &mut [Guard],
    goals: Vec<Goal>,
    wait: &Wait,
) -> Result<Option<Vec<Success<Hold>>>, LockError> {
    let attempts = guards.iter_mut().zip(goals);
    let attempts =
        attempts.map(|(guard, goal)| guard.attempt(Attempt { goal, ..Attempt::default() }));
    let mut holds = Vec::new();
    for progress in join_all(attempts.collect::<Vec<_>>()).await {
        if let Err(halt @ StoreError::Halted(_)) = progress {
            undo_all(guards, wait.has_caller()).await.map_err(partly_applied)?;
            return wait.retry_after(halt).await.map(|()| None);
        }
        let error = match progress.map_err(partly_applied)? {
            Progress::Granted(hold) => {
                holds.push(hold);
                continue;
            }
            Progress::Refused(refusal) if refusal.is_temporary() && wait.has_time() => None,
            Progress::Refused(refusal) => Some(wait.refused(guards[holds.len()].name(), refusal)),
            Progress::Queued | Progress::Ready { .. } => None,
        };
        undo_all(guards, wait.has_caller()).await.map_err(partly_applied)?;
        return error.map_or(Ok(None), Err);
    }
    Ok(Some(holds))
}
