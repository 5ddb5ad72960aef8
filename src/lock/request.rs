//! What can be asked of a lock. A script sees these fields as its arguments, by the same names.

use std::sync::Arc;

use serde::Serialize;

use super::token::Target;
use super::view::Mode;
use crate::http::{Caller, Text};
use crate::store::Idempotency;

/// Each argument costs the store time, so those of an acquire are left out at their defaults.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Who makes a change and what they say of it, for its event.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Author {
    /// The name of the caller's API key.
    #[serde(skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    subject: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    note: Option<String>,
}

impl Author {
    pub fn new(caller: &Caller, note: &Option<Text>) -> Self {
        let note = note.clone().map(|note| note.0);
        Self { actor: caller.name.clone(), subject: caller.subject.clone(), note }
    }
}

/// What an acquire asks of each of its locks.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Options {
    pub ttl_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Mode,
    /// 0 for no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub slots: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub keep_place_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub owner: Option<String>,
    #[serde(flatten)]
    pub author: Author,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub sequence: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub override_freeze: bool,
    /// How long the lock's events are to be kept. 0 asks for nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub history_ms: u64,
    /// From a pool: so many members, or else this one.
    #[serde(skip_serializing_if = "is_default")]
    pub permits: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub member: Option<String>,
    /// The lock must be a pool, and the grant lists all its members.
    #[serde(skip_serializing_if = "is_default")]
    pub whole_pool: bool,
    /// Whether `priority` is the caller's own, and not the default of its key.
    #[serde(skip)]
    pub has_own_priority: bool,
    /// The script gets this only with an attempt whose goal it is.
    #[serde(skip)]
    pub reenter: bool,
}

/// One request's acquire of one lock.
#[derive(Clone, Serialize)]
pub struct Acquire {
    #[serde(flatten)]
    pub target: Target,
    /// A random id, which tells this request from others with the same token.
    pub request: String,
    #[serde(flatten)]
    pub options: Arc<Options>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency: Option<Idempotency>,
}

impl Acquire {
    pub fn new(target: Target, options: Arc<Options>, idempotency: Option<Idempotency>) -> Self {
        Self { target, request: const_hex::encode(rand::random::<[u8; 8]>()), options, idempotency }
    }
}

/// What an attempt is for. It chooses the script.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Goal {
    #[default]
    Hold,
    /// A hold, or one more count on it.
    Reenter,
    /// Keep others out, but start no lease yet.
    Turn,
    /// Change nothing, and only look for a refusal that waiting cannot cure.
    Check,
}

/// What differs between the attempts of one acquire.
#[derive(Clone, Copy, Default)]
pub struct Attempt {
    pub goal: Goal,
    /// Join the queue, or stay in it, if the goal is not reached now.
    pub may_wait: bool,
    /// An earlier attempt was given a place.
    pub had_place: bool,
}

/// How much an acquire takes back when it leaves. Each includes those before it.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Undo {
    Place,
    Grant,
    Reentry,
}

#[derive(Clone, Serialize)]
pub struct Renewal {
    #[serde(flatten)]
    pub target: Target,
    /// None renews for what the acquire asked.
    pub ttl_ms: Option<u64>,
    /// Renew only the hold with this fence.
    pub fence: Option<u64>,
}

impl Renewal {
    /// A renewal that extends nothing, and so only checks the hold.
    pub fn check(&self) -> Self {
        Self { ttl_ms: Some(0), ..self.clone() }
    }

    pub fn is_check(&self) -> bool {
        self.ttl_ms == Some(0)
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Release {
    #[serde(flatten)]
    pub target: Target,
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Option<Mode>,
    #[serde(skip_serializing_if = "is_default")]
    pub all: bool,
    /// Release only the hold with this fence.
    pub fence: Option<u64>,
    #[serde(flatten)]
    pub author: Author,
    pub idempotency: Option<Idempotency>,
    /// Only look for a refusal.
    #[serde(skip_serializing_if = "is_default")]
    pub is_dry_run: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Eviction {
    #[serde(flatten)]
    pub target: Target,
    /// Every holder.
    pub all: bool,
    /// Remove only the hold with this fence.
    pub fence: Option<u64>,
    pub only: Option<Only>,
    #[serde(flatten)]
    pub author: Author,
    pub idempotency: Option<Idempotency>,
    /// Holds with a higher fence stay.
    pub up_to_fence: Option<u64>,
    /// How many the earlier calls of this eviction removed.
    pub evicted: u64,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Only {
    Holder,
    Waiter,
}
