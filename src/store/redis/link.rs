//! Sends a batch down one connection, and sorts each reply into applied, not applied or unknown.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, ServerError, Value};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::failure::Failure;
use super::node::Node;
use super::replicas::Unconfirmed;
use super::scripts::Scripts;
use crate::store::call::pack_run;
use crate::store::clock_steps::ClockSteps;
use crate::store::losses::{Scope, Seen};
use crate::store::queue::{Group, Job};
use crate::store::reply::Run;
use crate::store::{Reply, Script, StoreError};

/// How long after it was sent a run may still start. A release stuck in a proxy could otherwise
/// land after its caller had retried and acquired again, and free the new hold.
const VALID_FOR: Duration = Duration::from_secs(1);
/// Between a run's last start and its callers being told that the outcome is unknown.
const MARGIN: Duration = Duration::from_millis(50);

/// How long shards get runs of their own after a backup was seen to pause one.
const PAUSE_MEMORY: Duration = Duration::from_secs(1);

static UNCONFIRMED: Script = Script::new("runtime/unconfirmed");

/// One connection to a primary, and what is known about the server at its other end.
pub struct Link {
    pub node: Arc<Node>,
    pub connection: MultiplexedConnection,
    /// Cancelled when the connection must be made anew.
    pub broken: CancellationToken,
    /// Names the server process.
    pub process: String,
    /// The revision records that have been told that name.
    pub introduced: Mutex<HashSet<Scope>>,
    /// Takes the runs that wait for replicas.
    pub unconfirmed: mpsc::UnboundedSender<Unconfirmed>,
    /// The store's clock in milliseconds, and when that reading arrived. Counting from the arrival
    /// can only make a deadline early, which is the safe side.
    pub clock: Mutex<(u64, Instant)>,
    /// In a Cluster each primary has a clock of its own.
    pub own_clock_steps: Option<ClockSteps>,
    pub scripts: Scripts,
    /// When a run last met a shard that a backup has paused.
    pub paused_at: Mutex<Option<Instant>>,
}

impl Link {
    pub async fn send(self: Arc<Self>, jobs: Vec<Job<Failure>>, permit: OwnedSemaphorePermit) {
        // A pause fails a whole run, so the calls of other shards must not share one with it.
        let is_paused = self.paused_at.lock().is_some_and(|at| at.elapsed() < PAUSE_MEMORY);
        let groups = Group::claim(jobs, self.node.context.is_cluster || is_paused);
        if groups.is_empty() {
            return;
        }
        let sent_at = Instant::now();
        let valid_until = sent_at + VALID_FOR;
        let mut pipeline = redis::Pipeline::with_capacity(groups.len());
        let shortage = self.node.replication.shortage();
        let groups: Vec<_> = groups.into_iter().map(|group| (self.seen(&group), group)).collect();
        for (seen, group) in &groups {
            let script = script_for(group, shortage.as_deref());
            let valid_until = valid_until.min(group.deadline() - MARGIN);
            pipeline.add_command(self.command(script, group, seen, valid_until));
        }
        let mut connection = self.connection.clone();
        match connection.send_packed_commands(&pipeline, 0, groups.len()).await {
            Ok(replies) => {
                drop(permit);
                groups.into_iter().zip(replies).for_each(|((seen, group), reply)| {
                    self.settle(group, seen, reply, sent_at, shortage.as_deref())
                });
            }
            Err(error) => {
                self.broken.cancel();
                let why =
                    format!("lost the connection to Redis at {}: {error}", self.node.endpoint);
                tokio::time::sleep_until(valid_until + MARGIN).await;
                let failure = StoreError::Unknown(why).into();
                groups.into_iter().for_each(|(_, group)| group.fail(&failure));
            }
        }
    }

    fn seen(&self, group: &Group<Failure>) -> Seen {
        let scope = self.node.context.is_cluster.then(|| group.0[0].call.shard);
        let mut seen = self.node.context.identity.losses.seen(scope);
        // The name is sent only at first, so that two connections that disagree on it do not keep
        // starting new epochs.
        seen.server = (!self.introduced.lock().contains(&scope)).then(|| self.process.clone());
        seen
    }

    fn command(
        &self,
        script: &'static Script,
        group: &Group<Failure>,
        seen: &Seen,
        valid_until: Instant,
    ) -> Cmd {
        let identity = &self.node.context.identity;
        let mut command = Cmd::with_capacity(8, 768 + 160 * group.0.len());
        self.scripts.begin(&mut command, script, &self.connection);
        let keys = self.node.context.declared_keys(seen.scope);
        command.arg(keys.len()).arg(keys);
        let (read_ms, read_at) = *self.clock.lock();
        let deadline_ms = read_ms + valid_until.duration_since(read_at).as_millis() as u64;
        command.arg(pack_run(identity, script, Some(seen), deadline_ms, group.calls()));
        command
    }

    fn settle(
        &self,
        group: Group<Failure>,
        seen: Seen,
        reply: Value,
        sent_at: Instant,
        shortage: Option<&str>,
    ) {
        let context = &self.node.context;
        let run = match reply {
            Value::ServerError(error) => {
                let failure = self.on_error(script_for(&group, shortage), &error);
                return group.fail(&failure);
            }
            // A primary that Sentinel has replaced still acknowledges writes, and loses them.
            _ if !context.is_cluster && self.node.replaced.is_cancelled() => {
                Err(StoreError::Unknown("its primary changed meanwhile".into()))
            }
            Value::BulkString(packed) => Run::read(&packed, sent_at, &context.identity),
            _ => Err(StoreError::Unknown("a script gave no reply".into())),
        };
        match run {
            Ok(Run::Ran { now_ms, outcomes, found }) => {
                let found = found.expect("the run was sent what has been seen");
                self.note_clock(now_ms, sent_at);
                *self.node.replication.shard.lock() = Some(group.0[0].call.shard);
                if seen.server.is_some() {
                    self.introduced.lock().insert(seen.scope);
                }
                context.identity.losses.report(&seen, &found);
                let answers = group.0.into_iter().zip(outcomes);
                let successes = answers.filter_map(|(job, it)| self.answer(job, it, shortage));
                self.confirm(Unconfirmed { seen, found, successes: successes.collect() });
            }
            Ok(Run::Late { now_ms }) => {
                self.note_clock(now_ms, sent_at);
                group.fail(&Failure::Retry("it is too slow to answer".into()));
            }
            Err(error) => group.fail(&error.into()),
        }
    }

    fn note_clock(&self, now_ms: u64, sent_at: Instant) {
        *self.clock.lock() = (now_ms, Instant::now());
        let steps =
            self.own_clock_steps.as_ref().unwrap_or(&self.node.context.identity.clock_steps);
        steps.note(now_ms, sent_at);
    }

    /// Answers a call, unless it is the success of a change. That is returned, to be confirmed first.
    fn answer(
        &self,
        job: Job<Failure>,
        outcome: Result<Reply, StoreError>,
        shortage: Option<&str>,
    ) -> Option<(Job<Failure>, Reply)> {
        let is_change = job.call.script.is_change;
        let outcome = match (outcome, shortage.filter(|_| is_change)) {
            (Err(error), _) => Err(error.into()),
            (Ok(reply), _) if reply.name() == "paused" => {
                *self.paused_at.lock() = Some(Instant::now());
                Err(Failure::Retry("a backup has paused writes".into()))
            }
            (Ok(reply), Some(why)) if reply.name() == "applied_before" => {
                Err(StoreError::Unknown(why.into()).into())
            }
            (Ok(_), Some(why)) => Err(StoreError::Unavailable(why.into()).into()),
            (Ok(reply), None) if is_change && reply.is_success() => return Some((job, reply)),
            (Ok(reply), None) => Ok(reply),
        };
        job.answer(outcome);
        None
    }

    fn confirm(&self, run: Unconfirmed) {
        if self.node.replication.wanted() == 0 {
            run.confirm(&self.node.context);
        } else if !run.successes.is_empty() || run.seen.lacks(&run.found) {
            // A job dropped here is reported as unknown.
            let _ = self.unconfirmed.send(run);
        }
    }

    fn on_error(&self, script: &Script, error: &ServerError) -> Failure {
        if self.scripts.is_missing(script, error) {
            return Failure::Retry("it has lost a script".into());
        }
        match error.code() {
            "READONLY" | "MASTERDOWN" | "NOAUTH" => self.broken.cancel(),
            "OOM" => tracing::error!(
                target: "lockstock::repeating",
                address = %self.node.endpoint,
                "Redis is full: new work is refused until it is under its maxmemory again"
            ),
            _ => {}
        }
        Failure::of(error, &self.node.endpoint)
    }
}

/// While too few replicas confirm writes, no change is tried.
fn script_for(group: &Group<Failure>, shortage: Option<&str>) -> &'static Script {
    if shortage.is_some() && group.script().is_change { &UNCONFIRMED } else { group.script() }
}
