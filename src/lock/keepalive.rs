//! The watchdog: renews a hold for as long as its stream is open.
//!
//! It never releases. A cut connection does not prove that the job has stopped.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::error::LockError;
use super::request::Renewal;
use super::service::Locks;
use super::view::Hold;
use crate::http::Caller;

/// How soon the end of a hold is noticed between renewals.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// A reader this many events behind is dropped, not buffered for.
const BACKLOG: usize = 64;

pub enum Update {
    Renewed(Hold),
    /// With the reason.
    Ended(&'static str),
}

/// The lease as last confirmed, counted from when that request was sent.
struct Lease {
    renew_at: Instant,
    /// This is early enough that the holder hears of the loss while it still holds.
    give_up_at: Instant,
}

impl Lease {
    fn new(hold: &Hold, sent: Instant) -> Self {
        let left = hold.ends_at.saturating_duration_since(sent);
        let period = Duration::from_millis(hold.asked_ttl_ms).min(left) / 3;
        Self { renew_at: sent + period, give_up_at: hold.ends_at - (period / 2).min(CHECK_EVERY) }
    }
}

impl Locks {
    pub(super) async fn keep_alive(
        self: Arc<Self>,
        renewal: Renewal,
        max: Duration,
        caller: &Arc<Caller>,
    ) -> Result<mpsc::Receiver<Update>, LockError> {
        let permit = self.lifecycle.admit_wait(caller).map_err(LockError::CannotWait)?;
        let sent = Instant::now();
        let hold = self.renew(&renewal).await?;
        // A later hold of the same token is not this stream's to renew.
        let renewal = Renewal { fence: Some(hold.fence), ..renewal };
        let (updates, stream) = mpsc::channel(BACKLOG);
        let _ = updates.try_send(Update::Renewed(hold.clone()));
        tokio::spawn(async move {
            let _permit = permit;
            let reason = tokio::select! {
                biased;
                () = updates.closed() => None,
                () = self.lifecycle.closing() => Some("shutting_down"),
                () = sleep_until(sent + max) => Some("max"),
                reason = self.renew_until_lost(&renewal, &hold, sent, &updates) => reason,
            };
            if let Some(reason) = reason {
                let _ = updates.try_send(Update::Ended(reason));
            }
        });
        Ok(stream)
    }

    /// Gives the reason why the hold is lost, or None if the reader has stopped reading.
    async fn renew_until_lost(
        &self,
        renewal: &Renewal,
        first: &Hold,
        sent: Instant,
        updates: &mpsc::Sender<Update>,
    ) -> Option<&'static str> {
        let mut lease = Lease::new(first, sent);
        let mut next = lease.renew_at.min(sent + CHECK_EVERY);
        loop {
            sleep_until(next.min(lease.give_up_at)).await;
            let sent = Instant::now();
            if sent >= lease.give_up_at {
                return Some("store_unavailable");
            }
            let is_due = sent >= lease.renew_at;
            // A check that hangs must not hold up the renewal.
            let (call, limit) = match is_due {
                true => (renewal.clone(), lease.give_up_at),
                false => (renewal.check(), lease.renew_at),
            };
            match timeout_at(limit, self.backend.renew(&call)).await {
                Ok(Ok(Ok(mut hold))) => {
                    if is_due && hold.update_ttl().is_ok() {
                        lease = Lease::new(&hold, sent);
                        updates.try_send(Update::Renewed(hold)).ok()?;
                    }
                    next = lease.renew_at.min(sent + CHECK_EVERY);
                }
                Ok(Ok(Err(_))) => return Some("not_held"),
                _ if is_due => next = Instant::now() + RETRY_PAUSE,
                _ => next = lease.renew_at.min(sent + CHECK_EVERY),
            }
        }
    }
}
