//! Sends a batch down one connection, and sorts each reply into applied, not applied or unknown.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, ServerError, Value};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::replicas::Replicas;
use super::scripts::Scripts;
use crate::store::call::pack_run;
use crate::store::queue::{Group, Job};
use crate::store::reply::Run;
use crate::store::{Reply, Script, StoreError};

/// How long after it was sent a run may still start. A release stuck in a proxy could otherwise
/// land after its caller had retried and acquired again, and free the new hold.
const VALID_FOR: Duration = Duration::from_secs(1);
/// Between a run's last start and its callers being told that the outcome is unknown.
const MARGIN: Duration = Duration::from_millis(50);

/// The least time between two log lines about a full Redis.
const FULL_LOG_PAUSE: Duration = Duration::from_secs(10);
/// How long shards get runs of their own after a backup was seen to pause one.
const PAUSE_MEMORY: Duration = Duration::from_secs(1);

static UNCONFIRMED: Script = Script::new("runtime/unconfirmed");

/// One connection to a primary, and what is known about the server at its other end.
pub struct Link {
    pub endpoint: Endpoint,
    pub context: Arc<Context>,
    /// Cancelled when no shard is routed to this node any more.
    pub replaced: CancellationToken,
    pub connection: MultiplexedConnection,
    /// Cancelled when the connection must be made anew.
    pub broken: CancellationToken,
    pub replicas: Option<Replicas>,
    /// The store's clock in milliseconds, and when that reading arrived. Counting from the arrival
    /// can only make a deadline early, which is the safe side.
    pub clock: Mutex<(u64, Instant)>,
    pub scripts: Scripts,
    pub logged_full_at: Mutex<Option<Instant>>,
    /// When a run last met a shard that a backup has paused.
    pub paused_at: Mutex<Option<Instant>>,
}

impl Link {
    pub async fn send(self: Arc<Self>, jobs: Vec<Job<Failure>>, permit: OwnedSemaphorePermit) {
        // A pause fails a whole run, so the calls of other shards must not share one with it.
        let is_paused = self.paused_at.lock().is_some_and(|at| at.elapsed() < PAUSE_MEMORY);
        let groups = Group::claim(jobs, self.context.is_cluster || is_paused);
        if groups.is_empty() {
            return;
        }
        let sent_at = Instant::now();
        let valid_until = sent_at + VALID_FOR;
        let mut pipeline = redis::Pipeline::with_capacity(groups.len());
        let shortage = self.replicas.as_ref().and_then(|replicas| replicas.replication.shortage());
        for group in &groups {
            let script = script_for(group, shortage.as_deref());
            let valid_until = valid_until.min(group.deadline() - MARGIN);
            pipeline.add_command(self.command(script, group, valid_until));
        }
        let mut connection = self.connection.clone();
        match connection.send_packed_commands(&pipeline, 0, groups.len()).await {
            Ok(replies) => {
                drop(permit);
                groups.into_iter().zip(replies).for_each(|(group, reply)| {
                    self.settle(group, reply, sent_at, shortage.as_deref())
                });
            }
            Err(error) => {
                self.broken.cancel();
                let why = format!("lost the connection to Redis at {}: {error}", self.endpoint);
                tokio::time::sleep_until(valid_until + MARGIN).await;
                let failure = StoreError::Unknown(why).into();
                groups.into_iter().for_each(|group| group.fail(&failure));
            }
        }
    }

    fn command(
        &self,
        script: &'static Script,
        group: &Group<Failure>,
        valid_until: Instant,
    ) -> Cmd {
        let identity = &self.context.identity;
        let mut command = Cmd::with_capacity(8, 256 + 160 * group.0.len());
        self.scripts.begin(&mut command, script, &self.connection);
        let shard = self.context.is_cluster.then(|| group.0[0].call.shard);
        let keys = self.context.declared_keys(shard);
        command.arg(keys.len()).arg(keys);
        let (read_ms, read_at) = *self.clock.lock();
        let deadline_ms = read_ms + valid_until.duration_since(read_at).as_millis() as u64;
        command.arg(pack_run(identity, deadline_ms, group.calls()));
        command
    }

    fn settle(
        &self,
        group: Group<Failure>,
        reply: Value,
        sent_at: Instant,
        shortage: Option<&str>,
    ) {
        let context = &self.context;
        let run = match reply {
            Value::ServerError(error) => {
                let failure = self.on_error(script_for(&group, shortage), &error);
                return group.fail(&failure);
            }
            // A primary that Sentinel has replaced still acknowledges writes, and loses them.
            _ if !context.is_cluster && self.replaced.is_cancelled() => {
                Err(StoreError::Unknown("its primary changed meanwhile".into()))
            }
            Value::BulkString(packed) => Run::read(&packed, sent_at, &context.identity),
            _ => Err(StoreError::Unknown("a script gave no reply".into())),
        };
        match run {
            Ok(Run::Ran { now_ms, outcomes }) => {
                *self.clock.lock() = (now_ms, Instant::now());
                if let Some(replicas) = &self.replicas {
                    *replicas.replication.shard.lock() = Some(group.0[0].call.shard);
                }
                for (job, outcome) in group.0.into_iter().zip(outcomes) {
                    match outcome {
                        Ok(reply) => self.answer(job, reply, shortage),
                        Err(error) => job.answer(Err(error.into())),
                    }
                }
            }
            Ok(Run::Late { now_ms }) => {
                *self.clock.lock() = (now_ms, Instant::now());
                group.fail(&Failure::Retry("it is too slow to answer".into()));
            }
            Err(error) => group.fail(&error.into()),
        }
    }

    fn answer(&self, job: Job<Failure>, reply: Reply, shortage: Option<&str>) {
        let is_change = job.call.script.is_change;
        let failure = match (reply.name(), shortage, &self.replicas) {
            ("paused", ..) => {
                *self.paused_at.lock() = Some(Instant::now());
                Failure::Retry("a backup has paused writes".into())
            }
            ("applied_before", Some(why), _) if is_change => StoreError::Unknown(why.into()).into(),
            (_, Some(why), _) if is_change => StoreError::Unavailable(why.into()).into(),
            (.., Some(replicas)) if is_change && reply.is_success() => {
                return replicas.answer_once_copied(job, reply);
            }
            _ => return job.answer(Ok(reply)),
        };
        job.answer(Err(failure));
    }

    fn on_error(&self, script: &Script, error: &ServerError) -> Failure {
        if self.scripts.is_missing(script, error) {
            return Failure::Retry("it has lost a script".into());
        }
        match error.code() {
            "READONLY" | "MASTERDOWN" | "NOAUTH" => self.broken.cancel(),
            "OOM" => self.log_full(),
            _ => {}
        }
        Failure::of(error, &self.endpoint)
    }

    fn log_full(&self) {
        let mut logged_at = self.logged_full_at.lock();
        if logged_at.is_none_or(|at| at.elapsed() >= FULL_LOG_PAUSE) {
            *logged_at = Some(Instant::now());
            tracing::error!(
                address = %self.endpoint,
                "Redis is full: new work is refused until it is under its maxmemory again"
            );
        }
    }
}

/// While too few replicas confirm writes, no change is tried.
fn script_for(group: &Group<Failure>, shortage: Option<&str>) -> &'static Script {
    if shortage.is_some() && group.script().is_change { &UNCONFIRMED } else { group.script() }
}
