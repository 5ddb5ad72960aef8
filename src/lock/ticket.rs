//! One request's stake in one lock on one store, which is taken back unless it is delivered.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::node::Node;
use super::scripts::{Ask, Attempt, Goal, Request, Undo};
use super::types::Party;
use crate::metrics;
use crate::store::StoreError;

const LEAVE_PAUSE: Duration = Duration::from_millis(250);

pub struct Ticket {
    node: Arc<Node>,
    request: Arc<Request>,
    ask: Arc<Ask>,
    undo: Undo,
    is_registered: bool,
    has_had_place: bool,
    /// Whether the store may hold a place or a grant for this request.
    has_stake: bool,
    is_queued: bool,
}

impl Ticket {
    /// A request that may get a place needs a `bell`: it must listen before it first asks.
    pub fn new(
        node: &Arc<Node>,
        request: Request,
        ask: &Arc<Ask>,
        undo: Undo,
        bell: Option<&Arc<Notify>>,
    ) -> Self {
        if let Some(bell) = bell {
            node.register(&request, bell.clone());
        }
        Self {
            node: node.clone(),
            request: Arc::new(request),
            ask: ask.clone(),
            undo,
            is_registered: bell.is_some(),
            has_had_place: false,
            has_stake: false,
            is_queued: false,
        }
    }

    pub fn party(&self) -> &Party {
        &self.request.party
    }

    pub fn has_had_place(&self) -> bool {
        self.has_had_place
    }

    /// Must be awaited to its end: a leave sent meanwhile could overtake it.
    pub async fn attempt(&mut self, goal: Goal, may_stay: bool) -> Result<Attempt, StoreError> {
        let attempt =
            self.node.attempt(&self.request, &self.ask, goal, self.has_had_place, may_stay).await;
        match &attempt {
            Ok(Attempt::Queued | Attempt::Ready { hold: None, .. }) => {
                (self.has_had_place, self.has_stake) = (true, true);
            }
            Ok(Attempt::Granted(_)) | Err(StoreError::Unknown(_)) => self.has_stake = true,
            _ => {}
        }
        if let Ok(attempt) = &attempt {
            self.set_queued(matches!(attempt, Attempt::Queued));
        }
        attempt
    }

    /// Takes the stake back now. The ticket can then start afresh.
    pub async fn give_back(&mut self) -> Result<(), StoreError> {
        if self.has_stake {
            let Ask { actor, keep_place_ms, .. } = &*self.ask;
            self.node.leave(&self.request, actor, *keep_place_ms, self.undo).await?;
        }
        (self.has_had_place, self.has_stake) = (false, false);
        self.set_queued(false);
        Ok(())
    }

    /// The caller is being told of the outcome, so there is nothing to take back.
    pub fn deliver(mut self) {
        self.has_stake = false;
    }

    fn set_queued(&mut self, is_queued: bool) {
        if std::mem::replace(&mut self.is_queued, is_queued) != is_queued {
            metrics::waiters_changed(if is_queued { 1 } else { -1 });
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.set_queued(false);
        if self.is_registered {
            self.node.unregister(&self.request);
        }
        if !self.has_stake {
            return;
        }
        let (node, request, ask, undo) =
            (self.node.clone(), self.request.clone(), self.ask.clone(), self.undo);
        self.node.lifecycle.clean_up(async move {
            // However long an outage is, nobody else can free a grant whose token was never sent.
            // Once its lease is over only a place can be left, which the shard's upkeep finds.
            let lease_end = Instant::now() + Duration::from_millis(ask.ttl_ms);
            while node.leave(&request, &ask.actor, ask.keep_place_ms, undo).await.is_err()
                && Instant::now() < lease_end
                && !node.lifecycle.is_closing()
            {
                tokio::time::sleep(LEAVE_PAUSE).await;
            }
        });
    }
}
