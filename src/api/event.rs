//! What happened to a lock.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use super::Timestamp;
use crate::limits::MAX_VERSION;
use crate::store::SHARDS;

/// An event's place among those of all shards. It is written `STAMP-SHARD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct EventId {
    pub stamp: u64,
    pub shard: usize,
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

impl TryFrom<String> for EventId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map_err(|()| "not the id of an event")
    }
}

impl Serialize for EventId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct LockEvent {
    #[schema(value_type = String)]
    pub id: EventId,
    #[serde(flatten)]
    pub details: EventDetails,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
}

/// An event as the scripts give it.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = LockEventDetails)]
pub struct EventDetails {
    #[serde(default, skip_serializing)]
    pub stamp: u64,
    /// Of a hold: `granted`, `released`, `expired` or `evicted`. Of a waiter: `queued` or `left`. Else
    /// `frozen`, `lifted`, `sequence_forgotten`, `pool_set`, `pool_deleted`, `halted` or `resumed`.
    /// Later releases may add types.
    #[serde(rename = "type")]
    pub kind: String,
    /// For a freeze it is the prefix, and for a halt it is empty.
    pub name: String,
    #[schema(required)]
    pub owner: Option<String>,
    /// Empty if the event is about neither a hold nor a waiter.
    #[serde(default)]
    #[schema(required)]
    pub mode: String,
    /// 0 if the event is not about a hold.
    #[serde(default)]
    #[schema(required)]
    pub fence: u64,
    /// The name of the API key that did it.
    #[schema(required)]
    pub actor: Option<String>,
    /// The `sub` of the ID token that did it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The `note` of the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// With `granted`: the time since it joined the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waited_ms: Option<u64>,
    /// With `left`: `gave_up`, `evicted`, `outdated` or `dropped`. With a freeze or a halt: why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// With `granted`: true if it passed a freeze.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub override_freeze: Option<bool>,
    /// With `granted`: the reason of the freeze that it passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeze: Option<String>,
    /// With `frozen` and `lifted`: the freeze's times, as they were set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    /// With `pool_set`: how many members it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Only the events of freezes and halts have this. It is the same on each of RedLock's nodes.
    #[serde(skip_serializing)]
    pub change_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence: Option<u64>,
    /// With `granted`: what it got from a pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct EventList {
    /// Newest first.
    pub items: Vec<LockEvent>,
    /// Null on the last page.
    #[schema(value_type = Option<String>, required)]
    pub next_cursor: Option<EventId>,
}

/// Every `type` of event.
pub const EVENT_TYPES: [&str; 13] = [
    "granted",
    "released",
    "expired",
    "evicted",
    "queued",
    "left",
    "frozen",
    "lifted",
    "sequence_forgotten",
    "pool_set",
    "pool_deleted",
    "halted",
    "resumed",
];
