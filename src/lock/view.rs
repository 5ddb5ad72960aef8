//! What the service does with the holds and views that `lua/lock/lib/view.lua` gives.

use std::time::Duration;

use tokio::time::Instant;

use super::token::Target;
pub use crate::api::{Freeze, Hold, Holder, LockView, Mode, Reentries, Waiter};
use crate::store::StoreError;

/// An answer that leaves this soon shows the `ttl_ms` that the store gave, which is the whole `ttl`.
const PROMPT: Duration = Duration::from_millis(40);

impl Hold {
    pub fn generation(&self) -> u64 {
        self.counts.as_ref().map_or(0, |counts| counts.generation)
    }

    /// Takes the time since the store was asked off `ttl_ms`. Fails if the lease is over by now.
    pub fn update_ttl(&mut self) -> Result<(), StoreError> {
        let left = self.ends_at.saturating_duration_since(Instant::now());
        if left.as_millis() == 0 || left + PROMPT < Duration::from_millis(self.ttl_ms) {
            self.ttl_ms = left.as_millis() as u64;
        }
        if self.ttl_ms > 0 {
            return Ok(());
        }
        let why = "it was so slow that the lease ran out first; a longer `ttl` would outlast that";
        Err(StoreError::Unknown(why.into()))
    }
}

impl LockView {
    /// Sets `mine` for a caller other than the one for whom the view was read.
    pub fn seen_by(mut self, target: &Target) -> Self {
        let is_own = |id: &String| target.id.as_ref() == Some(id);
        self.holders.iter_mut().for_each(|holder| holder.mine = is_own(&holder.id));
        self.waiters.iter_mut().for_each(|waiter| waiter.mine = is_own(&waiter.id));
        self
    }
}
