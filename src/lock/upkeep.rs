//! The background work for one store: it hears notifications, and runs `lua/lock/upkeep.lua`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, MissedTickBehavior};

use super::guard::LONGEST_LEAVE_PAUSE;
use super::request::{Acquire, Undo};
use super::scripts::LockStore;
use super::token::Target;
use crate::metrics;
use crate::store::{Script, Shard, StoreError};

// These two never share a run, so that a long sweep takes nothing from the waiters' budget.
static SERVE_WAITERS: Script = Script::new("lock/upkeep").urgent();
static SWEEP: Script = Script::new("lock/upkeep");

/// Bounds how long a waiter goes unserved after a lease ends, or after its notification is lost.
/// The cost follows the number of shards, not of waiters.
const WAITERS_EVERY: Duration = Duration::from_millis(50);
const SWEEP_EVERY: Duration = Duration::from_millis(500);

/// For each request that has gone but still has its turn: when to try its `leave` again, and the
/// pause after that. The pause doubles, since a damaged lock refuses every try.
type Leaves = HashMap<String, (Instant, Duration)>;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(tag = "duty", rename_all = "snake_case")]
pub enum Duty {
    /// Keep this instance's waiters alive, and serve the locks that have waiters.
    Waiters,
    /// End every lease that has run out.
    Sweep,
}

/// The topics that the lock scripts give to `batch.notify`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Notifications {
    /// Requests whose turn has come, or that have lost their place.
    pub wake: Vec<String>,
    /// The tags of shards in which any waiter may have lost its place.
    wake_shard: Vec<String>,
    ended: Vec<EndedHold>,
    damaged: Vec<Failure>,
    /// Locks that upkeep could not serve for another reason.
    lock_failed: Vec<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    name: String,
    why: String,
}

#[derive(Deserialize)]
struct EndedHold {
    held_ms: u64,
    has_expired: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Report {
    pub has_more: bool,
    to_wake: Vec<StoredRequest>,
    with_turn: Vec<StoredRequest>,
}

/// A request of this instance, as the store has it.
#[derive(Deserialize)]
struct StoredRequest {
    request: String,
    #[serde(flatten)]
    target: Target,
}

impl LockStore {
    pub fn start_upkeep(self: &Arc<Self>) {
        let (on_message, on_reconnect) = (self.clone(), self.clone());
        self.store.listeners().on_message(move |notifications| on_message.hear(notifications));
        self.store.listeners().on_reconnect(move || on_reconnect.waiters.wake_shards(|_| true));
        // All shards tick together, so their calls share runs. A silent one holds up no other.
        let start = Instant::now();
        for shard in Shard::hashed() {
            for (duty, period) in [(Duty::Waiters, WAITERS_EVERY), (Duty::Sweep, SWEEP_EVERY)] {
                tokio::spawn(self.clone().repeat(shard, duty, start, period));
            }
        }
    }

    fn hear(&self, notifications: Notifications) {
        notifications.wake.iter().for_each(|request| self.waiters.wake(request));
        for tag in notifications.wake_shard {
            self.waiters.wake_shards(|shard| shard.tag() == tag);
        }
        for Failure { name, why } in notifications.damaged {
            tracing::error!(
                target: "lockstock::repeating",
                lock = ?name,
                why,
                "a lock is damaged: clear it by evicting with all=true"
            );
            metrics::DAMAGE.inc();
        }
        for Failure { name, why } in notifications.lock_failed {
            tracing::error!(target: "lockstock::repeating", lock = ?name, why, "the upkeep of a lock failed");
            metrics::UPKEEP_FAILURES.inc();
        }
        for hold in notifications.ended {
            metrics::HOLD_TIME.observe(hold.held_ms as f64 / 1000.0);
            metrics::EXPIRIES.inc_by(hold.has_expired.into());
        }
    }

    async fn repeat(self: Arc<Self>, shard: Shard, duty: Duty, start: Instant, period: Duration) {
        let mut ticks = tokio::time::interval_at(start, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (mut has_failed, mut leaves) = (false, Leaves::new());
        loop {
            ticks.tick().await;
            if duty == Duty::Sweep || self.waiters.take_use(shard) {
                let outcome = self.keep_up(shard, duty, &mut leaves).await;
                if let Err(error) = &outcome {
                    tracing::error!(target: "lockstock::repeating", %error, "the upkeep of locks failed");
                    metrics::UPKEEP_FAILURES.inc();
                }
                let has_succeeded = outcome.is_ok();
                // A reply that was lost may have said that the shard's waiters were dropped.
                if duty == Duty::Waiters && has_failed && has_succeeded {
                    self.waiters.wake_shards(|other| other == shard);
                }
                has_failed = !has_succeeded;
            }
        }
    }

    /// Does a duty until no work is left.
    async fn keep_up(
        self: &Arc<Self>,
        shard: Shard,
        duty: Duty,
        leaves: &mut Leaves,
    ) -> Result<(), StoreError> {
        loop {
            let report = self.keep_up_once(shard, duty).await?;
            report.to_wake.iter().for_each(|stored| self.waiters.wake(&stored.request));
            let earlier = std::mem::take(leaves);
            for stored in report.to_wake.into_iter().chain(report.with_turn) {
                if self.waiters.contains(&stored.request) {
                    continue;
                }
                let (request, now) = (stored.request.clone(), Instant::now());
                let (mut due, mut pause) = *earlier.get(&request).unwrap_or(&(now, WAITERS_EVERY));
                if due <= now {
                    self.leave_for(stored);
                    (due, pause) = (now + pause, LONGEST_LEAVE_PAUSE.min(pause * 2));
                }
                leaves.insert(request, (due, pause));
            }
            if !report.has_more {
                return Ok(());
            }
        }
    }

    pub async fn keep_up_once(&self, shard: Shard, duty: Duty) -> Result<Report, StoreError> {
        let script = if duty == Duty::Waiters { &SERVE_WAITERS } else { &SWEEP };
        self.store.run(script.call(shard, &duty)).await?.value()
    }

    /// Removes the place of a request that has ended without its `leave` reaching the store.
    /// Its instance is alive, so nothing else would free its turn.
    fn leave_for(self: &Arc<Self>, StoredRequest { request, target }: StoredRequest) {
        let gone = Acquire { target, request, options: Arc::default(), idempotency: None };
        let store = self.clone();
        self.lifecycle.clean_up(async move {
            if let Err(error) = store.leave(&gone, Undo::Place, false).await {
                tracing::error!(target: "lockstock::repeating", %error, "cannot remove a waiter that has gone");
                metrics::UPKEEP_FAILURES.inc();
            }
        });
    }
}
