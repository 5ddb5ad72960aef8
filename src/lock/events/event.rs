//! One event, its id, and which events a caller wants.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use crate::http::Timestamp;
use crate::limits::MAX_VERSION;
use crate::store::{SHARDS, Shard};

/// An event's place among those of all shards. It is written `STAMP-SHARD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventId {
    pub stamp: u64,
    shard: usize,
}

impl EventId {
    pub fn new(stamp: u64, shard: Shard) -> Self {
        Self { stamp, shard: shard.index() }
    }

    /// An id that no event with this stamp follows.
    pub fn last_at(stamp: u64) -> Self {
        Self { stamp, shard: SHARDS - 1 }
    }

    /// The shard's events come before this id if their stamps are below this.
    pub(super) fn upper_stamp(self, shard: Shard) -> u64 {
        self.stamp + u64::from(shard.index() < self.shard)
    }

    /// The shard's events come after this id if their stamps are above this.
    pub(super) fn lower_stamp(self, shard: Shard) -> u64 {
        self.stamp.saturating_sub((shard.index() > self.shard).into())
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.stamp, self.shard)
    }
}

impl FromStr for EventId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (stamp, shard) = text.trim().split_once('-').ok_or(())?;
        let id = Self { stamp: stamp.parse().map_err(drop)?, shard: shard.parse().map_err(drop)? };
        (id.stamp < MAX_VERSION && id.shard < SHARDS).then_some(id).ok_or(())
    }
}

impl Serialize for EventId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Serialize, ToSchema)]
pub struct LockEvent {
    #[schema(value_type = String)]
    pub id: EventId,
    #[serde(flatten)]
    pub details: Details,
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
}

/// An event as the scripts give it.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = LockEventDetails)]
pub struct Details {
    #[serde(skip_serializing)]
    stamp: u64,
    /// `granted`, `released`, `expired`, `evicted`, `queued` or `left`. Later releases may add types.
    #[serde(rename = "type")]
    kind: String,
    name: String,
    #[schema(required)]
    owner: Option<String>,
    mode: String,
    /// 0 if the event is not about a hold.
    #[serde(default)]
    #[schema(required)]
    fence: u64,
    /// The name of the API key that did it.
    #[schema(required)]
    actor: Option<String>,
    /// With `granted`: the time since it joined the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    waited_ms: Option<u64>,
    /// With `left`: `gave_up`, `evicted`, `outdated` or `dropped`.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// With `granted`: true if an admin asked to override freezes.
    #[serde(skip_serializing_if = "Option::is_none")]
    override_freeze: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence: Option<u64>,
    /// With `granted`: what it got from a pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    members: Option<Vec<String>>,
}

impl LockEvent {
    pub(super) fn new(shard: Shard, details: Details) -> Self {
        Self {
            id: EventId::new(details.stamp, shard),
            at: Timestamp(details.stamp / 1000),
            details,
        }
    }

    /// This is the same for the copies of an event on RedLock's nodes, whose stamps differ.
    pub fn digest(&self) -> u64 {
        let Details { kind, name, fence, stamp, .. } = &self.details;
        let mut hasher = DefaultHasher::new();
        (kind, name, if *fence == 0 { stamp } else { fence }).hash(&mut hasher);
        hasher.finish()
    }
}

/// Which events a caller wants and may see. `lua/lock/events.lua` applies it too.
#[derive(Clone, Serialize)]
pub struct Filter {
    pub name: Option<String>,
    pub prefixes: Vec<String>,
    /// Empty for all.
    pub types: Vec<String>,
}

impl Filter {
    pub fn passes(&self, event: &LockEvent) -> bool {
        let Details { name, kind, .. } = &event.details;
        self.name.as_ref().is_none_or(|wanted| wanted == name)
            && self.prefixes.iter().any(|prefix| name.starts_with(prefix))
            && (self.types.is_empty() || self.types.contains(kind))
    }

    pub fn shards(&self) -> impl Iterator<Item = Shard> + use<> {
        let only = self.name.as_deref().map(Shard::of);
        Shard::hashed().filter(move |&shard| only.is_none_or(|only| only == shard))
    }
}
