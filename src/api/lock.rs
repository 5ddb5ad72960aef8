//! What a read shows of locks, freezes and pools.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Hold, Mode, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Holder {
    /// For evicting it.
    pub id: String,
    #[serde(flatten)]
    pub hold: Hold,
    /// Whether the request's token is this holder's.
    pub mine: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Waiter {
    /// For evicting it.
    pub id: String,
    #[schema(required)]
    pub owner: Option<String>,
    #[schema(value_type = String)]
    pub mode: Mode,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    pub priority: i64,
    #[schema(required)]
    pub sequence: Option<u64>,
    /// From a pool: how many members it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub permits: Option<u64>,
    /// From a pool: the one member that it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub member: Option<String>,
    /// Whether the request's token is this waiter's.
    pub mine: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct LockView {
    pub name: String,
    /// Also true while it is kept for a waiter whose turn has come.
    pub locked: bool,
    /// `exclusive` or `shared`; null when it is free.
    #[schema(value_type = Option<String>, required)]
    pub mode: Option<Mode>,
    #[schema(required)]
    pub slots: Option<u64>,
    pub holder_count: u64,
    pub waiter_count: u64,
    /// The first 100, oldest first.
    pub holders: Vec<Holder>,
    /// The first 100, in queue order.
    pub waiters: Vec<Waiter>,
    /// The highest `sequence` that it has granted in the last 30 days.
    #[schema(required)]
    pub sequence: Option<u64>,
    /// The freeze that keeps new holders out; of several, the one that ends last.
    #[schema(required)]
    pub freeze: Option<Freeze>,
    /// Its stored data cannot be read, so nobody can take it. Evicting with `all=true` clears it.
    pub damaged: bool,
    /// The highest fence of all holders, shown or not.
    #[serde(skip_serializing)]
    pub newest_fence: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Freeze {
    /// No lock whose name starts with this gets a new holder.
    pub prefix: String,
    pub reason: String,
    /// Null unless it was planned. It is in force from then on.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub starts_at: Option<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// The name of the API key that declared it.
    #[schema(required)]
    pub actor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Pool {
    pub name: String,
    /// In the order in which they are given out.
    pub members: Vec<Member>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Member {
    pub name: String,
    pub held: bool,
    /// The `owner` of its holder.
    #[schema(required)]
    pub owner: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct LockTotals {
    /// Locks that are held or awaited.
    pub locks: u64,
    /// Of those, how many have a holder, and how many a queue.
    pub held: u64,
    pub awaited: u64,
    pub holders: u64,
    pub waiters: u64,
    /// The age of the oldest hold; 0 if there is none.
    pub oldest_hold_ms: u64,
    /// How long the oldest waiter has been in its queue; 0 if there is none.
    pub oldest_wait_ms: u64,
    /// How long ago the count began. With over 5,000 locks, one count serves all requests for up to a minute.
    #[serde(default)]
    #[schema(required)]
    pub age_ms: u64,
    /// The store's clock.
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Eviction {
    pub name: String,
    /// How many; 0 if already gone.
    pub evicted: u64,
}
