//! Acquiring: what all ways of it share, and the way for one lock on one store.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::node::Node;
use super::scripts::{Ask, Attempt, Goal, Refusal, Request, Undo};
use super::ticket::Ticket;
use super::types::{Hold, LockView};
use super::{Locks, multi, quorum};
use crate::http::{Answer, Code, Lifecycle, Memo, Problem};
use crate::limits::REQUEST_OVERTIME;
use crate::metrics;
use crate::store::{Reply, StoreError};

/// Between tries while the store is down.
const OUTAGE_PAUSE: Duration = Duration::from_millis(100);
/// Upkeep finds every wake-up that was lost. This finds a queue that was deleted by hand.
const RECHECK_SECONDS: std::ops::Range<u64> = 30..60;

/// Holds, in the order of the requests, that are undone unless their tickets are delivered.
pub struct Undelivered {
    pub holds: Vec<Answer<Hold>>,
    pub tickets: Vec<Ticket>,
}

/// How long a request may wait, and what ends that early.
pub struct Patience {
    deadline: Instant,
    pub bell: Arc<Notify>,
    hung_up: CancellationToken,
    lifecycle: Lifecycle,
    /// None if it never meant to wait. One that is not admitted still gets a single try.
    admission: Option<Result<OwnedSemaphorePermit, Problem>>,
}

impl Patience {
    pub fn lasts(&self) -> bool {
        matches!(self.admission, Some(Ok(_))) && Instant::now() < self.deadline
    }

    pub async fn wait_for_bell(&self) -> Result<(), Problem> {
        self.pause(Duration::from_secs(rand::random_range(RECHECK_SECONDS))).await
    }

    /// Waits before another try, or gives the error up if the time is over.
    pub async fn ride_out(&self, error: StoreError) -> Result<(), Problem> {
        if self.lasts() { self.pause(OUTAGE_PAUSE).await } else { Err(error.into()) }
    }

    pub async fn pause(&self, longest: Duration) -> Result<(), Problem> {
        tokio::select! {
            biased;
            // Nobody reads the answer to a caller who has hung up.
            () = self.hung_up.cancelled() => Err(Lifecycle::shutting_down()),
            () = self.lifecycle.closing() => Err(Lifecycle::shutting_down()),
            () = self.bell.notified() => Ok(()),
            () = sleep_until(self.deadline.min(Instant::now() + longest)) => Ok(()),
        }
    }

    pub fn explain(&self, name: &str, refusal: Refusal) -> Problem {
        let (code, detail) = match refusal {
            Refusal::Busy(view) => match &self.admission {
                Some(Err(not_admitted)) => return not_admitted.clone(),
                _ => return busy(&view),
            },
            Refusal::IdempotencyMismatch => return Memo::mismatch(),
            Refusal::NotHeld => return not_held(name),
            Refusal::UpgradeRefused => (
                Code::UpgradeRefused,
                format!(
                    "This token holds {name:?} shared, and two that upgraded would deadlock. \
                     Release it, then acquire it exclusive; or ask with mode=shared."
                ),
            ),
            Refusal::SlotsMismatch(slots) => {
                let theirs = if slots == 0 { "no slots".into() } else { format!("slots={slots}") };
                let detail = format!("Those who share {name:?} asked with {theirs}: ask the same.");
                (Code::SlotsMismatch, detail)
            }
            Refusal::Superseded => (
                Code::Superseded,
                format!(
                    "A later request with the same token took over or gave up this place at \
                     {name:?}. Give each job a token of its own."
                ),
            ),
            Refusal::Evicted => (
                Code::Evicted,
                format!("An admin removed this request from the queue of {name:?}."),
            ),
            Refusal::QueueFull => (
                Code::Overloaded,
                format!("The queue of {name:?} is full (--max-waiters-per-lock). Try again later."),
            ),
        };
        Problem::new(code, detail)
    }
}

pub fn busy(view: &LockView) -> Problem {
    let by = match view.holders.first().map(|holder| &holder.hold.owner) {
        Some(Some(owner)) => format!("held by {owner:?}"),
        Some(None) => "held".to_owned(),
        None => "kept for another request".to_owned(),
    };
    let (name, waiting) = (&view.name, view.waiter_count);
    let detail = format!("{name:?} is {by}, with {waiting} waiting. Try again, or wait longer.");
    Problem::new(Code::LockBusy, detail).with("lock", view)
}

pub fn not_held(name: &str) -> Problem {
    let detail = format!(
        "This token does not hold {name:?}: it was released or evicted, its lease ran out, or it \
         never had it. Stop the work that the lock guarded."
    );
    Problem::new(Code::NotHeld, detail)
}

impl Locks {
    /// Takes every lock or none. `requests` are sorted by name.
    pub async fn acquire(
        self: &Arc<Self>,
        mut requests: Vec<Request>,
        ask: Ask,
        wait: Duration,
    ) -> Result<Vec<Answer<Hold>>, Problem> {
        let (arrived, locks, ask) = (Instant::now(), self.clone(), Arc::new(ask));
        let work = self.lifecycle.see_through(move |hung_up| async move {
            let patience = Patience {
                deadline: arrived + wait,
                bell: Arc::default(),
                hung_up,
                lifecycle: locks.lifecycle.clone(),
                admission: (!wait.is_zero()).then(|| locks.lifecycle.admit_wait()),
            };
            // The rarer ways are boxed, so that each of many parked waiters stays small.
            match locks.single() {
                Some(node) if requests.len() == 1 => {
                    one(node, requests.remove(0), &ask, &patience).await
                }
                Some(node) => Box::pin(multi::acquire(node, requests, &ask, &patience)).await,
                None => Box::pin(quorum::acquire(&locks.nodes, requests, &ask, &patience)).await,
            }
        });
        let too_slow = |_| StoreError::Unknown("it did not answer in time".into());
        let granted = timeout(wait + REQUEST_OVERTIME, work).await.map_err(too_slow)??;
        granted.tickets.into_iter().for_each(Ticket::deliver);
        metrics::lock_waited(arrived.elapsed());
        Ok(granted.holds)
    }
}

async fn one(
    node: &Arc<Node>,
    request: Request,
    ask: &Arc<Ask>,
    patience: &Patience,
) -> Result<Undelivered, Problem> {
    let bell = patience.lasts().then_some(&patience.bell);
    let mut ticket = Ticket::new(node, request, ask, Undo::Grant, bell);
    // Stands until the store answers again: 503 would claim that nothing was applied.
    let mut doubt = None;
    loop {
        // Once it has had a place, any hold that it finds is its own claim, not one to re-enter.
        let goal = if ask.reenter && !ticket.has_had_place() { Goal::Reenter } else { Goal::Hold };
        match ticket.attempt(goal, patience.lasts()).await {
            Ok(Attempt::Granted(hold)) => {
                return Ok(Undelivered { holds: vec![hold], tickets: vec![ticket] });
            }
            Ok(Attempt::Queued) => {
                doubt = None;
                patience.wait_for_bell().await?;
            }
            Ok(Attempt::Refused(refusal)) => {
                let has_left = matches!(refusal, Refusal::Busy(_));
                let problem = patience.explain(&ticket.party().name, refusal);
                if has_left {
                    ticket.deliver();
                }
                return Err(problem);
            }
            Ok(Attempt::Ready { .. }) => return Err(Reply::malformed().into()),
            // Sent again, a re-entry could count twice.
            Err(error @ StoreError::Unknown(_)) if goal == Goal::Reenter => {
                return Err(error.into());
            }
            Err(error) => {
                if matches!(error, StoreError::Unknown(_)) && !ticket.has_had_place() {
                    doubt = Some(error.clone());
                }
                // A waiter held nothing before, and its ticket takes back a claim that was made.
                let outage = StoreError::Unavailable(error.to_string());
                patience.ride_out(doubt.clone().unwrap_or(outage)).await?;
            }
        }
    }
}
