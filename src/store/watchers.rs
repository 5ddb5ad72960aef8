//! Waiting for something in the store to change. All who watch one name share one poller.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Notice, Store, StoreError};
use crate::limits::REQUEST_OVERTIME;

/// Notices prompt a look at once; this covers a lost one.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const LEAST_PAUSE: Duration = Duration::from_millis(5);

/// What a look saw, and when the look began.
type Sight<T> = (Instant, Result<Arc<T>, StoreError>);

struct Topic<T> {
    poke: Notify,
    sights: watch::Sender<Option<Sight<T>>>,
}

pub struct Watchers<T>(Mutex<HashMap<String, Arc<Topic<T>>>>);

pub struct Watch<T> {
    topic: Arc<Topic<T>>,
    sights: watch::Receiver<Option<Sight<T>>>,
}

impl<T: Send + Sync + 'static> Watchers<T> {
    /// Scripts announce a change with the line `WORD NAME`.
    pub fn new<'a>(stores: impl IntoIterator<Item = &'a Store>, word: &'static str) -> Arc<Self> {
        let watchers = Arc::new(Self(Mutex::default()));
        for store in stores {
            let watchers = watchers.clone();
            store.listen(move |notice| match notice {
                Notice::Line(line) => {
                    if let Some(name) = line.strip_prefix(word).and_then(|it| it.strip_prefix(' '))
                        && let Some(topic) = watchers.0.lock().get(name)
                    {
                        topic.poke.notify_one();
                    }
                }
                Notice::Reconnected => {
                    watchers.0.lock().values().for_each(|topic| topic.poke.notify_one());
                }
            });
        }
        watchers
    }

    /// `look` reads the thing, and says in how many milliseconds time alone will change it.
    pub fn watch<F>(self: &Arc<Self>, name: &str, look: impl Fn() -> F + Send + 'static) -> Watch<T>
    where
        F: Future<Output = Result<(T, Option<u64>), StoreError>> + Send + 'static,
    {
        let mut topics = self.0.lock();
        let topic = topics.entry(name.to_owned()).or_insert_with(|| {
            let topic = Arc::new(Topic { poke: Notify::new(), sights: watch::Sender::new(None) });
            tokio::spawn(self.clone().poll(name.to_owned(), topic.clone(), look));
            topic
        });
        Watch { topic: topic.clone(), sights: topic.sights.subscribe() }
    }

    async fn poll<F>(self: Arc<Self>, name: String, topic: Arc<Topic<T>>, look: impl Fn() -> F)
    where
        F: Future<Output = Result<(T, Option<u64>), StoreError>>,
    {
        let mut pause = LOOK_EVERY;
        loop {
            let _ = timeout(pause, topic.poke.notified()).await;
            {
                // Under the lock, so that nobody joins a topic whose poller is ending.
                let mut topics = self.0.lock();
                if topic.sights.is_closed() {
                    topics.remove(&name);
                    return;
                }
            }
            let (began, seen) = (Instant::now(), look().await);
            let changes_in = seen.as_ref().ok().and_then(|(_, changes_in_ms)| *changes_in_ms);
            pause = changes_in.map_or(LOOK_EVERY, Duration::from_millis).min(LOOK_EVERY);
            topic.sights.send_replace(Some((began, seen.map(|(seen, _)| Arc::new(seen)))));
            sleep(LEAST_PAUSE).await;
        }
    }
}

impl<T> Watch<T> {
    /// The first outcome that `judge` finds in a sight, riding out outages. If `wait` ends first,
    /// what was seen then.
    pub async fn until<O>(
        mut self,
        wait: Duration,
        mut judge: impl FnMut(&Arc<T>) -> Option<O>,
    ) -> Result<Result<O, Arc<T>>, StoreError> {
        let arrived = Instant::now();
        let deadline = arrived + wait;
        self.topic.poke.notify_one();
        while let Ok(sight) = timeout_at(deadline, self.next_since(arrived)).await {
            if let Some(outcome) = sight.ok().as_ref().and_then(&mut judge) {
                return Ok(Ok(outcome));
            }
        }
        // An older sight could report as busy what is really an outage.
        self.topic.poke.notify_one();
        let last = timeout_at(deadline + REQUEST_OVERTIME, self.next_since(deadline)).await;
        let seen =
            last.map_err(|_| StoreError::Unavailable("it did not answer in time".into()))??;
        Ok(judge(&seen).ok_or(seen))
    }

    async fn next_since(&mut self, since: Instant) -> Result<Arc<T>, StoreError> {
        loop {
            self.sights.changed().await.expect("the topic holds the sender");
            if let Some((began, seen)) = &*self.sights.borrow_and_update()
                && *began >= since
            {
                return seen.clone();
            }
        }
    }
}
