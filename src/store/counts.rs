//! Counts the store in the background, once for all who ask.
//!
//! A small store is counted afresh for each request. A large one is counted again and again for as long as
//! anybody asks, and requests get the latest count.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use super::{Pacer, StoreError};

const FEW_ENTRIES: u64 = 5000;
/// Counts begin this far apart for each entry, so that they take a like share of a store of any size.
const TIME_PER_ENTRY: Duration = Duration::from_micros(200);
/// The next count is to have ended when the last is this old. Callers are promised a minute.
const OLDEST: Duration = Duration::from_secs(52);
/// Counting goes on for this long after the last request, which outlasts any usual scrape interval.
const KEPT_UP: Duration = Duration::from_secs(5 * 60);
/// How long a request waits if there is no count yet.
pub const COUNT_WAIT: Duration = Duration::from_secs(4);

pub trait Totals: Clone + Send + Sync + 'static {
    /// How many things had to be counted.
    fn entries(&self) -> u64;
}

#[derive(Clone)]
pub struct Count<T> {
    pub totals: T,
    pub began: Instant,
    pub ended: Instant,
}

/// Counts the names that start with one of these prefixes.
type CountUnder<T> = dyn Fn(Vec<String>) -> BoxFuture<'static, Result<T, StoreError>> + Send + Sync;

pub struct Counts<T> {
    pacer: Arc<Pacer>,
    count: Box<CountUnder<T>>,
    /// One for each set of prefixes. Those come from API keys, so they are few.
    counters: Mutex<HashMap<Vec<String>, Arc<Counter<T>>>>,
}

struct Counter<T> {
    count_now: Notify,
    asked_at: Mutex<Instant>,
    latest: watch::Sender<Option<Count<Result<T, StoreError>>>>,
}

fn is_large<T: Totals>(totals: &Result<T, StoreError>) -> bool {
    totals.as_ref().is_ok_and(|totals| totals.entries() > FEW_ENTRIES)
}

impl<T: Totals> Counts<T> {
    pub fn new<F>(
        pacer: &Arc<Pacer>,
        count: impl Fn(Vec<String>) -> F + Send + Sync + 'static,
    ) -> Arc<Self>
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let count: Box<CountUnder<T>> = Box::new(move |prefixes| Box::pin(count(prefixes)));
        Arc::new(Self { pacer: pacer.clone(), count, counters: Mutex::default() })
    }

    /// The count goes on if `wait` is too short for it, so that a later request gets it.
    pub async fn latest(
        self: &Arc<Self>,
        prefixes: Vec<String>,
        wait: Duration,
    ) -> Result<Count<T>, StoreError> {
        let (arrived, counter) = (Instant::now(), self.counter(prefixes));
        let is_usable = |count: &Option<Count<_>>| {
            count.as_ref().is_some_and(|count| count.began >= arrived || is_large(&count.totals))
        };
        let mut latest = counter.latest.subscribe();
        if !is_usable(&latest.borrow()) {
            counter.count_now.notify_one();
        }
        let Ok(Ok(count)) = timeout(wait, latest.wait_for(is_usable)).await else {
            return Err(self.pacer.refusal_of_count());
        };
        let Count { totals, began, ended } = count.clone().expect("it is usable");
        Ok(Count { totals: totals?, began, ended })
    }

    fn counter(self: &Arc<Self>, prefixes: Vec<String>) -> Arc<Counter<T>> {
        let mut counters = self.counters.lock();
        let counter = counters.entry(prefixes).or_insert_with_key(|prefixes| {
            let counter = Arc::new(Counter {
                count_now: Notify::new(),
                asked_at: Mutex::new(Instant::now()),
                latest: watch::Sender::new(None),
            });
            tokio::spawn(self.clone().keep_up(prefixes.clone(), counter.clone()));
            counter
        });
        *counter.asked_at.lock() = Instant::now();
        counter.clone()
    }

    async fn keep_up(self: Arc<Self>, prefixes: Vec<String>, counter: Arc<Counter<T>>) {
        let mut pause = KEPT_UP;
        loop {
            let _ = timeout(pause, counter.count_now.notified()).await;
            {
                // This check holds the mutex, so that nobody joins a counter that is ending.
                let mut counters = self.counters.lock();
                if counter.asked_at.lock().elapsed() >= KEPT_UP {
                    counters.remove(&prefixes);
                    return;
                }
            }
            let (began, totals) = (Instant::now(), (self.count)(prefixes.clone()).await);
            let took = began.elapsed();
            pause = match &totals {
                Ok(it) if is_large(&totals) => {
                    TIME_PER_ENTRY.mul_f64(it.entries() as f64).min(OLDEST.saturating_sub(2 * took))
                }
                _ => KEPT_UP,
            };
            counter.latest.send_replace(Some(Count { totals, began, ended: Instant::now() }));
        }
    }
}
