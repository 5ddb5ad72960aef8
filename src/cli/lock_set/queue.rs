//! Waiting for one lock, through cut connections and restarts of the service.

use std::cell::Cell;
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::Value;

use super::hold::Hold;
use super::progress::{self, Progress};
use crate::cli::client::{ANSWER_TIMEOUT, Backoff, Client, Error};
use crate::cli::failure::{BUSY, Failure};
use crate::cli::values;

/// The wait of one request: under the idle limit of common proxies, and short enough that a
/// connection that died silently is noticed.
const LONGEST_POLL: Duration = Duration::from_secs(20);

/// How long to keep trying while the lock is busy or the service is down.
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
    fn left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| {
            let left = deadline.saturating_duration_since(Instant::now());
            Duration::from_millis(left.as_millis() as u64)
        })
    }

    fn note<T>(&self, answer: &Result<T, Error>) {
        if answer.as_ref().err().is_none_or(|error| error.problem().is_some()) {
            self.answered.set(true);
        }
    }

    fn may_retry(&self) -> bool {
        Instant::now() < self.retry_until
            || self.deadline.map_or(self.answered.get(), |_| !self.left().is_zero())
    }

    /// Repeats `attempt` through an outage.
    pub async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut pause = Backoff::default();
        loop {
            let answer = attempt().await;
            self.note(&answer);
            match answer {
                Err(error) if error.is_transient() && self.may_retry() => pause.wait().await,
                answer => return answer,
            }
        }
    }
}

/// Asks for the lock until it is granted. The token is the caller's own, so asking again is safe,
/// and resumes at the place that was kept.
pub async fn wait(
    client: &Client,
    hold: &mut Hold,
    mut fields: Value,
    keep_place: Duration,
    limit: &WaitLimit,
    quiet: bool,
) -> Result<(), Failure> {
    let mut progress = Progress::new(client, hold.clone(), quiet);
    let mut keep_place = Some(values::duration_field(keep_place));
    let mut pause = Backoff::default();
    // The first try does not wait, so that its refusal can say at once who holds the lock.
    let mut queued = false;
    loop {
        let poll = if queued { limit.left().min(LONGEST_POLL) } else { Duration::ZERO };
        fields["wait"] = values::duration_field(poll).into();
        fields["keep_place"] = keep_place.clone().filter(|_| !poll.is_zero()).into();
        let request = hold.request(client, Method::POST, None).json(&fields);
        let sent = Instant::now();
        let answer = progress.during(client.try_once(request.timeout(poll + ANSWER_TIMEOUT))).await;
        limit.note(&answer);
        let Err(error) = answer else {
            progress.granted();
            return Ok(());
        };
        if let Some(problem) = error.problem().filter(|_| error.is("lock_busy")) {
            if limit.left().is_zero() {
                let state = progress::holders(&problem["lock"]);
                return Err(Failure::new(BUSY, format!("{} is busy: {state}", hold.name)));
            }
            queued = true;
            progress.update(progress::describe(&problem["lock"]));
        } else if error.is("unsupported") && !fields["keep_place"].is_null() {
            // RedLock has no queue to keep a place in.
            keep_place = None;
        } else if error.is_transient() && (!poll.is_zero() || limit.may_retry()) {
            // A poll that is cut is always followed by another try, so that only a try that does
            // not wait decides between "busy" and "unreachable".
            if sent.elapsed() > Duration::from_millis(250) && !poll.is_zero() {
                pause = Backoff::default();
            } else {
                progress.update(error.detail);
            }
            pause.wait().await;
        } else {
            // There is nothing to release if no request arrived, or if a later request with this
            // token has taken over the place.
            if error.is("superseded") || !limit.answered.get() && !error.may_have_arrived() {
                hold.must_release = false;
            }
            return Err(error.into());
        }
    }
}
