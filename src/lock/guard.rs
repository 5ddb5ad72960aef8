//! Undoes an acquire whose caller is not told of its outcome.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::request::{Acquire, Attempt, Undo};
use super::scripts::{LockStore, Progress};
use super::view::Hold;
use crate::metrics;
use crate::store::{StoreError, Success, arguments};

const LEAVE_PAUSE: Duration = Duration::from_millis(250);
/// For how long an undo is tried if its grant may have left more than a lease.
const CLAIM_PATIENCE: Duration = Duration::from_hours(1);
pub const LONGEST_LEAVE_PAUSE: Duration = Duration::from_secs(30);

/// The holds of an acquire, in the order of its locks. They are undone unless the guards are disarmed.
pub type Grants = (Vec<Success<Hold>>, Vec<Guard>);

/// Makes the attempts of one acquire on one store. When it is dropped, it takes back the place or
/// the grant that they left there, unless it was [disarmed](Self::disarm).
pub struct Guard {
    store: Arc<LockStore>,
    pub acquire: Arc<Acquire>,
    undo: Undo,
    can_be_woken: bool,
    pub had_place: bool,
    /// Whether the store may have a place or a grant of this request.
    needs_undo: bool,
    is_queued: bool,
}

impl Guard {
    /// A request that may get a place needs `wake`. It listens before it first asks, so that no
    /// notification can come too early.
    pub fn new(
        store: &Arc<LockStore>,
        acquire: Acquire,
        undo: Undo,
        wake: Option<&Arc<Notify>>,
    ) -> Self {
        if let Some(wake) = wake {
            store.waiters.add(&acquire, wake.clone());
        }
        Self {
            store: store.clone(),
            acquire: Arc::new(acquire),
            undo,
            can_be_woken: wake.is_some(),
            had_place: false,
            needs_undo: false,
            is_queued: false,
        }
    }

    pub fn name(&self) -> &str {
        &self.acquire.target.name
    }

    /// This must be awaited to its end. An undo that was sent meanwhile could overtake it.
    pub async fn attempt(&mut self, attempt: Attempt) -> Result<Progress, StoreError> {
        self.attempt_with(attempt, arguments! {}).await
    }

    /// `more` has the arguments that the backend's own script takes.
    pub async fn attempt_with(
        &mut self,
        attempt: Attempt,
        more: impl Serialize,
    ) -> Result<Progress, StoreError> {
        let attempt = Attempt { had_place: self.had_place, ..attempt };
        let progress = self.store.acquire_with(&self.acquire, attempt, more).await;
        match &progress {
            Ok(Progress::Queued | Progress::Ready { hold: None, .. }) => {
                (self.had_place, self.needs_undo) = (true, true);
            }
            Ok(Progress::Granted(_)) | Err(StoreError::Unknown(_)) => self.needs_undo = true,
            _ => {}
        }
        if let Ok(progress) = &progress {
            self.set_queued(matches!(progress, Progress::Queued));
        }
        progress
    }

    /// Undoes the attempts now. The next attempt starts afresh.
    async fn undo(&mut self, is_refused: bool) -> Result<(), StoreError> {
        if self.needs_undo {
            self.store.leave(&self.acquire, self.undo, is_refused).await?;
        }
        (self.had_place, self.needs_undo) = (false, false);
        self.set_queued(false);
        Ok(())
    }

    /// Leaves the store as it is, because the caller is being told of the outcome.
    pub fn disarm(mut self) {
        self.needs_undo = false;
    }

    /// The grant's answer does not wait for this. None of those waiters can be granted meanwhile.
    pub fn outdate_waiters(&self) {
        let (store, acquire) = (self.store.clone(), self.acquire.clone());
        self.store.lifecycle.clean_up(async move {
            if let Err(error) = store.outdate_waiters(&acquire).await {
                let lock = &acquire.target.name;
                tracing::warn!(%error, lock, "outdated waiters will be told only when they next ask");
            }
        });
    }

    fn set_queued(&mut self, is_queued: bool) {
        if std::mem::replace(&mut self.is_queued, is_queued) != is_queued {
            metrics::WAITERS.inc_by(if is_queued { 1 } else { -1 });
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.set_queued(false);
        if self.can_be_woken {
            self.store.waiters.remove(&self.acquire);
        }
        if !self.needs_undo {
            return;
        }
        let (store, acquire, undo) = (self.store.clone(), self.acquire.clone(), self.undo);
        self.store.lifecycle.clean_up(async move {
            if let Err(error) = leave_patiently(&store, &acquire, undo).await {
                let lock = &acquire.target.name;
                tracing::warn!(
                    target: "lockstock::repeating",
                    ?lock,
                    %error,
                    "cannot undo an acquire whose caller has gone"
                );
            }
        });
    }
}

/// Nobody else can free a grant whose token was never sent, so this tries through an outage. Once the
/// lease is over only a place can be left, which upkeep finds, or a sequence or a longer history.
async fn leave_patiently(
    store: &LockStore,
    acquire: &Acquire,
    undo: Undo,
) -> Result<(), StoreError> {
    let lease = Duration::from_millis(acquire.options.ttl_ms);
    let outlasts_lease = acquire.options.sequence.is_some() || acquire.options.history_ms > 0;
    let patience = if outlasts_lease { lease.max(CLAIM_PATIENCE) } else { lease };
    let started = Instant::now();
    loop {
        let Err(error) = store.leave(acquire, undo, false).await else { return Ok(()) };
        if started.elapsed() >= patience || store.lifecycle.is_closing() {
            return Err(error);
        }
        let pause = (started.elapsed() / 10).clamp(LEAVE_PAUSE, LONGEST_LEAVE_PAUSE);
        // A shutdown cuts the pause short, for one last try.
        let _ = tokio::time::timeout(pause, store.lifecycle.closing()).await;
    }
}

/// Undoes several acquires together. A hold stays if a `GET` has reported it as `mine`, since its
/// caller may be using it. With `is_refused` it ends too: the caller is about to be told that nothing was taken.
pub async fn undo_all(
    guards: impl IntoIterator<Item = &mut Guard>,
    is_refused: bool,
) -> Result<(), StoreError> {
    let undos: Vec<_> = guards.into_iter().map(|guard| guard.undo(is_refused)).collect();
    futures_util::future::join_all(undos).await.into_iter().collect()
}
