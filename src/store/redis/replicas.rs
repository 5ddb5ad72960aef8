//! `--min-replicas`: holds successes back until enough replicas have them.
//!
//! `WAIT` stalls its connection, so it has one to itself. It covers only that connection's writes,
//! so the key `probe` is written first. Replication is in order, so a replica that has that write
//! has all that the primary did before, including the change that a replay relies on.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::RedisResult;
use redis::aio::MultiplexedConnection;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::failure::Failure;
use crate::store::queue::Job;
use crate::store::{Reply, Shard, StoreError, script};

/// A success may sit through the end of one `WAIT` and all of the next, within its call's time.
const WAIT_MS: u64 = 1000;
/// With no success to confirm, the replicas are still tried, so that their loss costs no write.
const IDLE_PROBE_EVERY: Duration = Duration::from_secs(1);
const FAILED_PROBE_PAUSE: Duration = Duration::from_millis(10);

type Success = (Job<Failure>, Reply);

/// What is known about the replicas of one node.
#[derive(Default)]
pub struct Replication {
    /// Set while too few replicas confirm writes. Changes are then refused before they run.
    shortage: Mutex<Option<String>>,
    /// A shard that the node has just served, since a Cluster node takes only keys of its own.
    pub shard: Mutex<Option<Shard>>,
}

impl Replication {
    pub fn shortage(&self) -> Option<String> {
        self.shortage.lock().clone()
    }

    pub fn note(&self, confirming: u16, wanted: u16) {
        *self.shortage.lock() = (confirming < wanted).then(|| {
            format!("only {confirming} of the {wanted} replicas that --min-replicas needs confirm writes")
        });
    }
}

pub struct Replicas {
    successes: mpsc::UnboundedSender<Success>,
    pub replication: Arc<Replication>,
}

impl Replicas {
    pub fn start(
        context: Arc<Context>,
        replication: Arc<Replication>,
        connection: MultiplexedConnection,
        broken: CancellationToken,
    ) -> Self {
        let (successes, receiver) = mpsc::unbounded_channel();
        tokio::spawn(confirm(context, replication.clone(), connection, broken, receiver));
        Self { successes, replication }
    }

    pub fn answer_once_copied(&self, job: Job<Failure>, reply: Reply) {
        // A job dropped here is reported as unknown.
        let _ = self.successes.send((job, reply));
    }
}

async fn confirm(
    context: Arc<Context>,
    replication: Arc<Replication>,
    mut connection: MultiplexedConnection,
    broken: CancellationToken,
    mut successes: mpsc::UnboundedReceiver<Success>,
) {
    let (wanted, mut waiting) = (context.settings.min_replicas, Vec::new());
    loop {
        let pause = replication.shortage().map_or(IDLE_PROBE_EVERY, |_| FAILED_PROBE_PAUSE);
        if let Ok(0) = timeout(pause, successes.recv_many(&mut waiting, usize::MAX)).await {
            return;
        }
        let shard = waiting.first().map(|(job, _)| job.call.shard).or(*replication.shard.lock());
        let Some(shard) = shard else { continue };
        let key = context.identity.key(shard, "probe");
        let copied = match count_copies(&mut connection, &key, wanted).await {
            Ok(copies) => {
                if !broken.is_cancelled() {
                    replication.note(copies, wanted);
                }
                let too_few = || format!("{copies} of {wanted} replicas have it");
                (copies >= wanted).then_some(()).ok_or_else(too_few)
            }
            Err(error) => {
                // An idle probe also fails when its slot is moving, which harms nothing.
                if !waiting.is_empty() || error.is_io_error() {
                    broken.cancel();
                }
                Err(format!("cannot tell whether replicas have it: {error}"))
            }
        };
        for (job, reply) in waiting.drain(..) {
            let outcome = copied.clone().map(|()| reply);
            job.answer(outcome.map_err(|why| StoreError::Unknown(why).into()));
        }
    }
}

/// How many replicas have all that the primary has done so far, waiting a while for `wanted`.
pub async fn count_copies(
    connection: &mut MultiplexedConnection,
    probe_key: &str,
    wanted: u16,
) -> RedisResult<u16> {
    let mut pipeline = redis::pipe();
    pipeline.cmd("EVAL").arg(script::file("runtime/probe")).arg(1).arg(probe_key).ignore();
    pipeline.cmd("WAIT").arg(wanted).arg(WAIT_MS);
    pipeline.query_async(connection).await.map(|(copies,)| copies)
}
