//! The order of events, and which of them a caller wants.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;

use crate::api::{EventDetails, EventId, LockEvent, Timestamp};
use crate::store::{SHARDS, Shard};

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

impl LockEvent {
    pub(super) fn new(shard: Shard, details: EventDetails) -> Self {
        Self {
            id: EventId::new(details.stamp, shard),
            at: Timestamp(details.stamp / 1000),
            details,
        }
    }

    /// This is the same for the copies of an event on RedLock's nodes, whose stamps differ.
    pub fn digest(&self) -> u64 {
        let EventDetails { kind, name, fence, stamp, change_id, reason, .. } = &self.details;
        let mut hasher = DefaultHasher::new();
        match change_id {
            Some(id) => (kind, name, id, reason).hash(&mut hasher),
            None => (kind, name, if *fence == 0 { stamp } else { fence }).hash(&mut hasher),
        }
        hasher.finish()
    }
}

/// Which events a caller wants and may see. `lua/lock/lib/filter.lua` applies it too.
#[derive(Clone, Serialize)]
pub struct Filter {
    pub name: Option<String>,
    pub prefixes: Vec<String>,
    /// Empty for all.
    pub types: Vec<String>,
    pub actor: Option<String>,
}

impl Filter {
    pub fn passes(&self, event: &LockEvent) -> bool {
        let EventDetails { name, kind, actor, change_id, .. } = &event.details;
        let is_under_prefix = self.prefixes.iter().any(|prefix| name.starts_with(prefix));
        // The name of a freeze is its prefix, and that of a halt is empty.
        let has_name = match (&self.name, change_id) {
            (Some(wanted), Some(_)) => !name.is_empty() && wanted.starts_with(name),
            (None, Some(_)) => {
                is_under_prefix || self.prefixes.iter().any(|it| it.starts_with(name))
            }
            (wanted, None) => {
                is_under_prefix && wanted.as_ref().is_none_or(|wanted| wanted == name)
            }
        };
        has_name
            && (self.types.is_empty() || self.types.contains(kind))
            && (self.actor.is_none() || self.actor == *actor)
    }

    /// The shards that have the events of the locks that are asked for.
    pub fn shards(&self) -> impl Iterator<Item = Shard> + use<> {
        let only = self.name.as_deref().map(Shard::of);
        Shard::hashed().filter(move |&shard| only.is_none_or(|only| only == shard))
    }
}
