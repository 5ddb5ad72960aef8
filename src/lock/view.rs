//! Holds and locks, as `lua/lock/lib/view.lua` gives them and as answers show them.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use tokio::time::Instant;
use utoipa::ToSchema;

use super::token::Target;
use crate::http::Timestamp;
use crate::store::StoreError;

/// An answer that leaves this soon shows the `ttl_ms` that the store gave, which is the whole `ttl`.
const PROMPT: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Exclusive,
    Shared,
}

/// Reads an instant as scripts give it.
pub fn unix_ms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    u64::deserialize(deserializer).map(Timestamp)
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Hold {
    /// A label for people.
    #[schema(required)]
    pub owner: Option<String>,
    /// `exclusive` or `shared`; the stronger, if the token holds both.
    #[schema(value_type = String)]
    pub mode: Mode,
    /// How many times the token has entered.
    pub count: u64,
    /// With `slots`: which one, from 0.
    #[schema(required)]
    pub slot: Option<u64>,
    /// From a pool: the members that it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub members: Option<Vec<String>>,
    /// Greater than that of every earlier grant of this name.
    pub fence: u64,
    /// What is left of the lease as the answer leaves the service.
    pub ttl_ms: u64,
    #[serde(deserialize_with = "unix_ms")]
    #[schema(value_type = String, format = DateTime)]
    pub acquired_at: Timestamp,
    #[serde(deserialize_with = "unix_ms")]
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// The `ttl` that the acquire asked for.
    #[serde(skip_serializing)]
    pub asked_ttl_ms: u64,
    /// On a grant from the queue: the time since its place was made.
    #[serde(skip_serializing)]
    pub waited_ms: Option<u64>,
    /// On a grant: whether the lock has waiters with a lower sequence.
    #[serde(default, skip_serializing)]
    pub outdates_waiters: bool,
    /// Under RedLock, once the hold has been re-entered.
    #[serde(skip_serializing)]
    pub counts: Option<Box<Counts>>,
    /// When the lease ends, on this machine's clock. It can be early, but never late.
    #[serde(skip, default = "Instant::now")]
    pub ends_at: Instant,
}

/// How often a hold has been entered in each mode. Of RedLock's nodes, the one with the highest
/// revision is right.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub fence: u64,
    pub writes: u64,
    pub reads: u64,
    pub revision: u64,
    /// The revisions and idempotency records of the latest changes that these counts include.
    pub records: Vec<(u64, String)>,
}

impl Hold {
    pub fn revision(&self) -> u64 {
        self.counts.as_ref().map_or(0, |counts| counts.revision)
    }

    /// Takes the time since the store was asked off `ttl_ms`. Fails if the lease is over by now.
    pub fn update_ttl(&mut self) -> Result<(), StoreError> {
        let left = self.ends_at.saturating_duration_since(Instant::now());
        if left.as_millis() == 0 || left + PROMPT < Duration::from_millis(self.ttl_ms) {
            self.ttl_ms = left.as_millis() as u64;
        }
        if self.ttl_ms > 0 {
            return Ok(());
        }
        let why = "it was so slow that the lease ran out first; a longer `ttl` would outlast that";
        Err(StoreError::Unknown(why.into()))
    }
}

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
    #[serde(deserialize_with = "unix_ms")]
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
    #[serde(deserialize_with = "unix_ms")]
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// The name of the API key that declared it.
    #[schema(required)]
    pub actor: Option<String>,
}

impl LockView {
    /// Sets `mine` for a caller other than the one for whom the view was read.
    pub fn seen_by(mut self, target: &Target) -> Self {
        let is_own = |id: &String| target.id.as_ref() == Some(id);
        self.holders.iter_mut().for_each(|holder| holder.mine = is_own(&holder.id));
        self.waiters.iter_mut().for_each(|waiter| waiter.mine = is_own(&waiter.id));
        self
    }
}
