//! What the service does with the holds and views that `lua/lock/lib/view.lua` gives.

use std::time::Duration;

use tokio::time::Instant;

use super::request::Options;
use super::token::Target;
use crate::api::Timestamp;
pub use crate::api::{Freeze, Hold, Holder, LockView, Mode, Reentries, Waiter};
use crate::store::{StoreError, StoreTime};

/// An answer that leaves this soon shows the `ttl_ms` that the store gave, which is the whole `ttl`.
const PROMPT: Duration = Duration::from_millis(40);

impl Hold {
    /// The exclusive hold that an acquire with these options was granted at `time`.
    pub fn of_new_lock(fence: u64, options: &Options, time: StoreTime) -> Self {
        let deadline_ms = time.now_ms + options.ttl_ms;
        Self {
            owner: options.owner.clone(),
            mode: Mode::Exclusive,
            count: 1,
            slot: None,
            members: None,
            fence,
            ttl_ms: options.ttl_ms,
            acquired_at: Timestamp(time.now_ms),
            expires_at: Timestamp(deadline_ms),
            asked_ttl_ms: options.ttl_ms,
            waited_ms: None,
            outdates_waiters: false,
            counts: None,
            ends_at: time.instant_of(deadline_ms),
        }
    }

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
