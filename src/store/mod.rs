//! Runs a script on Redis or in process, and hears notifications. Knows no feature.
//!
//! Invariants:
//! - A call is sent again only when it certainly did not run, so none is applied twice.
//! - Once a call has been answered, even with [`StoreError::Unknown`], it can no longer start.
//! - Calls that are queued together share one run of their script; a lone call waits for nobody.

mod area;
mod call;
mod embedded;
mod notices;
mod options;
mod queue;
mod reading;
mod redis;
mod reply;
mod script;
mod watchers;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

pub use area::{Area, SHARDS};
pub use call::Call;
pub use notices::Notice;
pub use options::{Options, Stores, open};
pub use reading::{read_before_change, read_in_time};
pub use reply::Reply;
pub(crate) use script::module;
pub use script::{Library, Script};
pub use watchers::Watchers;

use crate::limits::STORE_CALL_TIME;
use crate::metrics;
use notices::Notices;

#[derive(Clone, Debug, PartialEq)]
pub enum StoreError {
    /// Certainly not applied.
    Unavailable(String),
    /// Not applied, and it will not be until an operator changes the store or the flags.
    Refused(String),
    /// May have been applied.
    Unknown(String),
}

impl std::fmt::Display for StoreError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Unavailable(why) | Self::Refused(why) | Self::Unknown(why)) = self;
        formatter.write_str(why)
    }
}

impl std::error::Error for StoreError {}

/// What every run of a script is told about the instance that sent it.
struct Identity {
    key_prefix: String,
    instance: String,
    notices: Notices,
}

impl Identity {
    fn new(key_prefix: &str) -> Arc<Self> {
        let instance = const_hex::encode(rand::random::<[u8; 8]>());
        Arc::new(Self { key_prefix: key_prefix.into(), instance, notices: Notices::default() })
    }

    /// Where the format version is kept: once, or in a Cluster once for each area.
    fn format_key(&self, area: Option<Area>) -> String {
        match area {
            Some(area) => self.key(area, "format"),
            None => format!("{}:format", self.key_prefix),
        }
    }

    fn key(&self, area: Area, name: &str) -> String {
        format!("{}:{{{}}}:{name}", self.key_prefix, area.tag())
    }
}

#[derive(Clone)]
pub struct Store {
    identity: Arc<Identity>,
    engine: Engine,
}

#[derive(Clone)]
enum Engine {
    Embedded(queue::Sender),
    Redis(Arc<redis::Redis>),
}

const HEALTH_CHECK_EVERY: Duration = Duration::from_secs(1);

static PING: Script = Script::new(module!("ping"), &[]).urgent();

impl Store {
    /// Runs `call`, again for as long as its script answers `again`.
    pub async fn run(&self, call: Call) -> Result<Reply, StoreError> {
        let started = Instant::now();
        let deadline = started + STORE_CALL_TIME;
        let call = Arc::new(call);
        let outcome = loop {
            let outcome = match &self.engine {
                Engine::Embedded(queue) => queue.submit(&call, deadline).await,
                Engine::Redis(redis) => redis.run(&call, deadline).await,
            };
            if !outcome.as_ref().is_ok_and(|reply| reply.tag() == "again") {
                break outcome;
            }
        };
        match &outcome {
            Ok(_) => metrics::store_answered(started.elapsed()),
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

    /// Calls `listener` with every notice from now on.
    pub fn listen(&self, listener: impl Fn(&Notice) + Send + Sync + 'static) {
        self.identity.notices.listen(Box::new(listener));
    }

    async fn check(&self) -> Result<(), StoreError> {
        // This one waits until the nodes of a Cluster are known.
        self.run(PING.call(Area::STOCK)).await?;
        let Engine::Redis(redis) = &self.engine else { return Ok(()) };
        let pings = redis.areas_of_other_nodes().into_iter().map(|area| self.run(PING.call(area)));
        futures_util::future::try_join_all(pings).await.map(drop)
    }

    /// Logs each change between serving and not, or in the reason why not.
    async fn report_health(self) {
        let Engine::Redis(redis) = &self.engine else { return };
        let (store, mut reported) = (&redis.description, Ok(()));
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
