//! Lock history: the recent events, and a live feed of them.
//!
//! The feed reads the shards' rings while anyone listens. So a grant pays nothing for it, and a
//! reconnect loses nothing that a ring still holds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use serde::{Deserialize, Serialize};
use tokio::sync::{broadcast, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};
use utoipa::ToSchema;

use super::backend::{Backend, majority};
use super::scripts::LockStore;
use crate::http::Timestamp;
use crate::store::{SHARDS, Script, Shard, StoreError};

static EVENTS: Script = Script::new("lock/events").calls_per_run(4);

/// Events that a shard keeps, as in `lua/lock/lib/events.lua`.
pub const RING: u64 = 1024;
const QUIET_PAUSE: Duration = Duration::from_millis(50);
const BUSY_PAUSE: Duration = Duration::from_millis(10);
/// A silent node may delay the others' events by this much.
const READ_TIME: Duration = Duration::from_millis(500);
/// A listener this many reads behind is dropped, not buffered for.
const BACKLOG: usize = 256;
const VOTE_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, ToSchema)]
pub struct LockEvent {
    pub id: String,
    /// `granted`, `released`, `expired` or `evicted`. Later releases may add types.
    #[serde(rename = "type")]
    kind: String,
    pub name: String,
    #[schema(required)]
    owner: Option<String>,
    mode: String,
    fence: u64,
    /// The name of the API key that did it.
    #[schema(required)]
    actor: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
    /// Rises with every event of a shard.
    #[serde(skip)]
    stamp: u64,
}

/// What `lua/lock/events.lua` answers.
#[derive(Deserialize)]
struct Ring {
    /// How many events the shard has ever had.
    count: u64,
    events: Vec<StoredEvent>,
}

#[derive(Deserialize)]
struct StoredEvent {
    stamp: u64,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    owner: Option<String>,
    mode: String,
    fence: u64,
    actor: Option<String>,
}

impl LockEvent {
    fn new(shard: Shard, stored: StoredEvent) -> Self {
        let StoredEvent { stamp, kind, name, owner, mode, fence, actor } = stored;
        let (id, at) = (format!("{stamp}-{}", shard.index()), Timestamp(stamp / 1000));
        Self { id, kind, name, owner, mode, fence, actor, at, stamp }
    }
}

/// Passes an event on when a majority of the nodes has reported it.
struct Votes {
    needed: usize,
    cast: HashMap<(String, String, u64), (usize, Instant)>,
}

impl Votes {
    fn new(nodes: usize) -> Self {
        Self { needed: majority(nodes), cast: HashMap::new() }
    }

    fn carries(&mut self, event: &LockEvent) -> bool {
        if self.needed == 1 {
            return true;
        }
        let subject = (event.kind.clone(), event.name.clone(), event.fence);
        let (votes, _) = self.cast.entry(subject).or_insert((0, Instant::now()));
        *votes += 1;
        *votes == self.needed
    }
}

/// Gives the shard's count of events, and up to `most` of the newest after the count `seen`.
async fn read(
    locks: &LockStore,
    shard: Shard,
    seen: u64,
    most: u64,
) -> Result<(u64, Vec<LockEvent>), StoreError> {
    #[derive(Serialize)]
    struct Arguments {
        seen: u64,
        most: u64,
    }
    let ring: Ring =
        locks.store.run(EVENTS.call(shard, &Arguments { seen, most })).await?.value()?;
    Ok((ring.count, ring.events.into_iter().map(|event| LockEvent::new(shard, event)).collect()))
}

impl Backend {
    /// Up to `depth` events from each of `shards`, newest first.
    pub async fn recent_events(
        &self,
        shards: Vec<Shard>,
        depth: u64,
    ) -> Result<Vec<LockEvent>, StoreError> {
        // Nodes' rings differ, so their votes are found only by reading them whole.
        let depth = if self.stores().len() == 1 { depth } else { RING };
        let rings = self.ask_majority(|node| {
            let shards = shards.clone();
            async move { try_join_all(shards.iter().map(|&at| read(&node, at, 0, depth))).await }
        });
        let rings = rings.await?.into_iter().flatten();
        let mut events: Vec<_> = rings.flat_map(|(_, events)| events).collect();
        events.sort_by_key(|event| event.stamp);
        let mut votes = Votes::new(self.stores().len());
        events.retain(|event| votes.carries(event));
        events.reverse();
        Ok(events)
    }
}

/// What one read of all shards found.
pub struct News {
    /// Oldest first.
    pub events: Vec<LockEvent>,
    /// Whether a ring had been overwritten before it was read.
    pub has_gap: bool,
}

pub type Subscription = broadcast::Receiver<Arc<News>>;
type Joiner = oneshot::Sender<Result<Subscription, StoreError>>;

pub struct Feed(mpsc::UnboundedSender<Joiner>);

impl Feed {
    pub fn start(backend: Backend) -> Self {
        let (joiners, mut queue) = mpsc::unbounded_channel::<Joiner>();
        tokio::spawn(async move {
            let mut waiting = Vec::new();
            while queue.recv_many(&mut waiting, usize::MAX).await > 0 {
                let (news, mut reader) =
                    (broadcast::Sender::new(BACKLOG), Reader::new(backend.stores()));
                while !waiting.is_empty() || news.receiver_count() > 0 {
                    let found = reader.read_all().await;
                    let is_busy = !found.events.is_empty();
                    if is_busy {
                        let _ = news.send(Arc::new(found));
                    }
                    // They join after a read, so they get all that follows and nothing older.
                    for joiner in waiting.drain(..) {
                        let _ = joiner.send(reader.health().map(|()| news.subscribe()));
                    }
                    sleep(if is_busy { BUSY_PAUSE } else { QUIET_PAUSE }).await;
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

struct Reader<'a> {
    /// How many events of each shard have been seen; none before its first read.
    cursors: Vec<(&'a LockStore, Shard, Option<u64>)>,
    votes: Votes,
    answered: usize,
}

impl<'a> Reader<'a> {
    fn new(nodes: &'a [Arc<LockStore>]) -> Self {
        let cursors = nodes.iter().flat_map(|node| Shard::hashed().map(|at| (&**node, at, None)));
        Self { cursors: cursors.collect(), votes: Votes::new(nodes.len()), answered: 0 }
    }

    async fn read_all(&mut self) -> News {
        let reads = self.cursors.iter().map(|&(node, shard, seen)| {
            timeout(READ_TIME, read(node, shard, seen.unwrap_or(0), seen.map_or(0, |_| RING)))
        });
        let reads = join_all(reads.collect::<Vec<_>>()).await;
        let mut news = News { events: Vec::new(), has_gap: false };
        self.answered = 0;
        for ((.., seen), read) in self.cursors.iter_mut().zip(reads) {
            let Ok(Ok((count, events))) = read else { continue };
            news.has_gap |= seen.replace(count).is_some_and(|seen| count > seen + RING);
            news.events.extend(events);
            self.answered += 1;
        }
        news.events.sort_by_key(|event| event.stamp);
        news.events.retain(|event| self.votes.carries(event));
        self.votes.cast.retain(|_, (_, first)| first.elapsed() < VOTE_LIFE);
        news
    }

    fn health(&self) -> Result<(), StoreError> {
        if self.answered >= self.votes.needed * SHARDS {
            Ok(())
        } else {
            Err(StoreError::Unavailable("its history cannot be read".into()))
        }
    }
}
