//! Renewing holds, and knowing how long they are sure to last.

use std::time::{Duration, Instant};

use futures_util::future::{LocalBoxFuture, join_all};
use futures_util::stream::{FuturesUnordered, StreamExt};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::hold::Hold;
use crate::cli::client::{Client, Error};
use crate::cli::failure::Failure;
use crate::cli::{output, values};

/// Even a long lease is renewed this often, because only a renewal notices an eviction.
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);

/// What each renewal asks for.
#[derive(Clone, Copy)]
pub struct Renewal {
    pub ttl: Duration,
    /// The lease must last at least until this instant.
    pub until: Option<Instant>,
}

/// A time for which the service has confirmed every hold.
pub struct Lease {
    /// When the requests were sent. The service started counting no earlier.
    pub start: Instant,
    pub length: Duration,
    pub grants: Vec<Value>,
}

impl Lease {
    pub fn end(&self) -> Instant {
        self.start + self.length
    }
}

pub async fn renew(client: &Client, holds: Vec<Hold>, renewal: Renewal) -> Result<Lease, Error> {
    let start = Instant::now();
    let ttl = renewal.ttl.max(renewal.until.unwrap_or(start).saturating_duration_since(start));
    let fields = json!({ "ttl": values::duration_field(ttl) });
    let requests = holds.iter().map(|hold| hold.request(client, Method::POST, Some("renew")));
    let mut answers =
        join_all(requests.map(|request| client.try_once(request.json(&fields)))).await;

    // Report a lost hold ahead of any other error.
    let is_lost =
        |answer: &Result<_, Error>| answer.as_ref().is_err_and(|error| error.is("not_held"));
    if let Some(index) = answers.iter().position(is_lost) {
        let mut lost = answers.swap_remove(index).expect_err("it is lost");
        lost.detail = format!("the lock {} is lost", holds[index].name);
        return Err(lost);
    }
    let grants = answers.into_iter().collect::<Result<Vec<_>, _>>()?;
    // `None` sorts first, so one answer without a lease confirms nothing.
    let shortest_ms = grants.iter().map(|grant| grant["ttl_ms"].as_u64()).min().flatten();
    let length =
        Duration::from_millis(shortest_ms.ok_or_else(|| client.not_lockstock(StatusCode::OK))?);
    Ok(Lease { start, length, grants })
}

/// Renews for as long as `next` is polled. It has no task of its own, so no renewal can outlive it.
pub struct Renewer<'a> {
    client: &'a Client,
    holds: Vec<Hold>,
    renewal: Renewal,
    due: Instant,
    /// Rounds of renewals run concurrently, so that a hung one does not delay the next.
    rounds: FuturesUnordered<LocalBoxFuture<'a, Result<Lease, Error>>>,
    failing: bool,
}

impl<'a> Renewer<'a> {
    pub fn new(client: &'a Client, holds: Vec<Hold>, renewal: Renewal) -> Self {
        let due = Instant::now() + Self::interval(renewal);
        Self { client, holds, renewal, due, rounds: FuturesUnordered::new(), failing: false }
    }

    fn interval(renewal: Renewal) -> Duration {
        (renewal.ttl / 5).min(LONGEST_INTERVAL)
    }

    /// The next confirmed lease. Fails only when the service says that a lock is lost.
    /// It is cancel safe.
    pub async fn next(&mut self) -> Result<Lease, Failure> {
        if self.holds.is_empty() {
            return std::future::pending().await;
        }
        let interval = Self::interval(self.renewal);
        loop {
            let outcome = tokio::select! {
                () = tokio::time::sleep_until(self.due.into()) => {
                    self.due = Instant::now() + interval;
                    self.rounds.push(Box::pin(renew(self.client, self.holds.clone(), self.renewal)));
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
                Err(error) if error.is("not_held") => return Err(error.into()),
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
