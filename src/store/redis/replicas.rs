//! Holds successes back until the replicas have them.
//!
//! `WAIT` stalls its connection, so it has one to itself. It covers only that connection's writes,
//! so the key `probe` is written first. Replication is in order, so a replica that has that write
//! has all that the primary did before, including the change that a replay relies on.
//!
//! `--min-replicas` fixes how many must confirm. Without it, that is as many as keep up: the number
//! falls when one does not confirm in time, and rises when one more confirms a probe.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{InfoDict, RedisResult};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::code;
use super::context::Context;
use super::failure::Failure;
use super::node::Node;
use crate::store::losses::{Found, Seen};
use crate::store::queue::Job;
use crate::store::{Reply, Shard, StoreError, script};

/// A success may sit through the end of one `WAIT` and all of the next, within its call's time.
pub const WAIT_MS: u64 = 1000;
/// With no success to confirm, the replicas are still tried, so that their loss costs no write.
const IDLE_PROBE_EVERY: Duration = Duration::from_secs(1);
const FAILED_PROBE_PAUSE: Duration = Duration::from_millis(10);
/// How often it looks for a replica that is new or has caught up.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Such a replica must confirm well within `WAIT_MS`, or a slow one would be left out again and again.
const CAUGHT_UP_MS: u64 = 250;

/// What one run left that counts only once the replicas have it.
pub struct Unconfirmed {
    pub seen: Seen,
    pub found: Found,
    pub successes: Vec<(Job<Failure>, Reply)>,
}

impl Unconfirmed {
    pub fn confirm(self, context: &Context) {
        context.identity.losses.confirm(&self.seen, self.found);
        self.successes.into_iter().for_each(|(job, reply)| job.answer(Ok(reply)));
    }

    fn fail(self, why: &str) {
        for (job, _) in self.successes {
            job.answer(Err(StoreError::Unknown(why.into()).into()));
        }
    }
}

/// What is known about the replicas of one node.
#[derive(Default)]
pub struct Replication {
    /// How many must confirm a success.
    wanted: AtomicU16,
    /// Set while fewer than `--min-replicas` confirm writes. Changes are then refused before they run.
    shortage: Mutex<Option<String>>,
    /// A shard that the node has just served, since a Cluster node takes only keys of its own.
    pub shard: Mutex<Option<Shard>>,
}

impl Replication {
    pub fn wanted(&self) -> u16 {
        self.wanted.load(Ordering::Relaxed)
    }

    pub fn shortage(&self) -> Option<String> {
        self.shortage.lock().clone()
    }

    /// Starts from what the `INFO` of a new connection says.
    pub fn reset(&self, info: &InfoDict, min_replicas: Option<u16>) {
        self.wanted.store(min_replicas.unwrap_or_else(|| count_online(info)), Ordering::Relaxed);
        if let Some(wanted) = min_replicas {
            self.note_shortage(info.get("connected_slaves").unwrap_or(wanted), wanted);
        }
    }

    fn note_shortage(&self, confirming: u16, wanted: u16) {
        *self.shortage.lock() = (confirming < wanted).then(|| {
            format!("only {confirming} of the {wanted} replicas that --min-replicas needs confirm writes")
        });
    }
}

/// The replicas of one primary, as one connection to it sees them.
pub struct Replicas {
    pub node: Arc<Node>,
    /// Cancelled when the connections must be made anew.
    pub broken: CancellationToken,
}

impl Replicas {
    /// Confirms each run that it is sent, until the sender is dropped.
    pub async fn confirm(
        self: Arc<Self>,
        mut connection: MultiplexedConnection,
        mut runs: mpsc::UnboundedReceiver<Unconfirmed>,
    ) {
        let mut waiting = Vec::new();
        loop {
            let pause =
                self.node.replication.shortage().map_or(IDLE_PROBE_EVERY, |_| FAILED_PROBE_PAUSE);
            if let Ok(0) = timeout(pause, runs.recv_many(&mut waiting, usize::MAX)).await {
                return;
            }
            let mut shards: Vec<_> = waiting.iter().filter_map(|run| run.seen.scope).collect();
            shards.extend(*self.node.replication.shard.lock());
            shards.sort_by_key(|shard| shard.index());
            shards.dedup();
            let Some(shard) = shards.pop() else { continue };
            let mut copied = self.wait(&mut connection, shard).await;
            // In a Cluster a probe fails while its slot is moving, but any other shard's will do.
            while copied.as_ref().is_err_and(|error| code(error).is_some())
                && let Some(shard) = shards.pop()
            {
                copied = self.wait(&mut connection, shard).await;
            }
            let copied = match copied {
                Ok(copied) => copied,
                Err(error) => {
                    // An idle probe also fails when its slot is moving, which harms nothing.
                    if waiting.iter().any(|run| !run.successes.is_empty()) || error.is_io_error() {
                        self.broken.cancel();
                    }
                    Err(format!("cannot tell whether replicas have it: {error}"))
                }
            };
            for run in waiting.drain(..) {
                match &copied {
                    Ok(()) => run.confirm(&self.node.context),
                    Err(why) => run.fail(why),
                }
            }
        }
    }

    /// The inner error says why all that the primary has done so far may not be acknowledged.
    async fn wait(
        &self,
        connection: &mut MultiplexedConnection,
        shard: Shard,
    ) -> RedisResult<Result<(), String>> {
        let (wanted, is_strict) =
            (self.node.replication.wanted(), self.node.context.settings.min_replicas.is_some());
        if wanted == 0 {
            return Ok(Ok(()));
        }
        let key = self.node.context.identity.key(shard, "probe");
        let copies = match count_copies(connection, &key, wanted, WAIT_MS).await {
            // Some managed servers have replicas, but no `WAIT`. The halt covers those.
            Err(error) if !is_strict && is_forbidden(&error) => {
                tracing::warn!(address = %self.node.endpoint, %error, "Redis does not allow WAIT");
                0
            }
            copies => copies?,
        };
        // A primary that was deposed has lost its replicas too, and must not go on without them.
        let is_current = !self.broken.is_cancelled() && !self.node.replaced.is_cancelled();
        if is_strict && is_current {
            self.node.replication.note_shortage(copies, wanted);
        }
        if copies < wanted && (is_strict || !is_current) {
            return Ok(Err(format!("{copies} of {wanted} replicas have it")));
        }
        if copies < wanted {
            self.node.replication.wanted.store(copies, Ordering::Relaxed);
            tracing::warn!(
                address = %self.node.endpoint,
                keeping_up = copies,
                "a replica did not confirm a write within a second: it is left out until it has caught up"
            );
        }
        Ok(Ok(()))
    }

    /// Raises the number that must confirm whenever more replicas keep up, until the connection breaks.
    pub async fn admit_more(&self, mut connection: MultiplexedConnection) {
        loop {
            sleep(LOOK_EVERY).await;
            match self.count_caught_up(&mut connection).await {
                Ok(copies)
                    if self.node.replication.wanted.fetch_max(copies, Ordering::Relaxed)
                        < copies =>
                {
                    tracing::info!(
                        address = %self.node.endpoint,
                        keeping_up = copies,
                        "a replica has caught up: successes wait for it"
                    );
                }
                Err(error) if error.is_io_error() => return self.broken.cancel(),
                Err(error) if is_forbidden(&error) => return,
                // A probe fails while its slot is moving.
                Ok(_) | Err(_) => {}
            }
        }
    }

    /// Gives 0 without asking if no replica is left out.
    async fn count_caught_up(&self, connection: &mut MultiplexedConnection) -> RedisResult<u16> {
        let info = redis::cmd("INFO").arg("replication").query_async(connection).await?;
        let (online, shard) = (count_online(&info), *self.node.replication.shard.lock());
        let Some(shard) = shard.filter(|_| online > self.node.replication.wanted()) else {
            return Ok(0);
        };
        count_copies(
            connection,
            &self.node.context.identity.key(shard, "probe"),
            online,
            CAUGHT_UP_MS,
        )
        .await
    }
}

/// The replicas that are connected and have finished their first copy.
pub fn count_online(info: &InfoDict) -> u16 {
    let states = (0..).map_while(|number| info.get::<String>(&format!("slave{number}")));
    states.filter(|state| state.contains("state=online")).count() as u16
}

pub fn is_forbidden(error: &redis::RedisError) -> bool {
    code(error).as_deref() == Some("NOPERM") || error.to_string().contains("unknown command")
}

/// How many replicas have all that the primary has done so far, waiting up to `wait_ms` for `wanted`.
pub async fn count_copies(
    connection: &mut MultiplexedConnection,
    probe_key: &str,
    wanted: u16,
    wait_ms: u64,
) -> RedisResult<u16> {
    let mut pipeline = redis::pipe();
    pipeline.cmd("EVAL").arg(script::file("runtime/probe")).arg(1).arg(probe_key).ignore();
    pipeline.cmd("WAIT").arg(wanted).arg(wait_ms);
    pipeline.query_async(connection).await.map(|(copies,)| copies)
}
