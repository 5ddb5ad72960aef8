//! Locks: one state machine for exclusive, shared, counted and multiple holds.
//!
//! The scripts decide who holds and who is next. This side only waits:
//! - A request is a [`ticket::Ticket`] for each lock. Dropping one takes back its place, or a grant
//!   that its caller never heard of, and nothing that a retry has since taken over.
//! - A ticket listens before it first asks, and every wake-up only makes it ask again.
//! - Waiters live by their instance's heartbeat, which is sent for a whole shard at once.
//!
//! An acquire goes from `routes/holding.rs` (its fields) through `acquire` (the wait), `ticket` (its
//! undoing) and `scripts` (the call and its answer) to `lua/lock/acquire.lua`.

mod acquire;
mod events;
mod keepalive;
#[cfg(test)]
mod model;
mod multi;
mod node;
mod quorum;
mod refusals;
mod routes;
mod scripts;
mod ticket;
mod types;
mod views;

use std::sync::Arc;
use std::time::Duration;

use utoipa_axum::router::OpenApiRouter;

use crate::http::{Lifecycle, Problem};
use crate::limits::LOCK_REPLAY_WINDOW;
use crate::store::Success;
use crate::store::positional::Memo;
use crate::store::{StoreError, Stores, Watchers, read_before_change};
use node::Node;
use scripts::{Release, Released, Renewal};
use types::{Hold, LockView, Party};

struct Locks {
    /// One store, or the three or more of RedLock.
    nodes: Vec<Arc<Node>>,
    lifecycle: Lifecycle,
    watchers: Arc<Watchers<LockView>>,
    feed: events::Feed,
    replay_window: Duration,
}

pub fn routes(
    stores: &Stores,
    lifecycle: &Lifecycle,
    replay_window: Duration,
    max_waiters: u32,
) -> OpenApiRouter {
    let main = std::slice::from_ref(&stores.main);
    let stores = if stores.redlock.is_empty() { main } else { &stores.redlock };
    let start = |store: &_| Node::start(Clone::clone(store), lifecycle.clone(), max_waiters);
    let nodes: Vec<_> = stores.iter().map(start).collect();
    routes::routes().with_state(Arc::new(Locks {
        feed: events::Feed::start(nodes.clone()),
        nodes,
        lifecycle: lifecycle.clone(),
        watchers: Watchers::new(stores, "lock"),
        replay_window: replay_window.min(LOCK_REPLAY_WINDOW),
    }))
}

/// Each operation goes to the one store, or to a majority of RedLock's.
impl Locks {
    fn single(&self) -> Option<&Arc<Node>> {
        if let [node] = &self.nodes[..] { Some(node) } else { None }
    }

    /// None if the party does not hold the lock.
    async fn renew(&self, party: &Party, renewal: Renewal) -> Result<Option<Hold>, StoreError> {
        match self.single() {
            Some(node) => node.renew(party, renewal).await,
            None => quorum::renew(&self.nodes, party, renewal).await,
        }
    }

    /// None on one store, which has run a call by the time that it is answered.
    async fn fence_bound(&self, party: &Party) -> Result<Option<u64>, StoreError> {
        match self.single() {
            Some(_) => Ok(None),
            None => quorum::fence_bound(&self.nodes, party).await.map(Some),
        }
    }

    async fn release(&self, party: &Party, release: &Release) -> Result<Released, StoreError> {
        match self.single() {
            Some(node) => node.release(party, release).await,
            None => quorum::release(&self.nodes, party, release).await,
        }
    }

    /// The id `all` means every holder.
    async fn evict(
        &self,
        party: &Party,
        actor: &str,
        memo: &Memo,
    ) -> Result<Success<u64>, Problem> {
        let bound = read_before_change(self.fence_bound(party)).await??;
        let evicted = match self.single() {
            Some(node) => node.evict(party, actor, memo, bound).await?,
            None => quorum::evict(&self.nodes, party, actor, memo, bound).await?,
        };
        evicted.ok_or_else(crate::http::idempotency_mismatch)
    }

    async fn inspect(&self, party: &Party, is_watched: bool) -> Result<LockView, StoreError> {
        match self.single() {
            Some(node) => node.inspect(party, is_watched).await,
            None => quorum::inspect(&self.nodes, party, is_watched).await,
        }
    }
}
