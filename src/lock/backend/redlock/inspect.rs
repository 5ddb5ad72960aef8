//! Merges the nodes' views of a lock into one.

use std::cmp::Reverse;

use super::nodes::RedLock;
use crate::lock::backend::majority::Poll;
use crate::lock::token::Target;
use crate::lock::view::{Holder, LockView};
use crate::store::StoreError;

impl RedLock {
    /// Shows each holder that a majority has or, where nodes are silent, may have.
    pub async fn inspect(&self, target: &Target, is_watched: bool) -> Result<LockView, StoreError> {
        let poll = Poll::of_any_majority(&self.nodes, |node| {
            let target = target.clone();
            async move { node.inspect(&target, is_watched).await }
        });
        let poll = poll.await.answered(false)?;
        let mut holders: Vec<_> = poll.answers.iter().flat_map(|view| &view.holders).collect();
        // A node that got the hold from a repeated acquire may lack its owner.
        holders.sort_by_key(|Holder { id, hold, .. }| {
            (hold.fence, id, Reverse(hold.generation()), hold.owner.is_none(), hold.ttl_ms)
        });
        holders.dedup_by_key(|holder| (holder.hold.fence, &holder.id));
        holders.retain(|holder| {
            poll.may_have_majority(|view| {
                view.holders
                    .iter()
                    .any(|it| it.id == holder.id && it.hold.fence == holder.hold.fence)
            })
        });
        let is_frozen = !poll.has_majority(|view| view.freeze.is_none());
        let damaged = poll.answers.iter().any(|view| view.damaged)
            && poll.may_have_majority(|view| view.damaged);
        let mut view = LockView {
            name: target.name.clone(),
            locked: damaged || !holders.is_empty(),
            damaged,
            freeze: poll.answers.iter().find_map(|view| view.freeze.clone()).filter(|_| is_frozen),
            mode: holders.first().map(|holder| holder.hold.mode),
            holder_count: holders.len() as u64,
            newest_fence: holders.last().map(|holder| holder.hold.fence),
            holders: holders.into_iter().take(100).cloned().collect(),
            ..LockView::default()
        };
        // A node lists only its first holders. Beyond those, one node's figures have to do.
        let fullest = poll.answers.iter().max_by_key(|view| view.holder_count).expect("a majority");
        if view.locked && fullest.holder_count > fullest.holders.len() as u64 {
            (view.holder_count, view.newest_fence) = (fullest.holder_count, fullest.newest_fence);
        }
        Ok(view)
    }
}
