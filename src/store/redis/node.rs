//! One primary: its queue, and the task that keeps a checked connection to it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::checks::{self, Checked};
use super::connection::{self, CONNECT_TIME};
use super::context::Context;
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::link::Link;
use super::replicas::{Replicas, Replication};
use super::scripts::Scripts;
use crate::store::StoreError;
use crate::store::clock_steps::ClockSteps;
use crate::store::queue::{self, Receiver};

/// With two, Redis runs one batch while the replies to the other are being served.
const BATCHES_IN_FLIGHT: usize = 2;
/// An operator can change the settings while the connection lives.
const RECHECK_EVERY: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);

pub struct Node {
    pub endpoint: Endpoint,
    pub queue: queue::Sender<Failure>,
    /// Cancelled when no shard is routed here any more.
    pub replaced: CancellationToken,
    pub replication: Arc<Replication>,
    pub context: Arc<Context>,
}

impl Node {
    pub fn start(endpoint: Endpoint, context: Arc<Context>) -> Arc<Self> {
        let (queue, mut receiver) = queue::channel();
        let node = Arc::new(Self {
            endpoint,
            queue,
            replaced: CancellationToken::new(),
            replication: Arc::default(),
            context,
        });
        let served = node.clone();
        tokio::spawn(async move {
            served.replaced.run_until_cancelled(served.stay_connected(&mut receiver)).await;
            drop(served);
            refuse(&mut receiver, Failure::Retry("its primary is changing".into())).await;
        });
        node
    }

    async fn stay_connected(self: &Arc<Self>, receiver: &mut Receiver<Failure>) {
        let mut down: Option<StoreError> = None;
        loop {
            // Calls wait for one try at connecting. After that they fail at once.
            let connected = match down.take() {
                None => self.connect().await,
                Some(error) => tokio::select! {
                    connected = async {
                        tokio::time::sleep(RECONNECT_PAUSE).await;
                        self.connect().await
                    } => connected,
                    () = refuse(receiver, error.into()) => return,
                },
            };
            match connected {
                Ok((link, checked)) => {
                    // However this ends, the tasks that serve the link end with it.
                    let _broken = link.broken.drop_guard_ref();
                    self.context.identity.listeners.reconnected();
                    tokio::select! {
                        biased;
                        () = link.broken.cancelled() => {}
                        () = serve(&link, receiver) => {}
                        refusal = self.until_unfit(link.connection.clone(), checked) => down = refusal,
                    }
                }
                Err(error) => down = Some(error),
            }
            self.context.map_outdated.notify_one();
        }
    }

    async fn connect(self: &Arc<Self>) -> Result<(Arc<Link>, Checked), StoreError> {
        let (endpoint, context, broken) = (&self.endpoint, &self.context, CancellationToken::new());
        let (explain, min_replicas) =
            (|error| connection::explain(endpoint, error), context.settings.min_replicas);
        let open_if = async |is_needed: bool| match is_needed {
            true => connection::open(endpoint, &broken).await.map(Some),
            false => Ok(None),
        };
        let open = async {
            // These connections are made first. If Redis restarts before the last is made, they
            // break, so they can never confirm the writes of another process.
            let (for_confirming, for_admitting) = tokio::try_join!(
                open_if(min_replicas != Some(0)),
                open_if(min_replicas.is_none())
            )?;
            let mut connection = connection::open(endpoint, &broken).await?;
            let checked = checks::check_new(&mut connection, endpoint, context).await?;
            self.replication.reset(&checked.info, min_replicas);
            let (seconds, micros): (u64, u64) =
                redis::cmd("TIME").query_async(&mut connection).await.map_err(explain)?;
            let replicas = Arc::new(Replicas { node: self.clone(), broken: broken.clone() });
            let (unconfirmed, runs) = mpsc::unbounded_channel();
            if let Some(its) = for_confirming {
                tokio::spawn(replicas.clone().confirm(its, runs));
            }
            if let Some(its) = for_admitting {
                let admit = async move { replicas.admit_more(its).await };
                tokio::spawn(broken.clone().run_until_cancelled_owned(admit));
            }
            let link = Link {
                node: self.clone(),
                connection,
                broken: broken.clone(),
                // Where it is hidden, any new connection may lead to another process.
                process: checked.process().unwrap_or_else(|| rand::random::<u64>().to_string()),
                introduced: Mutex::default(),
                unconfirmed,
                clock: Mutex::new((seconds * 1000 + micros / 1000, Instant::now())),
                own_clock_steps: context.is_cluster.then(ClockSteps::default),
                scripts: Scripts::default(),
                paused_at: Mutex::default(),
            };
            Ok((Arc::new(link), checked))
        };
        tokio::time::timeout(CONNECT_TIME, open)
            .await
            .map_err(|_| connection::no_answer(endpoint))?
    }

    /// Ends with a refusal, or with none if another process has taken the server's place.
    async fn until_unfit(
        &self,
        mut connection: MultiplexedConnection,
        checked: Checked,
    ) -> Option<StoreError> {
        loop {
            tokio::time::sleep(RECHECK_EVERY).await;
            match checked.recheck(&mut connection, &self.endpoint, &self.context).await {
                Err(refusal @ StoreError::Refused(_)) => return Some(refusal),
                Ok(false) => return None,
                // The calls meet and report any other failure.
                Ok(true) | Err(_) => {}
            }
        }
    }
}

async fn serve(link: &Arc<Link>, receiver: &mut Receiver<Failure>) {
    let room = Arc::new(Semaphore::new(BATCHES_IN_FLIGHT));
    while let Ok(permit) = room.clone().acquire_owned().await
        && let Some(jobs) = receiver.batch().await
    {
        tokio::spawn(link.clone().send(jobs, permit));
    }
}

async fn refuse(receiver: &mut Receiver<Failure>, failure: Failure) {
    while let Some(jobs) = receiver.batch().await {
        jobs.into_iter().for_each(|job| job.answer(Err(failure.clone())));
    }
}
