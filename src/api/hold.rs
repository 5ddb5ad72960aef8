//! Holds: what an acquire, a renewal and a release answer.

use std::fmt;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Exclusive,
    Shared,
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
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
    #[schema(value_type = String, format = DateTime)]
    pub acquired_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// The `ttl` that the acquire asked for.
    #[serde(default, skip_serializing)]
    pub asked_ttl_ms: u64,
    /// On a grant from the queue: the time since its place was made.
    #[serde(skip_serializing)]
    pub waited_ms: Option<u64>,
    /// On a grant: whether the lock has waiters with a lower sequence.
    #[serde(default, skip_serializing)]
    pub outdates_waiters: bool,
    /// Under RedLock, once the hold has been re-entered.
    #[serde(skip_serializing)]
    pub counts: Option<Box<Reentries>>,
    /// When the lease ends, on this machine's clock. It can be early, but never late.
    #[serde(skip, default = "Instant::now")]
    pub ends_at: Instant,
}

/// How often a hold has been entered in each mode. Of RedLock's nodes, the one with the highest
/// generation is right.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reentries {
    pub fence: u64,
    pub writes: u64,
    pub reads: u64,
    pub generation: u64,
    /// The generations and idempotency records of the latest changes that these counts include.
    pub included: Vec<(u64, String)>,
}

/// A hold, as its holder sees it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Grant {
    pub name: String,
    /// Keep it secret: it renews and releases the lock.
    pub token: String,
    #[serde(flatten)]
    pub hold: Hold,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Grants {
    pub token: String,
    /// Sorted by name.
    pub locks: Vec<Grant>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct HoldsLeft {
    pub name: String,
    /// How many holds the token has left.
    pub count: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MultiHoldsLeft {
    pub locks: Vec<HoldsLeft>,
}
