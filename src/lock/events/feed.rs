//! The live feed of events. It reads the shards' rings while anyone listens, so a grant pays nothing for it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Deserialize;
use tokio::sync::{broadcast, mpsc, oneshot};
use tokio::time::{sleep, timeout};

use crate::api::{EventDetails, EventId, LockEvent};
use crate::lock::backend::{Backend, Votes};
use crate::store::{SHARDS, Script, Shard, Store, StoreError, arguments};

static FEED: Script = Script::new("lock/feed").calls_per_run(4);

const QUIET_PAUSE: Duration = Duration::from_millis(50);
const BUSY_PAUSE: Duration = Duration::from_millis(10);
/// A silent node may delay the others' events by this much.
const READ_TIME: Duration = Duration::from_millis(500);
/// A listener this many rounds behind is dropped, not buffered for.
const BACKLOG: usize = 256;

/// What one round of reading all shards passes on.
#[derive(Default)]
pub struct News {
    /// Oldest first, each with the round that read it.
    events: Vec<(u64, LockEvent)>,
    /// The shards whose rings were overwritten before they were read.
    pub gaps: Vec<Shard>,
}

pub struct Subscription {
    news: broadcast::Receiver<Arc<News>>,
    joined_round: u64,
    /// The events that follow this id are the subscription's.
    pub start: EventId,
}

impl Subscription {
    /// None once the listener has fallen too far behind.
    pub async fn next(&mut self) -> Option<Arc<News>> {
        self.news.recv().await.ok()
    }

    /// Leaves out what had happened before the listener joined.
    pub fn events_of<'a>(&self, news: &'a News) -> impl Iterator<Item = &'a LockEvent> {
        news.events.iter().filter(|(round, _)| *round > self.joined_round).map(|(_, event)| event)
    }
}

type Joiner = oneshot::Sender<Result<Subscription, StoreError>>;

pub struct Feed(mpsc::UnboundedSender<Joiner>);

impl Feed {
    pub fn start(backend: Backend) -> Self {
        let (joiners, mut queue) = mpsc::unbounded_channel::<Joiner>();
        tokio::spawn(async move {
            let mut waiting = Vec::new();
            while queue.recv_many(&mut waiting, usize::MAX).await > 0 {
                let (sender, mut reader) = (broadcast::Sender::new(BACKLOG), Reader::new(&backend));
                while !waiting.is_empty() || sender.receiver_count() > 0 {
                    let news = reader.read_round().await;
                    let has_news = !news.events.is_empty() || !news.gaps.is_empty();
                    if has_news {
                        let _ = sender.send(Arc::new(news));
                    }
                    for joiner in waiting.drain(..) {
                        let _ = joiner.send(reader.subscribe(&sender));
                    }
                    sleep(if has_news || !reader.held_back.is_empty() {
                        BUSY_PAUSE
                    } else {
                        QUIET_PAUSE
                    })
                    .await;
                    waiting.extend(std::iter::from_fn(|| queue.try_recv().ok()));
                }
            }
        });
        Self(joiners)
    }

    pub async fn subscribe(&self) -> Result<Subscription, StoreError> {
        let (joiner, joined) = oneshot::channel();
        let _ = self.0.send(joiner);
        joined.await.map_err(|_| StoreError::Unavailable("the feed has stopped".into()))?
    }
}

/// What `lua/lock/feed.lua` answers.
#[derive(Deserialize)]
struct Ring {
    count: u64,
    last_stamp: u64,
    events: Vec<EventDetails>,
    has_gap: bool,
}

/// How far one shard of one node has been read.
struct Cursor<'a> {
    store: &'a Store,
    shard: Shard,
    seen: Option<u64>,
}

impl Cursor<'_> {
    async fn read(&self) -> Option<Ring> {
        let read = self.store.run(FEED.call(self.shard, &arguments! { seen: self.seen }));
        timeout(READ_TIME, read).await.ok()?.ok()?.value().ok()
    }
}

struct Reader<'a> {
    cursors: Vec<Cursor<'a>>,
    votes: Votes,
    round: u64,
    /// How many cursors the last round could read, and the highest stamp that it saw.
    answered: usize,
    last_stamp: u64,
    held_back: Vec<(u64, LockEvent)>,
}

impl<'a> Reader<'a> {
    fn new(backend: &'a Backend) -> Self {
        let stores = backend.stores().iter().map(|node| &node.store);
        let cursors = stores.flat_map(|store| {
            Shard::hashed().map(move |shard| Cursor { store, shard, seen: None })
        });
        let votes = backend.votes();
        Self {
            cursors: cursors.collect(),
            votes,
            round: 0,
            answered: 0,
            last_stamp: 0,
            held_back: Vec::new(),
        }
    }

    /// The shards are not read at one instant, so an older event of another shard may come a round later. New events
    /// are therefore held back for one round. That keeps the feed in the order of ids, on which resuming relies.
    async fn read_round(&mut self) -> News {
        let rings = join_all(self.cursors.iter().map(Cursor::read).collect::<Vec<_>>()).await;
        let newest_due = self.held_back.last().map(|(_, event)| event.id);
        let mut news = News { events: std::mem::take(&mut self.held_back), gaps: Vec::new() };
        (self.round, self.answered) = (self.round + 1, 0);
        for (cursor, ring) in self.cursors.iter_mut().zip(rings) {
            let Some(ring) = ring else { continue };
            cursor.seen = Some(ring.count);
            (self.answered, self.last_stamp) =
                (self.answered + 1, self.last_stamp.max(ring.last_stamp));
            news.gaps.extend(ring.has_gap.then_some(cursor.shard));
            let events = ring.events.into_iter().map(|event| LockEvent::new(cursor.shard, event));
            news.events.extend(
                events
                    .filter(|event| self.votes.carries(|| event.digest()))
                    .map(|event| (self.round, event)),
            );
        }
        self.votes.forget_old();
        news.events.sort_by_key(|(_, event)| event.id);
        let due = news.events.partition_point(|(_, event)| Some(event.id) <= newest_due);
        self.held_back = news.events.split_off(due);
        news
    }

    fn subscribe(&self, sender: &broadcast::Sender<Arc<News>>) -> Result<Subscription, StoreError> {
        if self.answered < self.votes.needed * SHARDS {
            return Err(StoreError::Unavailable("its events cannot be read".into()));
        }
        Ok(Subscription {
            news: sender.subscribe(),
            joined_round: self.round,
            start: EventId::last_at(self.last_stamp),
        })
    }
}
