//! Acquiring: what all ways of it share, and the way for one lock on one store.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::node::Node;
use super::scripts::{Ask, Attempt, Goal, Refusal, Request, Undo};
use super::ticket::Ticket;
use super::types::Hold;
use super::{Locks, multi, quorum, refusals};
use crate::http::{Lifecycle, Problem};
use crate::limits::REQUEST_OVERTIME;
use crate::metrics;
use crate::store::StoreError;
use crate::store::Success;
use crate::store::positional::Reply;

/// Between tries while the store is down.
const OUTAGE_PAUSE: Duration = Duration::from_millis(100);
/// Upkeep finds every wake-up that was lost. This finds a queue that was deleted by hand.
const RECHECK_SECONDS: std::ops::Range<u64> = 30..60;

/// Holds, in the order of the requests, that are undone unless their tickets are delivered.
pub struct Undelivered {
    pub holds: Vec<Success<Hold>>,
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
        // On a whole second, so that many waiters' checks share a run of the script.
        let past_second = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
        let seconds = Duration::from_secs(rand::random_range(RECHECK_SECONDS));
        self.pause(seconds - Duration::from_nanos(past_second.into())).await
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
        match (&self.admission, refusal) {
            (Some(Err(not_admitted)), Refusal::Busy(_)) => not_admitted.clone(),
            (_, refusal) => refusals::explain(name, refusal),
        }
    }
}

impl Locks {
    /// Takes every lock or none. `requests` are sorted by name.
    pub async fn acquire(
        self: &Arc<Self>,
        mut requests: Vec<Request>,
        ask: Ask,
        wait: Duration,
    ) -> Result<Vec<Success<Hold>>, Problem> {
        let (arrived, locks, ask) = (Instant::now(), self.clone(), Arc::new(ask));
        let work = self.lifecycle.run_to_completion(move |hung_up| async move {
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
                // With `busy` the script has removed the place, or kept it as it was asked to.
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
