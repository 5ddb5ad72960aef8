//! Acquires one lock on one store: ask, sleep until woken, and ask again.

use std::sync::Arc;

use crate::lock::error::LockError;
use crate::lock::guard::{Grants, Guard};
use crate::lock::request::{Acquire, Attempt, Goal, Undo};
use crate::lock::scripts::{LockStore, Progress, may_be_applied, not_applied};
use crate::lock::wait::Wait;
use crate::store::StoreError;

pub async fn acquire(
    store: &Arc<LockStore>,
    acquire: Acquire,
    wait: &Wait,
) -> Result<Grants, LockError> {
    let reenter = acquire.options.reenter;
    let mut guard = Guard::new(store, acquire, Undo::Grant, wait.has_time().then_some(&wait.wake));
    // The error of an attempt that may have been applied. It stands until the store answers again.
    let mut unconfirmed = None;
    // Such an attempt may have left a sequence, which outlasts its lease.
    let mut may_have_been_granted = false;
    loop {
        // A hold that a waiter finds is the grant of its own last attempt, and not one to re-enter.
        let goal = if reenter && !guard.had_place { Goal::Reenter } else { Goal::Hold };
        let attempt = Attempt { goal, may_wait: wait.has_time(), ..Attempt::default() };
        match guard.attempt(attempt).await.and_then(unless_ended) {
            Ok(Progress::Granted(hold)) => return Ok((vec![hold], vec![guard])),
            Ok(Progress::Queued | Progress::Ready { .. }) => {
                unconfirmed = None;
                wait.until_woken().await?;
            }
            Ok(Progress::Refused(refusal)) => {
                // With such a refusal, the script has removed the place, or kept it as it was asked to.
                let has_left = refusal.is_temporary();
                let error = wait.refused(guard.name(), refusal);
                if has_left && !may_have_been_granted {
                    guard.disarm();
                }
                return Err(error);
            }
            // A re-entry that was sent again could count twice.
            Err(error) if may_be_applied(&error) && goal == Goal::Reenter => {
                return Err(error.into());
            }
            Err(halt @ StoreError::Halted(_)) => wait.retry_after(halt).await?,
            Err(error) => {
                may_have_been_granted |= may_be_applied(&error);
                // A waiter held nothing before, and its guard takes back any grant. So only a first
                // attempt can leave a change behind: it may have renewed the token's hold.
                if may_be_applied(&error) && !guard.had_place {
                    unconfirmed = Some(error.clone());
                }
                wait.retry_after(unconfirmed.clone().unwrap_or(not_applied(error))).await?;
            }
        }
    }
}

/// A lease that ran out before a slow store confirmed it is a failed attempt.
fn unless_ended(mut progress: Progress) -> Result<Progress, StoreError> {
    if let Progress::Granted(hold) = &mut progress {
        hold.value.update_ttl()?;
    }
    Ok(progress)
}
