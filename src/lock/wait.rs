//! How an acquire sleeps between its attempts, and what ends its wait.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::error::{LockError, Refusal};
use crate::http::{Caller, Lifecycle, Problem, Timestamp, WaitPermit};
use crate::store::{Halt, StoreError};

/// The time between attempts while the store is down, and while it is halted.
const OUTAGE_PAUSE: Duration = Duration::from_millis(100);
const HALT_PAUSE: Duration = Duration::from_millis(500);
/// A waiter that nobody wakes asks again after this long, in case its queue was deleted by hand.
const RECHECK_SECONDS: std::ops::Range<u64> = 30..60;

pub struct Wait {
    deadline: Instant,
    /// Notified when the request should ask again.
    pub wake: Arc<Notify>,
    hung_up: CancellationToken,
    lifecycle: Lifecycle,
    /// None if the request does not want to wait. One that is not admitted still gets one attempt.
    admission: Option<Result<WaitPermit, Box<Problem>>>,
}

impl Wait {
    pub fn new(
        length: Duration,
        caller: &Arc<Caller>,
        hung_up: CancellationToken,
        lifecycle: Lifecycle,
    ) -> Self {
        let admission = (!length.is_zero()).then(|| lifecycle.admit_wait(caller).map_err(Box::new));
        let deadline = Instant::now() + length;
        Self { deadline, wake: Arc::default(), hung_up, lifecycle, admission }
    }

    pub fn has_time(&self) -> bool {
        matches!(self.admission, Some(Ok(_))) && Instant::now() < self.deadline
    }

    pub fn has_caller(&self) -> bool {
        !self.hung_up.is_cancelled()
    }

    pub async fn until_woken(&self) -> Result<(), LockError> {
        // The sleep ends on a whole second, so that many waiters' attempts share a run.
        let past_second = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
        let seconds = Duration::from_secs(rand::random_range(RECHECK_SECONDS));
        self.sleep(seconds - Duration::from_nanos(past_second.into())).await
    }

    /// Pauses before another attempt, or fails with `error` if the time is over.
    pub async fn retry_after(&self, error: StoreError) -> Result<(), LockError> {
        match error {
            _ if !self.has_time() => Err(error.into()),
            StoreError::Halted(halt) if self.outlasts(halt) => self.sleep(HALT_PAUSE).await,
            // Only an admin can help, so the caller hears of it at once.
            StoreError::Halted(_) => Err(error.into()),
            _ => self.sleep(OUTAGE_PAUSE).await,
        }
    }

    fn outlasts(&self, halt: Halt) -> bool {
        let left = Timestamp(halt.leases_end_ms).time_left().unwrap_or_default();
        !halt.is_lasting && Instant::now() + left < self.deadline
    }

    /// Sleeps until it is woken or its time is over, but for no more than `longest`.
    pub async fn sleep(&self, longest: Duration) -> Result<(), LockError> {
        tokio::select! {
            biased;
            // Nobody reads the answer to a caller who has hung up, so any error will do.
            () = self.hung_up.cancelled() => {}
            () = self.lifecycle.closing() => {}
            () = self.wake.notified() => return Ok(()),
            () = sleep_until(self.deadline.min(Instant::now() + longest)) => return Ok(()),
        }
        Err(LockError::CannotWait(Lifecycle::shutting_down()))
    }

    /// A request that was not allowed to wait is told that, and not that the lock is busy.
    pub fn refused(&self, name: &str, refusal: Refusal) -> LockError {
        match (&self.admission, refusal) {
            (Some(Err(problem)), refusal) if refusal.is_temporary() => {
                LockError::CannotWait((**problem).clone())
            }
            (_, refusal) => refusal.of(name),
        }
    }
}
