//! Acquiring under RedLock, in two rounds.
//!
//! First it takes a turn on every node that is free, and each proposes a fence. With a majority,
//! it claims those turns under the highest proposal, which lifts each node's counter. Any later
//! majority includes one of those nodes, so fences rise. A minority is given back, unseen.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::{Poll, UNSETTLED_GRACE, agreed};
use crate::http::Problem;
use crate::lock::acquire::{Patience, Undelivered};
use crate::lock::node::Node;
use crate::lock::scripts::{Ask, Attempt, Goal, Refusal, Request, Undo};
use crate::lock::ticket::Ticket;
use crate::lock::types::{LockView, Mode, Party};
use crate::store::StoreError;
use crate::store::Success;
use crate::store::positional::Memo;

/// Random, so that requests which split the nodes between them do not do so again.
const RETRY_PAUSE_MS: std::ops::Range<u64> = 2..40;
/// Pauses grow to this many times that, so that a crowd behind a long hold does not swamp the nodes.
const MOST_BACK_OFF: u32 = 12;
/// Further tries, even without `wait`, while others only contend.
const CONTENTION_TRIES: u32 = 8;

type Round = Poll<(Ticket, Attempt)>;

enum Setback {
    Refused(String, Refusal),
    Outage(StoreError),
}

pub async fn acquire(
    nodes: &[Arc<Node>],
    requests: Vec<Request>,
    ask: &Arc<Ask>,
    patience: &Patience,
) -> Result<Undelivered, Problem> {
    let (mut spare_tries, mut refusals) = (CONTENTION_TRIES, 0);
    loop {
        match try_all(nodes, &requests, ask).await {
            Ok(granted) => return Ok(granted),
            Err(Setback::Outage(error)) => patience.ride_out(error).await?,
            Err(Setback::Refused(name, Refusal::Busy(mut view))) => {
                let pause = Duration::from_millis(rand::random_range(RETRY_PAUSE_MS));
                if patience.lasts() {
                    refusals += 1;
                    patience.pause(pause * (refusals / 4).clamp(1, MOST_BACK_OFF)).await?;
                } else if is_only_contended(&view, ask) && spare_tries > 0 {
                    spare_tries -= 1;
                    tokio::time::sleep(pause).await;
                } else {
                    (view.waiter_count, view.waiters) = (0, Vec::new());
                    return Err(patience.explain(&name, Refusal::Busy(view)));
                }
            }
            Err(Setback::Refused(name, refusal)) => return Err(patience.explain(&name, refusal)),
        }
    }
}

/// Whether no holder is in the way: a reader is refused beside readers only over its fence.
fn is_only_contended(view: &LockView, ask: &Ask) -> bool {
    view.holders.is_empty() || (ask.mode, view.mode) == (Mode::Shared, Some(Mode::Shared))
}

async fn try_all(
    nodes: &[Arc<Node>],
    requests: &[Request],
    ask: &Arc<Ask>,
) -> Result<Undelivered, Setback> {
    let first_round = |request: &Request| {
        let ticket = |node| new_ticket(node, &request.party, ask);
        round(nodes.len(), nodes.iter().map(ticket).collect(), Goal::Turn)
    };
    let mut rounds = join_all(requests.iter().map(first_round)).await;
    if let Some(failed) = rounds.iter().position(|round| !round.has_majority(is_success)) {
        return Err(retreat(rounds, failed, &requests[failed], false).await);
    }

    if let Some(doubtful) = rounds.iter().position(may_be_a_repeat) {
        let outage = rounds[doubtful].outage(false);
        give_back(&mut rounds).await;
        return Err(Setback::Outage(outage));
    }

    let began = Instant::now();
    let second_round = |turns: Round| {
        let goal = Goal::Fenced(choose_fence(&turns));
        let ready = turns.answers.into_iter().filter(is_success).map(|(ticket, _)| ticket);
        round(nodes.len(), ready.collect(), goal)
    };
    rounds = join_all(rounds.into_iter().map(second_round)).await;
    let mut holds = Vec::new();
    for (index, claims) in rounds.iter().enumerate() {
        let granted = claims.answers.iter().filter_map(|(_, attempt)| match attempt {
            Attempt::Granted(answer) => Some(&answer.value),
            _ => None,
        });
        match agreed(granted, nodes.len(), began) {
            Some(hold) => holds.push(Success { value: hold, replayed: false }),
            None => return Err(retreat(rounds, index, &requests[index], true).await),
        }
    }
    let answers = rounds.into_iter().flat_map(|round| round.answers);
    Ok(Undelivered { holds, tickets: answers.map(|(ticket, _)| ticket).collect() })
}

/// Every try is a new request, so that a late leave of one cannot undo the next.
pub(super) fn new_ticket(node: &Arc<Node>, party: &Party, ask: &Arc<Ask>) -> Ticket {
    let request = Request::new(party.clone(), Memo::default());
    Ticket::new(node, request, ask, Undo::Grant, Some(&Arc::default()))
}

/// The ticket of a node that fails or answers too late is dropped, and so takes itself back.
async fn round(nodes: usize, tickets: Vec<Ticket>, goal: Goal) -> Round {
    let calls = tickets.into_iter().map(|mut ticket| async move {
        ticket.attempt(goal, false).await.map(|attempt| (ticket, attempt))
    });
    let is_settled = |poll: &Round| {
        poll.has_majority(is_success) && !may_be_a_repeat(poll)
            || !poll.may_have_majority(is_success)
    };
    Poll::take(nodes, calls, is_settled, Some(UNSETTLED_GRACE)).await
}

fn is_success((_, attempt): &(Ticket, Attempt)) -> bool {
    matches!(attempt, Attempt::Ready { .. } | Attempt::Granted(_))
}

/// The fence under which a node says that the token holds already.
fn held_fence((_, attempt): &(Ticket, Attempt)) -> Option<u64> {
    match attempt {
        Attempt::Ready { hold, .. } => hold.as_ref().map(|hold| hold.fence),
        _ => None,
    }
}

/// A repeat keeps its fence only if a majority shows that the hold never ended.
fn kept_fence(turns: &Round) -> Option<u64> {
    let is_kept = |fence: &u64| turns.has_majority(|answer| held_fence(answer) == Some(*fence));
    turns.answers.iter().filter_map(held_fence).find(is_kept)
}

/// Whether only the silent nodes could tell a hold from a leftover. A new fence would then replace
/// that of a hold which may be in use, and the old one might be below a later grant's.
fn may_be_a_repeat(turns: &Round) -> bool {
    let may_stand = |fence| turns.may_have_majority(|answer| held_fence(answer) == Some(fence));
    kept_fence(turns).is_none() && turns.answers.iter().filter_map(held_fence).any(may_stand)
}

fn choose_fence(turns: &Round) -> u64 {
    let offers = turns.answers.iter().filter_map(|(_, attempt)| match attempt {
        Attempt::Ready { next_fence, .. } => Some(*next_fence),
        _ => None,
    });
    kept_fence(turns).or(offers.max()).expect("a majority is ready")
}

/// A ticket that cannot be given back now goes on trying once it is dropped.
async fn give_back(rounds: &mut [Round]) {
    let answers = rounds.iter_mut().flat_map(|round| &mut round.answers);
    let _ = timeout(UNSETTLED_GRACE, join_all(answers.map(|(ticket, _)| ticket.give_back()))).await;
}

/// Gives everything back, and says why the round at `failed` fell short.
async fn retreat(
    mut rounds: Vec<Round>,
    failed: usize,
    request: &Request,
    claimed: bool,
) -> Setback {
    give_back(&mut rounds).await;
    let round = rounds.swap_remove(failed);
    let (outage, has_majority) = (round.outage(claimed), round.has_majority(|_| true));
    let refusals = round.answers.into_iter().filter_map(|(_, attempt)| match attempt {
        Attempt::Refused(refusal) => Some(refusal),
        _ => None,
    });
    let weight = |refusal: &Refusal| match refusal {
        Refusal::Busy(view) => view.holder_count,
        _ => u64::MAX,
    };
    match refusals.max_by_key(weight) {
        Some(refusal) if has_majority => Setback::Refused(request.party.name.clone(), refusal),
        _ => Setback::Outage(outage),
    }
}
