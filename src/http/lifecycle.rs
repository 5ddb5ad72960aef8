//! Limits how many waits and streams are open, and ends them at shutdown.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Caller, Code, Problem, problem};

#[derive(Clone)]
pub struct Lifecycle(Arc<Shared>);

struct Shared {
    max_waits: usize,
    waits: Mutex<Waits>,
    has_several_keys: AtomicBool,
    closing: CancellationToken,
    clean_ups: TaskTracker,
}

#[derive(Default)]
struct Waits {
    all: usize,
    by_key: HashMap<String, usize>,
}

/// Counts one open wait or stream until it is dropped.
pub struct WaitPermit(Lifecycle, Arc<Caller>);

impl Drop for WaitPermit {
    fn drop(&mut self) {
        let mut waits = self.0.0.waits.lock();
        waits.all -= 1;
        *waits.by_key.get_mut(self.1.actor()).expect("it was counted") -= 1;
    }
}

impl Lifecycle {
    pub fn new(max_waits: usize) -> Self {
        Self(Arc::new(Shared {
            max_waits,
            waits: Mutex::default(),
            has_several_keys: AtomicBool::new(false),
            closing: CancellationToken::new(),
            clean_ups: TaskTracker::new(),
        }))
    }

    pub fn set_several_keys(&self, has_several_keys: bool) {
        self.0.has_several_keys.store(has_several_keys, Ordering::Relaxed);
    }

    /// How much one API key may use of something that all keys need: half, unless it is the only key.
    pub fn share_of(&self, all: usize) -> usize {
        if self.0.has_several_keys.load(Ordering::Relaxed) { all.div_ceil(2) } else { all }
    }

    pub fn max_waits_of(&self, caller: &Caller) -> usize {
        caller.max_waits.unwrap_or_else(|| self.share_of(self.0.max_waits)).min(self.0.max_waits)
    }

    pub fn admit_wait(&self, caller: &Arc<Caller>) -> Result<WaitPermit, Problem> {
        if self.is_closing() {
            return Err(Self::shutting_down());
        }
        let (Waits { all, by_key }, key) = (&mut *self.0.waits.lock(), caller.actor());
        let own = by_key.entry(key.into()).or_default();
        if *all >= self.0.max_waits {
            return Err(problem!(
                Overloaded,
                "This instance is at its limit of {all} open waits and streams (--max-waits). \
                 Try again shortly."
            ));
        } else if *own >= self.max_waits_of(caller) {
            return Err(problem!(
                Overloaded,
                "The API key {key:?} is at its limit of {} open waits and streams on this instance \
                 (`max_waits` in the keys file). Try again shortly.",
                self.max_waits_of(caller)
            ));
        }
        (*all, *own) = (*all + 1, *own + 1);
        Ok(WaitPermit(self.clone(), caller.clone()))
    }

    /// Runs a wait that changes nothing, so that shutdown can simply cut it off.
    pub async fn as_wait<T>(
        &self,
        caller: &Arc<Caller>,
        wait: impl Future<Output = T>,
    ) -> Result<T, Problem> {
        let _permit = self.admit_wait(caller)?;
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
