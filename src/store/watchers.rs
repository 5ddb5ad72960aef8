//! Waiting for something in the store to change. All who watch one name share one poller.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Store, StoreError};
use crate::limits::REQUEST_OVERTIME;

/// A notification prompts a read at once. Polling covers one that was lost.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// For an instance that gets no notifications, as behind PgBouncer.
const DEAF_POLL_EVERY: Duration = Duration::from_millis(100);
const LEAST_PAUSE: Duration = Duration::from_millis(5);

/// When a read began, and what it found.
type Reading<T> = (Instant, Result<Arc<T>, StoreError>);

struct Poller<T> {
    read_now: Notify,
    readings: watch::Sender<Option<Reading<T>>>,
}

pub struct Watchers<T> {
    pollers: Mutex<HashMap<String, Arc<Poller<T>>>>,
    /// One for each store.
    is_deaf: Vec<Arc<AtomicBool>>,
}

pub struct Watch<T> {
    poller: Arc<Poller<T>>,
    readings: watch::Receiver<Option<Reading<T>>>,
}

/// What `batch.announce` sends.
#[derive(Deserialize)]
struct Announcements {
    #[serde(default)]
    changed: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    kind: String,
    name: String,
}

impl<T: Send + Sync + 'static> Watchers<T> {
    /// Watches the things for which scripts call `batch.announce(kind, name)`.
    pub fn new<'a>(stores: impl IntoIterator<Item = &'a Store>, kind: &'static str) -> Arc<Self> {
        let stores = Vec::from_iter(stores);
        let is_deaf = stores.iter().map(|store| store.listeners().is_deaf.clone()).collect();
        let watchers = Arc::new(Self { pollers: Mutex::default(), is_deaf });
        for store in stores {
            let (some, all) = (watchers.clone(), watchers.clone());
            store.listeners().on_message(move |announcements: Announcements| {
                for change in announcements.changed.iter().filter(|change| change.kind == kind) {
                    if let Some(poller) = some.pollers.lock().get(&change.name) {
                        poller.read_now.notify_one();
                    }
                }
            });
            store.listeners().on_reconnect(move || {
                all.pollers.lock().values().for_each(|poller| poller.read_now.notify_one());
            });
        }
        watchers
    }

    /// `read` gives the thing, and in how many milliseconds time alone will change it.
    pub fn watch<F>(self: &Arc<Self>, name: &str, read: impl Fn() -> F + Send + 'static) -> Watch<T>
    where
        F: Future<Output = Result<(T, Option<u64>), StoreError>> + Send + 'static,
    {
        let mut pollers = self.pollers.lock();
        let poller = pollers.entry(name.to_owned()).or_insert_with(|| {
            let readings = watch::Sender::new(None);
            let poller = Arc::new(Poller { read_now: Notify::new(), readings });
            tokio::spawn(self.clone().poll(name.to_owned(), poller.clone(), read));
            poller
        });
        Watch { poller: poller.clone(), readings: poller.readings.subscribe() }
    }

    async fn poll<F>(self: Arc<Self>, name: String, poller: Arc<Poller<T>>, read: impl Fn() -> F)
    where
        F: Future<Output = Result<(T, Option<u64>), StoreError>>,
    {
        let mut pause = POLL_EVERY;
        loop {
            let _ = timeout(pause, poller.read_now.notified()).await;
            {
                // This check holds the mutex, so that nobody joins a poller that is ending.
                let mut pollers = self.pollers.lock();
                if poller.readings.is_closed() {
                    pollers.remove(&name);
                    return;
                }
            }
            let (began, found) = (Instant::now(), read().await);
            let changes_in = found.as_ref().ok().and_then(|(_, changes_in_ms)| *changes_in_ms);
            let is_deaf = self.is_deaf.iter().any(|is_deaf| is_deaf.load(Ordering::Relaxed));
            let longest = if is_deaf { DEAF_POLL_EVERY } else { POLL_EVERY };
            pause = changes_in.map_or(longest, Duration::from_millis).min(longest);
            poller.readings.send_replace(Some((began, found.map(|(found, _)| Arc::new(found)))));
            sleep(LEAST_PAUSE).await;
        }
    }
}

impl<T> Watch<T> {
    /// Waits, through outages too, until `check` finds an outcome in a reading. If `wait` ends first,
    /// the inner error is the last reading.
    pub async fn until<O>(
        mut self,
        wait: Duration,
        mut check: impl FnMut(&Arc<T>) -> Option<O>,
    ) -> Result<Result<O, Arc<T>>, StoreError> {
        let arrived = Instant::now();
        let deadline = arrived + wait;
        self.poller.read_now.notify_one();
        while let Ok(reading) = timeout_at(deadline, self.next_since(arrived)).await {
            if let Some(outcome) = reading.ok().as_ref().and_then(&mut check) {
                return Ok(Ok(outcome));
            }
        }
        // The last reading is a fresh one. An older one could report an outage as "still busy".
        self.poller.read_now.notify_one();
        let last = timeout_at(deadline + REQUEST_OVERTIME, self.next_since(deadline)).await;
        let last = last.map_err(|_| StoreError::too_slow())??;
        Ok(check(&last).ok_or(last))
    }

    async fn next_since(&mut self, since: Instant) -> Result<Arc<T>, StoreError> {
        loop {
            self.readings.changed().await.expect("the poller holds the sender");
            if let Some((began, found)) = &*self.readings.borrow_and_update()
                && *began >= since
            {
                return found.clone();
            }
        }
    }
}
