//! What this instance has seen of the store's history. The other side is `lua/runtime/losses.lua`.
//!
//! Every run carries it, so the script that finds a loss halts the store before it serves any call.
//!
//! Invariants:
//! - A revision is remembered before any caller hears of a change in it.
//! - A revision is remembered only once it is as safe as an acknowledged write. So losing a write
//!   that was answered with 504 halts nothing.
//! - A revision is forgotten only once a later epoch has been compared with it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Halt, Shard};
use crate::metrics;

/// What one revision record covers: a shard, or with `None` all of them.
pub type Scope = Option<Shard>;

#[derive(Clone, Copy)]
pub struct Policy {
    /// Without this, a loss is only logged and counted.
    pub may_halt: bool,
    /// How long a new epoch grants and sells nothing.
    pub check_time: Duration,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
struct Revision {
    epoch: u64,
    number: u64,
    record: Arc<str>,
}

/// What a run is sent.
#[derive(Clone, Serialize)]
pub struct Seen {
    #[serde(skip)]
    pub scope: Scope,
    revisions: Vec<Revision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    halt: Option<Halt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_us: Option<i64>,
    check_ms: u64,
    may_halt: bool,
}

/// What the run answers.
#[derive(Deserialize)]
pub struct Found {
    revision: Revision,
    halt: Option<Halt>,
    lost: Option<Halt>,
}

#[derive(Default)]
struct Memory {
    /// The latest of each epoch. There are several only until they have been compared.
    revisions: Vec<Revision>,
    halt: Option<Halt>,
    reported: Option<Halt>,
}

pub struct Losses {
    policy: Policy,
    scopes: Mutex<HashMap<Scope, Memory>>,
}

impl Losses {
    pub fn new(policy: Policy) -> Self {
        Self { policy, scopes: Mutex::default() }
    }

    pub fn check_time(&self) -> Duration {
        self.policy.check_time
    }

    /// Changes whenever a later revision has been seen.
    pub fn digest_of_revisions(&self) -> u64 {
        let scopes = self.scopes.lock();
        let revisions = scopes.values().flat_map(|memory| &memory.revisions);
        revisions.map(|revision| revision.number).fold(0, u64::wrapping_add)
    }

    pub fn halt(&self) -> Option<Halt> {
        merged_halt(&self.scopes.lock())
    }

    pub fn seen(&self, scope: Scope) -> Seen {
        let scopes = self.scopes.lock();
        Seen {
            scope,
            revisions: scopes.get(&scope).map(|it| it.revisions.clone()).unwrap_or_default(),
            halt: merged_halt(&scopes),
            server: None,
            server_us: None,
            check_ms: self.policy.check_time.as_millis() as u64,
            may_halt: self.policy.may_halt,
        }
    }

    /// Reports a loss that a run has found, and the start or the end of a halt.
    pub fn report(&self, seen: &Seen, found: &Found) {
        let mut scopes = self.scopes.lock();
        let memory = scopes.entry(seen.scope).or_default();
        // Runs that were in flight together find the same loss.
        if let Some(loss) = found.lost
            && memory.reported.replace(loss) != Some(loss)
        {
            metrics::STORE_ROLLBACKS.inc();
            tracing::error!("the store went back in time: {}", loss.what_was_lost());
        }
        if !self.policy.may_halt || memory.halt == found.halt {
            return;
        }
        let was_halted = merged_halt(&scopes).is_some();
        scopes.entry(seen.scope).or_default().halt = found.halt;
        let halt = merged_halt(&scopes);
        metrics::STORE_HALTED.set(halt.is_some().into());
        match (was_halted, halt) {
            (false, Some(halt)) => tracing::error!("{halt}"),
            (true, None) => tracing::info!("the halt has ended: grants and sales go on"),
            _ => {}
        }
    }

    /// Remembers the revision that a run left. Call it once that is as safe as an acknowledged write.
    pub fn confirm(&self, seen: &Seen, found: Found) {
        let (left, mut scopes) = (found.revision, self.scopes.lock());
        let revisions = &mut scopes.entry(seen.scope).or_default().revisions;
        revisions.retain(|known| known.epoch == left.epoch || !seen.revisions.contains(known));
        match revisions.iter_mut().find(|known| known.epoch == left.epoch) {
            // The replies to runs that were in flight together may come in any order.
            Some(known) if known.number > left.number => {}
            Some(known) => *known = left,
            None => revisions.push(left),
        }
    }
}

impl Seen {
    /// Whether the run found anything that is not remembered yet.
    pub fn lacks(&self, found: &Found) -> bool {
        self.revisions != std::slice::from_ref(&found.revision)
    }
}

fn merged_halt(scopes: &HashMap<Scope, Memory>) -> Option<Halt> {
    scopes.values().filter_map(|memory| memory.halt).reduce(Halt::merge)
}
