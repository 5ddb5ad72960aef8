//! Asks several stores at once, and counts their answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::{Instant, timeout_at};

use crate::limits::REQUEST_OVERTIME;
use crate::lock::scripts::{LockStore, may_be_applied};
use crate::store::StoreError;

/// How long the other nodes get once the outcome is settled, so that they stay in step.
const SETTLED_GRACE: Duration = Duration::from_millis(10);
/// How long they get once a majority has answered without settling it.
pub const UNSETTLED_GRACE: Duration = Duration::from_millis(100);

pub fn majority(nodes: usize) -> usize {
    nodes / 2 + 1
}

/// What the nodes said in time.
pub struct Poll<T> {
    pub answers: Vec<T>,
    pub errors: Vec<StoreError>,
    nodes: usize,
}

impl<T: Send + 'static> Poll<T> {
    /// Each call is a task, so that a slow node still gets the change that the others got.
    pub async fn take<F>(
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
        let mut deadline = Instant::now() + REQUEST_OVERTIME;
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
    pub async fn of_any_majority<F>(
        nodes: &[Arc<LockStore>],
        ask: impl Fn(Arc<LockStore>) -> F,
    ) -> Self
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let calls = nodes.iter().cloned().map(ask);
        Self::take(nodes.len(), calls, |poll| poll.has_majority(|_| true), None).await
    }

    fn count(&self, agrees: impl Fn(&T) -> bool) -> usize {
        self.answers.iter().filter(|answer| agrees(answer)).count()
    }

    pub fn has_majority(&self, agrees: impl Fn(&T) -> bool) -> bool {
        self.count(agrees) >= majority(self.nodes)
    }

    /// Whether a majority would agree if the nodes that did not answer did.
    pub fn may_have_majority(&self, agrees: impl Fn(&T) -> bool) -> bool {
        self.count(agrees) + self.nodes - self.answers.len() >= majority(self.nodes)
    }

    /// Without answers from a majority, the request ends in an outage and never in a refusal.
    pub fn answered(self, is_change: bool) -> Result<Self, StoreError> {
        if self.has_majority(|_| true) { Ok(self) } else { Err(self.outage(is_change)) }
    }

    pub fn outage(&self, is_change: bool) -> StoreError {
        let first = self.errors.first().map_or("no answer in time".into(), ToString::to_string);
        let why = match self.nodes {
            1 => first,
            nodes => format!("no majority of the {nodes} RedLock nodes agrees ({first})"),
        };
        let not_applied = self.errors.iter().filter(|error| !may_be_applied(error));
        if is_change && not_applied.count() < self.nodes {
            StoreError::Unknown(why)
        } else {
            StoreError::Unavailable(why)
        }
    }
}
