//! `--min-replicas`: holds successes back until enough replicas have them.
//!
//! `WAIT` stalls its connection, so it has one to itself. It covers only that connection's writes,
//! so the key `probe` is written first. Replication is in order, so a replica that has that write
//! has all that the primary did before, including the change that a replay relies on.

use std::sync::Arc;

use redis::aio::MultiplexedConnection;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::failure::Failure;
use crate::store::queue::Job;
use crate::store::{Reply, StoreError, script};

/// A success may sit through the end of one `WAIT` and all of the next, within its call's time.
const WAIT_MS: u64 = 1000;

type Success = (Job<Failure>, Reply);

pub struct Replicas(mpsc::UnboundedSender<Success>);

impl Replicas {
    pub fn start(
        context: Arc<Context>,
        mut connection: MultiplexedConnection,
        broken: CancellationToken,
    ) -> Self {
        let (sender, mut receiver) = mpsc::unbounded_channel::<Success>();
        tokio::spawn(async move {
            let (wanted, mut waiting) = (context.settings.min_replicas, Vec::new());
            while receiver.recv_many(&mut waiting, usize::MAX).await > 0 {
                let probe = context.identity.key(waiting[0].0.call.shard, "probe");
                let mut pipeline = redis::pipe();
                pipeline.cmd("EVAL").arg(script::file("runtime/probe")).arg(1).arg(probe).ignore();
                pipeline.cmd("WAIT").arg(wanted).arg(WAIT_MS);
                let copied = match pipeline.query_async::<(u16,)>(&mut connection).await {
                    Ok((copies,)) if copies >= wanted => Ok(()),
                    Ok((copies,)) => Err(format!("{copies} of {wanted} replicas have it")),
                    Err(error) => {
                        broken.cancel();
                        Err(format!("cannot tell whether replicas have it: {error}"))
                    }
                };
                for (job, reply) in waiting.drain(..) {
                    let outcome = copied.clone().map(|()| reply);
                    job.answer(outcome.map_err(|why| StoreError::Unknown(why).into()));
                }
            }
        });
        Self(sender)
    }

    pub fn answer_once_copied(&self, job: Job<Failure>, reply: Reply) {
        // A job dropped here is reported as unknown.
        let _ = self.0.send((job, reply));
    }
}
