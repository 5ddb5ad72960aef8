//! RedLock: the same scripts on independent nodes, and a majority decides.
//!
//! A hold is what a majority has under one fence. Leftovers of different grants on different nodes
//! never add up to one.

mod acquire;
mod spread;

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::{Instant, timeout_at};

use super::node::Node;
use super::scripts::{Release, Released, Renewal};
use super::types::{Hold, LockView, Party};
use crate::http::Timestamp;
use crate::store::StoreError;
use crate::store::Success;
use crate::store::positional::Memo;
pub use acquire::acquire;

/// How long the other nodes get once the outcome is settled, so that they stay in step.
const SETTLED_GRACE: Duration = Duration::from_millis(10);
/// How long they get once a majority has answered without settling it.
const UNSETTLED_GRACE: Duration = Duration::from_millis(100);

pub fn majority(nodes: usize) -> usize {
    nodes / 2 + 1
}

/// What the nodes said in time.
pub struct Poll<T> {
    pub answers: Vec<T>,
    errors: Vec<StoreError>,
    nodes: usize,
}

impl<T: Send + 'static> Poll<T> {
    /// Each call is a task, so that a slow node still gets the change that the others got.
    async fn take<F>(
        nodes: usize,
        calls: impl Iterator<Item = F>,
        is_settled: impl Fn(&Self) -> bool,
        unsettled_grace: Option<Duration>,
    ) -> Self
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let mut pending: FuturesUnordered<_> = calls.map(tokio::spawn).collect();
        let mut poll = Self { answers: Vec::new(), errors: Vec::new(), nodes };
        let mut deadline = Instant::now() + crate::limits::REQUEST_OVERTIME;
        while let Ok(Some(outcome)) = timeout_at(deadline, pending.next()).await {
            match outcome.unwrap_or_else(|error| Err(StoreError::Unknown(error.to_string()))) {
                Ok(answer) => poll.answers.push(answer),
                Err(error) => poll.errors.push(error),
            }
            let grace = if is_settled(&poll) {
                Some(SETTLED_GRACE)
            } else {
                unsettled_grace.filter(|_| poll.has_majority(|_| true))
            };
            deadline = grace.map_or(deadline, |grace| deadline.min(Instant::now() + grace));
        }
        poll
    }

    /// Asks every node, and is content with the first majority that answers.
    pub async fn of_any_majority<F>(nodes: &[Arc<Node>], ask: impl Fn(Arc<Node>) -> F) -> Self
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let calls = nodes.iter().cloned().map(ask);
        Self::take(nodes.len(), calls, |poll| poll.has_majority(|_| true), None).await
    }

    fn count(&self, agrees: impl Fn(&T) -> bool) -> usize {
        self.answers.iter().filter(|answer| agrees(answer)).count()
    }

    fn has_majority(&self, agrees: impl Fn(&T) -> bool) -> bool {
        self.count(agrees) >= majority(self.nodes)
    }

    /// Whether a majority might agree, if the nodes that did not answer do.
    fn may_have_majority(&self, agrees: impl Fn(&T) -> bool) -> bool {
        self.count(agrees) + self.nodes - self.answers.len() >= majority(self.nodes)
    }

    /// No majority is an outage, never a refusal.
    pub fn answered(self) -> Result<Self, StoreError> {
        if self.has_majority(|_| true) { Ok(self) } else { Err(self.outage(false)) }
    }

    fn outage(&self, is_change: bool) -> StoreError {
        let first = self.errors.first().map_or("no answer in time".into(), ToString::to_string);
        let why = match self.nodes {
            1 => first,
            nodes => format!("no majority of the {nodes} RedLock nodes agrees ({first})"),
        };
        let refusals = self.errors.iter().filter(|error| !matches!(error, StoreError::Unknown(_)));
        if is_change && refusals.count() < self.nodes {
            StoreError::Unknown(why)
        } else {
            StoreError::Unavailable(why)
        }
    }
}

/// The hold that a majority has, for as long as a majority has it, less the time since `began` and
/// an allowance for clocks that run at different rates.
fn agreed<'a>(
    holds: impl Iterator<Item = &'a Hold> + Clone,
    nodes: usize,
    began: Instant,
) -> Option<Hold> {
    holds.clone().find_map(|candidate| {
        let same = |hold: &&Hold| (hold.fence, hold.mode) == (candidate.fence, candidate.mode);
        let mut alike: Vec<_> = holds.clone().filter(same).collect();
        alike.sort_by_key(|hold| std::cmp::Reverse(hold.ttl_ms));
        let mut hold = (*alike.get(majority(nodes) - 1)?).clone();
        let lost_ms = began.elapsed().as_millis() as u64 + hold.ttl_ms / 100 + 2;
        let earliest_end = alike[..majority(nodes)].iter().map(|hold| hold.expires_at.0).min()?;
        hold.ttl_ms = hold.ttl_ms.checked_sub(lost_ms).filter(|&left| left > 0)?;
        hold.expires_at = Timestamp(earliest_end - lost_ms);
        Some(hold)
    })
}

pub async fn renew(
    nodes: &[Arc<Node>],
    party: &Party,
    renewal: Renewal,
) -> Result<Option<Hold>, StoreError> {
    let Some((mut hold, lacking)) = poll_renewal(nodes, party, renewal).await? else {
        return Ok(None);
    };
    if matches!(renewal, Renewal::Extend(_)) && !lacking.is_empty() {
        let began = Instant::now();
        spread::spread(nodes, lacking, party, &hold).await;
        hold.ttl_ms = hold.ttl_ms.saturating_sub(began.elapsed().as_millis() as u64);
    }
    Ok(Some(hold))
}

/// The hold, and the nodes that say they lack it.
async fn poll_renewal(
    nodes: &[Arc<Node>],
    party: &Party,
    renewal: Renewal,
) -> Result<Option<(Hold, Vec<Arc<Node>>)>, StoreError> {
    type Renewals = Poll<(Arc<Node>, Option<Hold>)>;
    let began = Instant::now();
    let held = |poll: &Renewals| {
        agreed(poll.answers.iter().filter_map(|(_, hold)| hold.as_ref()), nodes.len(), began)
    };
    let is_lost = |poll: &Renewals| {
        let fence = |(_, hold): &(_, Option<Hold>)| hold.as_ref().map(|hold| hold.fence);
        let may_stand = |its: u64| poll.may_have_majority(|answer| fence(answer) == Some(its));
        !poll.may_have_majority(|_| false) && !poll.answers.iter().filter_map(fence).any(may_stand)
    };
    let calls = nodes.iter().cloned().map(|node| {
        let party = party.clone();
        async move { node.renew(&party, renewal).await.map(|hold| (node, hold)) }
    });
    let is_settled = |poll: &Renewals| held(poll).is_some() || is_lost(poll);
    let poll = Poll::take(nodes.len(), calls, is_settled, None).await;
    let is_change = matches!(renewal, Renewal::Extend(_));
    match held(&poll) {
        Some(hold) => {
            let lacking = poll.answers.into_iter().filter(|(_, hold)| hold.is_none());
            Ok(Some((hold, lacking.map(|(node, _)| node).collect())))
        }
        None if is_lost(&poll) || poll.answers.len() == nodes.len() => Ok(None),
        // A renewal on a minority extends nothing.
        None => Err(poll.outage(is_change && !poll.errors.iter().all(is_certain))),
    }
}

fn is_certain(error: &StoreError) -> bool {
    !matches!(error, StoreError::Unknown(_))
}

/// A number above the fence of every hold so far.
///
/// A release or an eviction is answered once a majority has run it, and may reach a slow node only
/// after the next grant. So it ends no hold above this bound, and lifts that majority's counters to it.
pub async fn fence_bound(nodes: &[Arc<Node>], party: &Party) -> Result<u64, StoreError> {
    let shard = party.shard();
    let poll = Poll::of_any_majority(nodes, |node| async move { node.stamp(shard).await });
    Ok(poll.await.answered()?.answers.into_iter().max().expect("a majority"))
}

pub async fn release(
    nodes: &[Arc<Node>],
    party: &Party,
    release: &Release,
) -> Result<Released, StoreError> {
    let calls = nodes.iter().cloned().map(|node| {
        let (party, release) = (party.clone(), release.clone());
        async move { node.release(&party, &release).await }
    });
    let had_it = |answer: &Released| !matches!(answer, Released::NotHeld);
    let is_settled = |poll: &Poll<_>| poll.has_majority(had_it) || !poll.may_have_majority(had_it);
    let poll = Poll::take(nodes.len(), calls, is_settled, Some(UNSETTLED_GRACE)).await;
    if !poll.has_majority(|_| true) {
        return Err(poll.outage(!release.is_rehearsal));
    }
    // A majority is now without it, so the hold is over whatever the others have.
    let was_held = poll.may_have_majority(had_it);
    let answer = poll.answers.into_iter().find(had_it).filter(|_| was_held);
    Ok(answer.unwrap_or(Released::NotHeld))
}

pub async fn evict(
    nodes: &[Arc<Node>],
    party: &Party,
    actor: &str,
    memo: &Memo,
    up_to_fence: Option<u64>,
) -> Result<Option<Success<u64>>, StoreError> {
    let poll = Poll::of_any_majority(nodes, |node| {
        let (party, actor, memo) = (party.clone(), actor.to_owned(), memo.clone());
        async move { node.evict(&party, &actor, &memo, up_to_fence).await }
    });
    let poll = poll.await;
    if !poll.has_majority(|_| true) {
        return Err(poll.outage(true));
    }
    let answers: Option<Vec<_>> = poll.answers.into_iter().collect();
    Ok(answers.and_then(|all| all.into_iter().max_by_key(|answer| answer.value)))
}

/// Shows each holder that a majority has or, where nodes are silent, may have.
pub async fn inspect(
    nodes: &[Arc<Node>],
    party: &Party,
    is_watched: bool,
) -> Result<LockView, StoreError> {
    let poll = Poll::of_any_majority(nodes, |node| {
        let party = party.clone();
        async move { node.inspect(&party, is_watched).await }
    });
    let poll = poll.await.answered()?;
    let mut holders: Vec<_> = poll.answers.iter().flat_map(|view| &view.holders).collect();
    holders.sort_by_key(|holder| (holder.hold.fence, &holder.id, holder.hold.ttl_ms));
    holders.dedup_by_key(|holder| (holder.hold.fence, &holder.id));
    holders.retain(|holder| {
        poll.may_have_majority(|view| {
            view.holders.iter().any(|it| it.id == holder.id && it.hold.fence == holder.hold.fence)
        })
    });
    let holders: Vec<_> = holders.into_iter().take(100).cloned().collect();
    let fullest = poll.answers.iter().max_by_key(|view| view.holder_count).expect("a majority");
    let fence = |at: Option<&super::types::Holder>| at.map_or(0, |holder| holder.hold.fence);
    // Beyond the holders that views list, one node's figures have to do.
    let is_cut = !holders.is_empty() && fullest.holder_count > fullest.holders.len() as u64;
    Ok(LockView {
        name: party.name.clone(),
        locked: !holders.is_empty(),
        mode: holders.first().map(|holder| holder.hold.mode),
        slots: None,
        holder_count: if is_cut { fullest.holder_count } else { holders.len() as u64 },
        waiter_count: 0,
        fences: if is_cut {
            fullest.fences
        } else {
            (fence(holders.first()), fence(holders.last()))
        },
        holders,
        waiters: Vec::new(),
    })
}
