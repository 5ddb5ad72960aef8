//! Limits how many waits and streams are open, and ends them at shutdown.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Code, Problem, problem};

#[derive(Clone)]
pub struct Lifecycle(Arc<Shared>);

struct Shared {
    max_waits: usize,
    waits: Arc<Semaphore>,
    closing: CancellationToken,
    clean_ups: TaskTracker,
}

impl Lifecycle {
    pub fn new(max_waits: usize) -> Self {
        Self(Arc::new(Shared {
            max_waits,
            waits: Arc::new(Semaphore::new(max_waits)),
            closing: CancellationToken::new(),
            clean_ups: TaskTracker::new(),
        }))
    }

    /// Counts one open wait or stream until the permit is dropped.
    pub fn admit_wait(&self) -> Result<OwnedSemaphorePermit, Problem> {
        if self.is_closing() {
            return Err(Self::shutting_down());
        }
        self.0.waits.clone().try_acquire_owned().map_err(|_| {
            problem!(
                Overloaded,
                "This instance is at its limit of {} open waits and streams (--max-waits). \
                 Try again shortly.",
                self.0.max_waits
            )
        })
    }

    /// Runs a wait that changes nothing, so that shutdown can simply cut it off.
    pub async fn as_wait<T>(&self, wait: impl Future<Output = T>) -> Result<T, Problem> {
        let _permit = self.admit_wait()?;
        self.0.closing.run_until_cancelled(wait).await.ok_or_else(Self::shutting_down)
    }

    pub fn shutting_down() -> Problem {
        let detail = "This instance is shutting down. Nothing was changed; try again.";
        Problem::new(Code::ShuttingDown, detail)
    }

    pub fn close(&self) {
        self.0.closing.cancel();
        self.0.clean_ups.close();
    }

    pub fn is_closing(&self) -> bool {
        self.0.closing.is_cancelled()
    }

    pub async fn closing(&self) {
        self.0.closing.cancelled().await;
    }

    /// Ends once [`close`](Self::close) was called and no clean-up is left.
    pub async fn drained(&self) {
        self.0.clean_ups.wait().await;
    }

    /// Runs `work` in the background; shutdown gives it time to finish.
    pub fn clean_up(&self, work: impl Future<Output: Send> + Send + 'static) {
        // There is no runtime when this is called because the runtime itself is being dropped.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.0.clean_ups.spawn_on(work, &runtime);
        }
    }
}
