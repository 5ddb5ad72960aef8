//! Renewing holds, and knowing how long they are sure to last.

use std::time::{Duration, Instant};

use futures_util::future::{LocalBoxFuture, join_all};
use futures_util::stream::{FuturesUnordered, StreamExt};

use super::hold::Hold;
use crate::api::{Code, Grant};
use crate::cli::client::{Answer, Client, Error};
use crate::cli::failure::Failure;
use crate::cli::output;

/// Even a long lease is renewed this often, because only a renewal notices an eviction.
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);

/// A time for which the service has confirmed every hold.
pub struct Lease {
    /// When the requests were sent. The service started counting no earlier.
    pub start: Instant,
    pub length: Duration,
    pub grants: Vec<Answer<Grant>>,
}

impl Lease {
    pub fn end(&self) -> Instant {
        self.start + self.length
    }
}

/// Renews each hold for its `ttl`, or up to `until` if that is later.
pub async fn renew(client: &Client, holds: Vec<Hold>, until: Instant) -> Result<Lease, Error> {
    let start = Instant::now();
    let at_least = until.saturating_duration_since(start);
    let requests = holds.iter().map(|hold| hold.renew(client, Some(hold.ttl.max(at_least))));
    let mut answers = join_all(requests.map(|request| client.try_once(request))).await;

    // Report a lost hold ahead of any other error.
    let is_lost = |answer: &Result<_, Error>| answer.as_ref().is_err_and(|it| it.is(Code::NotHeld));
    if let Some(index) = answers.iter().position(is_lost) {
        let mut lost = answers.swap_remove(index).err().expect("it is lost");
        lost.detail = format!("the lock {} is lost", holds[index].name);
        return Err(lost);
    }
    let grants = answers.into_iter().collect::<Result<Vec<Answer<Grant>>, _>>()?;
    let shortest_ms = grants.iter().map(|grant| grant.hold.ttl_ms).min().unwrap_or(0);
    Ok(Lease { start, length: Duration::from_millis(shortest_ms), grants })
}

/// Renews for as long as `next` is polled. It has no task of its own, so no renewal can outlive it.
pub struct Renewer<'a> {
    client: &'a Client,
    holds: Vec<Hold>,
    until: Instant,
    interval: Duration,
    due: Instant,
    /// Rounds of renewals run concurrently, so that a hung one does not delay the next.
    rounds: FuturesUnordered<LocalBoxFuture<'a, Result<Lease, Error>>>,
    failing: bool,
}

impl<'a> Renewer<'a> {
    pub fn new(client: &'a Client, holds: Vec<Hold>, until: Instant) -> Self {
        let interval = holds.iter().map(|hold| hold.ttl / 5).fold(LONGEST_INTERVAL, Duration::min);
        let (due, rounds) = (Instant::now() + interval, FuturesUnordered::new());
        Self { client, holds, until, interval, due, rounds, failing: false }
    }

    /// The next confirmed lease. Fails only when the service says that a lock is lost.
    /// It is cancel safe.
    pub async fn next(&mut self) -> Result<Lease, Failure> {
        if self.holds.is_empty() {
            return std::future::pending().await;
        }
        let interval = self.interval;
        loop {
            let outcome = tokio::select! {
                () = tokio::time::sleep_until(self.due.into()) => {
                    self.due = Instant::now() + interval;
                    self.rounds.push(Box::pin(renew(self.client, self.holds.clone(), self.until)));
                    continue;
                }
                Some(outcome) = self.rounds.next() => outcome,
            };
            match outcome {
                Ok(lease) => {
                    if std::mem::take(&mut self.failing) {
                        output::say("renewing works again");
                    }
                    return Ok(lease);
                }
                Err(error) if error.is(Code::NotHeld) => return Err(error.into()),
                Err(error) => {
                    if !std::mem::replace(&mut self.failing, true) {
                        output::say(&format!("cannot renew, still trying: {}", error.detail));
                    }
                    self.due = self.due.min(Instant::now() + interval / 4);
                }
            }
        }
    }
}
