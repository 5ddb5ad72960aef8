//! When to ask again, and for how long.

use std::cell::Cell;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder, Retryable};
use futures_util::FutureExt;

use super::error::Error;
use crate::cli::output;

/// The wait of one request: under the idle limit of common proxies, and short enough that a
/// connection that died silently is noticed.
const LONGEST_POLL: Duration = Duration::from_secs(20);

/// Pauses that double, spread so that the clients of a restarted service do not all return at once.
/// The jitter adds up to as much again, so the longest is a second.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(Duration::from_millis(500))
    .with_jitter()
    .without_max_times();

/// How long to keep trying while the answer is "not yet" or the service is down.
pub struct WaitLimit {
    deadline: Option<Instant>,
    retry_until: Instant,
    /// Whether the service has ever answered. If not, the address may be wrong, so even a wait
    /// without a deadline ends at `retry_until`.
    answered: Cell<bool>,
}

impl WaitLimit {
    pub fn new(wait: Option<Duration>, retry_for: Duration) -> Self {
        let now = Instant::now();
        let deadline = wait.map(|wait| now + wait);
        Self { deadline, retry_until: now + retry_for, answered: Cell::new(false) }
    }

    /// What is left of the wait, in whole milliseconds as the service counts.
    pub fn left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| {
            let left = deadline.saturating_duration_since(Instant::now());
            Duration::from_millis(left.as_millis() as u64)
        })
    }

    /// The `wait` of the next request.
    pub fn next_poll(&self) -> Duration {
        self.left().min(LONGEST_POLL)
    }

    pub fn has_answered(&self) -> bool {
        self.answered.get()
    }

    pub fn note<T>(&self, answer: &Result<T, Error>) {
        if answer.as_ref().err().is_none_or(|error| error.problem().is_some()) {
            self.answered.set(true);
        }
    }

    pub fn may_retry(&self) -> bool {
        Instant::now() < self.retry_until
            || self.deadline.map_or(self.answered.get(), |_| !self.left().is_zero())
    }

    /// Repeats `attempt` through an outage, and says so once.
    pub async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut said = false;
        (|| attempt().inspect(|answer| self.note(answer)))
            .retry(PAUSES)
            .when(|error| error.is_transient() && self.may_retry())
            .notify(|error, _| {
                if !std::mem::replace(&mut said, true) {
                    output::say(&format!("still trying: {}", error.detail));
                }
            })
            .await
    }
}

/// The pauses of a loop that decides by itself when to try again.
pub struct Backoff(ExponentialBackoff);

impl Default for Backoff {
    fn default() -> Self {
        Self(PAUSES.build())
    }
}

impl Backoff {
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0.next().expect("the pauses have no end")).await;
    }
}
