//! Several locks on one store, all or none.
//!
//! The request gathers a turn at each lock in sorted order, and claims them together at the end.
//! A turn starts no lease, makes no event, and goes with its instance as a waiter does.

use std::sync::Arc;

use futures_util::future::join_all;

use super::acquire::{Patience, Undelivered};
use super::node::Node;
use super::scripts::{Ask, Attempt, Goal, Refusal, Request, Undo};
use super::ticket::Ticket;
use crate::http::Problem;
use crate::lock::types::Hold;
use crate::store::StoreError;
use crate::store::Success;
use crate::store::positional::Reply;

pub async fn acquire(
    node: &Arc<Node>,
    requests: Vec<Request>,
    ask: &Arc<Ask>,
    patience: &Patience,
) -> Result<Undelivered, Problem> {
    let ticket = |request| Ticket::new(node, request, ask, Undo::Reentry, Some(&patience.bell));
    let mut tickets: Vec<_> = requests.into_iter().map(ticket).collect();
    loop {
        let outcome = match gather(&mut tickets, patience).await {
            Ok(was_held) => claim(&mut tickets, &was_held, ask, patience).await,
            Err(problem) => Err(problem),
        };
        match outcome {
            Ok(Some(holds)) => return Ok(Undelivered { holds, tickets }),
            Ok(None) => {}
            Err(problem) => {
                // A refusal promises that the locks are as they were. After an outage the tickets
                // see to that themselves, as soon as they can.
                if problem.code.status().is_client_error() {
                    give_back(&mut tickets).await?;
                }
                return Err(problem);
            }
        }
    }
}

async fn give_back(tickets: &mut [Ticket]) -> Result<(), StoreError> {
    join_all(tickets.iter_mut().map(Ticket::give_back)).await.into_iter().collect()
}

/// Waits until it has the turn at every lock. Says which of them the token holds already.
async fn gather(tickets: &mut [Ticket], patience: &Patience) -> Result<Vec<bool>, Problem> {
    let mut was_held = Vec::new();
    while let Some((ticket, later)) = tickets[was_held.len()..].split_first_mut() {
        let waited = match ticket.attempt(Goal::Turn, patience.lasts()).await {
            Ok(Attempt::Ready { hold, .. }) => {
                was_held.push(hold.is_some());
                continue;
            }
            // Waiting for one name while standing at a later one could deadlock.
            Ok(Attempt::Queued) => give_back(later).await,
            Ok(Attempt::Refused(refusal)) => {
                return Err(patience.explain(&ticket.party().name, refusal));
            }
            Ok(Attempt::Granted(_)) => Err(Reply::malformed()),
            Err(error) => Err(error),
        };
        match waited {
            Ok(()) => patience.wait_for_bell().await?,
            Err(error) => patience.ride_out(StoreError::Unavailable(error.to_string())).await?,
        }
        // The bell may have been for any of them.
        was_held.clear();
    }
    Ok(was_held)
}

/// Starts every lease. None if a turn was lost meanwhile, and all has been given back.
async fn claim(
    tickets: &mut [Ticket],
    was_held: &[bool],
    ask: &Ask,
    patience: &Patience,
) -> Result<Option<Vec<Success<Hold>>>, Problem> {
    let claims = tickets.iter_mut().zip(was_held).map(|(ticket, &was_held)| {
        ticket.attempt(if was_held && ask.reenter { Goal::Reenter } else { Goal::Hold }, false)
    });
    let attempts = join_all(claims).await;
    let mut holds = Vec::new();
    for attempt in attempts {
        match attempt {
            Ok(Attempt::Granted(hold)) => holds.push(hold),
            Ok(Attempt::Refused(Refusal::Busy(_))) if patience.lasts() => {
                give_back(tickets).await.map_err(partly_applied)?;
                return Ok(None);
            }
            Ok(Attempt::Refused(refusal)) => {
                let problem = patience.explain(&tickets[holds.len()].party().name, refusal);
                give_back(tickets).await.map_err(partly_applied)?;
                return Err(problem);
            }
            Ok(_) => return Err(Reply::malformed().into()),
            Err(error) => return Err(partly_applied(error).into()),
        }
    }
    Ok(Some(holds))
}

fn partly_applied(error: StoreError) -> StoreError {
    StoreError::Unknown(error.to_string())
}
