//! Runs a script on Redis, or in process over SQLite or PostgreSQL, and hears notifications. Knows no feature.
//!
//! Invariants:
//! - A call is sent again only when it certainly did not run, so none is applied twice.
//! - Once a call has been answered, even with [`StoreError::Unknown`], it can no longer start.
//! - Calls that are queued together share one run of their script; a lone call waits for nobody.

pub mod arguments;
pub mod backup;
mod call;
pub mod clock_steps;
mod counts;
mod embedded;
mod format;
mod halt;
mod hosted;
mod losses;
mod migration;
mod notifications;
mod options;
mod pacer;
mod postgres;
mod queue;
mod redis;
mod reply;
mod script;
mod shard;
mod stores;
mod time_limits;
mod watchers;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde::Serialize;
use tokio::time::Instant;

pub(crate) use arguments::arguments;
pub use call::{Call, Idempotency, Range};
pub use counts::{COUNT_WAIT, Count, Counts, Totals};
pub use format::CURRENT as FORMAT;
pub use halt::Halt;
pub use options::Options;
pub use pacer::{Pacer, Scan};
pub use reply::{Reply, StoreTime, Success};
pub use script::Script;
pub use shard::{SHARDS, Shard};
pub use stores::{Stores, open};
pub use time_limits::{read_before_change, read_in_time};
pub use watchers::Watchers;
#[cfg(test)]
pub use {embedded::Changes, embedded::Journal, embedded::Tables, hosted::Data, hosted::execute};

use crate::limits::STORE_CALL_TIME;
use crate::metrics;
use clock_steps::ClockSteps;
use losses::{Losses, Policy};
use notifications::Listeners;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// The call was certainly not applied.
    #[error("{0}")]
    Unavailable(String),
    /// It was not applied, and will not be until an operator changes the store or the flags.
    #[error("{0}")]
    Refused(String),
    /// It was not applied, since the store has lost writes.
    #[error("{0}")]
    Halted(Halt),
    /// A large read got no turn in time.
    #[error("too many large reads are waiting for it, or it is still being counted")]
    Busy,
    /// It may have been applied.
    #[error("{0}")]
    Unknown(String),
}

impl StoreError {
    fn too_slow() -> Self {
        Self::Unavailable("it did not answer in time".into())
    }

    fn being_checked() -> Self {
        Self::Unavailable(
            "its server has changed, and the instances are checking whether it has lost writes"
                .into(),
        )
    }
}

/// What every run of a script is told about the instance that sent it.
pub struct Identity {
    key_prefix: String,
    instance: String,
    listeners: Listeners,
    losses: Losses,
    /// Not for a Cluster, whose primaries each have a clock of their own.
    clock_steps: ClockSteps,
}

impl Identity {
    /// For a store that never halts.
    fn new(key_prefix: &str) -> Arc<Self> {
        Self::with_policy(key_prefix, Policy { may_halt: false, check_time: Duration::ZERO })
    }

    fn with_policy(key_prefix: &str, policy: Policy) -> Arc<Self> {
        let instance = const_hex::encode(rand::random::<[u8; 8]>());
        Arc::new(Self {
            key_prefix: key_prefix.into(),
            instance,
            listeners: Listeners::default(),
            losses: Losses::new(policy),
            clock_steps: ClockSteps::default(),
        })
    }

    /// Where the format version is kept: once, or in a Cluster and on PostgreSQL once for each shard.
    fn format_key(&self, shard: Option<Shard>) -> String {
        match shard {
            Some(shard) => self.key(shard, "format"),
            None => format!("{}:format", self.key_prefix),
        }
    }

    /// Whether a notification on this channel is for this instance.
    fn listens_to(&self, channel: &[u8]) -> bool {
        let audience = channel.strip_prefix(self.key_prefix.as_bytes());
        let audience = audience.and_then(|rest| rest.strip_prefix(b":to:"));
        audience.is_some_and(|name| name == b"all" || name == self.instance.as_bytes())
    }

    fn key(&self, shard: Shard, name: &str) -> String {
        format!("{}:{{{}}}:{name}", self.key_prefix, shard.tag())
    }
}

#[derive(Clone)]
pub struct Store {
    identity: Arc<Identity>,
    engine: Engine,
}

#[derive(Clone)]
enum Engine {
    Embedded(embedded::Embedded),
    Postgres(postgres::Queues),
    Redis(Arc<redis::Redis>),
}

const HEALTH_CHECK_EVERY: Duration = Duration::from_secs(1);

/// What a call needs after it has waited for a check, if a replica is slow. With less, a 503 could turn
/// into a 504.
const TIME_AFTER_CHECK: Duration = Duration::from_millis(1200);

/// How long a call helps to clear what has expired, before it asks to be served despite the rest.
const CLEAN_UP_TIME: Duration = Duration::from_millis(400);

static PING: Script = Script::new("runtime/halt").urgent().haltable();

static NAMES: Script = Script::new("runtime/names").calls_per_run(8);

impl Store {
    /// Runs `call`, again for as long as its script answers `again`.
    pub fn run(&self, call: Call) -> impl Future<Output = Result<Reply, StoreError>> {
        self.run_or_hurry(call, || None)
    }

    /// The same, but once that has gone on for long, the call that `hurried` gives takes its place.
    pub async fn run_or_hurry(
        &self,
        call: Call,
        hurried: impl Fn() -> Option<Call>,
    ) -> Result<Reply, StoreError> {
        let started = Instant::now();
        let deadline = started + STORE_CALL_TIME;
        let mut call = Arc::new(call);
        let outcome = loop {
            let outcome = match &self.engine {
                Engine::Embedded(embedded) => embedded.queue.submit(&call, deadline).await,
                Engine::Postgres(queues) => queues.of(call.shard).submit(&call, deadline).await,
                Engine::Redis(redis) => redis.run(&call, deadline).await,
            };
            match outcome {
                Ok(reply) if reply.name() == "again" => {
                    if let Some(hurried) =
                        (started.elapsed() > CLEAN_UP_TIME).then(&hurried).flatten()
                    {
                        call = Arc::new(hurried);
                    }
                }
                Ok(reply) if reply.name() == "halted" => {
                    break Err(StoreError::Halted(reply.value()?));
                }
                Ok(reply) if reply.name() == "checking" => {
                    let checked_at = Instant::now() + Duration::from_millis(reply.value()?);
                    if checked_at + TIME_AFTER_CHECK > deadline {
                        return Err(StoreError::being_checked());
                    }
                    tokio::time::sleep_until(checked_at).await;
                }
                outcome => break outcome,
            }
        };
        match &outcome {
            Ok(_) | Err(StoreError::Halted(_) | StoreError::Busy) => {
                metrics::STORE_TIME.observe(started.elapsed().as_secs_f64())
            }
            Err(StoreError::Unavailable(_)) => metrics::store_failed("unavailable"),
            Err(StoreError::Refused(_)) => metrics::store_failed("refused"),
            Err(StoreError::Unknown(_)) => metrics::store_failed("unknown"),
        }
        match outcome {
            // Reads and upkeep change nothing that a caller asked for, so there is nothing to doubt.
            Err(StoreError::Unknown(why)) if !call.script.is_change => {
                Err(StoreError::Unavailable(why))
            }
            outcome => outcome,
        }
    }

    /// Makes the same call on each shard that names are spread over.
    pub async fn run_on_shards(
        &self,
        script: &'static Script,
        arguments: impl Serialize,
    ) -> Result<Vec<Reply>, StoreError> {
        let calls: Vec<_> =
            Shard::hashed().map(|shard| self.run(script.call(shard, &arguments))).collect();
        try_join_all(calls).await
    }

    /// The first names of `range` in each shard's sorted set `index`, sorted.
    pub async fn names(&self, index: &str, range: &Range) -> Result<Vec<String>, StoreError> {
        let mut names = Vec::new();
        for reply in self.run_on_shards(&NAMES, arguments! { index, ..range }).await? {
            names.extend(reply.value::<Vec<String>>()?);
        }
        names.sort();
        Ok(names)
    }

    pub fn listeners(&self) -> &Listeners {
        &self.identity.listeners
    }

    /// A halted store counts as serving, since it is put right through the service.
    async fn ping(&self, shard: Shard) -> Result<(), StoreError> {
        match self.run(PING.call(shard, &arguments! {})).await {
            Ok(_) | Err(StoreError::Halted(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn check(&self) -> Result<(), StoreError> {
        // This one waits until the nodes of a Cluster are known.
        self.ping(Shard::GLOBAL).await?;
        let redis = match &self.engine {
            Engine::Embedded(embedded) => return embedded.check_disk(),
            Engine::Postgres(_) => return Ok(()),
            Engine::Redis(redis) => redis,
        };
        let pings = redis.shards_of_other_nodes().into_iter().map(|shard| self.ping(shard));
        try_join_all(pings).await?;
        redis.check_replicas()
    }

    /// Logs each change between serving and not, or in the reason why not.
    async fn report_health(self, description: String) {
        let store = match &self.engine {
            Engine::Redis(redis) => &redis.description,
            _ => &description,
        };
        let mut reported = Ok(());
        loop {
            let health = self.check().await;
            match &health {
                _ if health == reported => {}
                Ok(()) => tracing::info!(store, "the store answers again"),
                Err(error) => tracing::warn!(store, %error, "the store is unavailable"),
            }
            reported = health;
            tokio::time::sleep(HEALTH_CHECK_EVERY).await;
        }
    }
}
