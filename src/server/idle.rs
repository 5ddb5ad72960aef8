//! Tracks which connections have no request in progress, so that one can close when room is needed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use axum::body::{Bytes, HttpBody};
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use axum::response::Response;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// A connection that was active more recently may have its next request on the way.
const LEAST_IDLE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct IdleConnections {
    /// Since when each is idle, and its `close`. The lowest number has been idle longest.
    by_number: Mutex<BTreeMap<u64, (Instant, CancellationToken)>>,
    last_number: AtomicU64,
    close_after_next_answer: AtomicBool,
}

impl IdleConnections {
    /// Tracks a new connection, which is idle until its first request has arrived.
    pub fn track(self: &Arc<Self>, close: CancellationToken) -> Arc<Activity> {
        let activity = Activity { all: self.clone(), number: AtomicU64::new(0), close };
        activity.become_idle();
        Arc::new(activity)
    }

    /// Closes the connection that has been idle longest, and returns true. If all are in use, the
    /// next one to be answered closes after that answer.
    pub fn close_one(&self) -> bool {
        let mut idle = self.by_number.lock();
        let longest = idle.first_entry().filter(|entry| entry.get().0.elapsed() >= LEAST_IDLE);
        let is_closing = longest.map(|entry| entry.remove().1.cancel()).is_some();
        self.close_after_next_answer.store(!is_closing, Relaxed);
        is_closing
    }
}

/// Whether one connection is idle.
pub struct Activity {
    all: Arc<IdleConnections>,
    /// Its entry among the idle connections, or 0 while it is busy.
    number: AtomicU64,
    /// Tells the connection to close as soon as it has no request in progress.
    pub close: CancellationToken,
}

impl Activity {
    pub fn become_busy(&self) {
        self.all.by_number.lock().remove(&self.number.swap(0, Relaxed));
    }

    fn become_idle(&self) {
        let mut idle = self.all.by_number.lock();
        let number = self.all.last_number.fetch_add(1, Relaxed) + 1;
        idle.remove(&self.number.swap(number, Relaxed));
        idle.insert(number, (Instant::now(), self.close.clone()));
    }

    /// Keeps the connection busy until the answer's body has been sent, which for a stream is long.
    pub fn answer(
        self: Arc<Self>,
        mut response: Response,
    ) -> Response<impl HttpBody<Data = Bytes, Error = axum::Error>> {
        let must_close = &self.all.close_after_next_answer;
        if must_close.load(Relaxed) && must_close.swap(false, Relaxed) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        // The body owns this guard through the closure, so the guard is dropped with it.
        let busy = scopeguard::guard(self, |activity| activity.become_idle());
        response.map(|body| {
            body.map_err(move |error| {
                let _busy = &busy;
                error
            })
        })
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.become_busy();
    }
}
