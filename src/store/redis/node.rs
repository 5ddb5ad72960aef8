//! One primary: its queue, and the task that keeps a checked connection to it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::checks;
use super::connection::{self, CONNECT_TIME};
use super::context::Context;
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::link::Link;
use super::replicas::{Replicas, Replication};
use super::scripts::Scripts;
use crate::store::StoreError;
use crate::store::queue::{self, Receiver};

/// With two, Redis runs one batch while the replies to the other are being served.
const BATCHES_IN_FLIGHT: usize = 2;
/// An operator can switch eviction on while the connection lives.
const RECHECK_EVERY: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);

pub struct Node {
    pub endpoint: Endpoint,
    pub queue: queue::Sender<Failure>,
    /// Cancelled when no shard is routed here any more.
    pub replaced: CancellationToken,
    pub replication: Arc<Replication>,
    context: Arc<Context>,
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

    async fn stay_connected(&self, receiver: &mut Receiver<Failure>) {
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
                Ok(link) => {
                    self.context.identity.listeners.reconnected();
                    tokio::select! {
                        biased;
                        () = link.broken.cancelled() => {}
                        () = serve(&link, receiver) => {}
                        refusal = self.until_refused(link.connection.clone()) => down = Some(refusal),
                    }
                }
                Err(error) => down = Some(error),
            }
            self.context.map_outdated.notify_one();
        }
    }

    async fn connect(&self) -> Result<Arc<Link>, StoreError> {
        let (endpoint, context, broken) = (&self.endpoint, &self.context, CancellationToken::new());
        let explain = |error| connection::explain(endpoint, error);
        let open = async {
            // This connection is made first. If Redis restarts before the second is made, it breaks,
            // so it can never confirm the writes of another process.
            let for_replicas = match context.settings.min_replicas {
                0 => None,
                _ => Some(connection::open(endpoint, &broken).await?),
            };
            let mut connection = connection::open(endpoint, &broken).await?;
            let info = checks::check_new(&mut connection, endpoint, context).await?;
            let wanted = context.settings.min_replicas;
            self.replication.note(info.get("connected_slaves").unwrap_or(wanted), wanted);
            let (seconds, micros): (u64, u64) =
                redis::cmd("TIME").query_async(&mut connection).await.map_err(explain)?;
            let replicas = for_replicas.map(|its| {
                Replicas::start(context.clone(), self.replication.clone(), its, broken.clone())
            });
            Ok(Arc::new(Link {
                endpoint: endpoint.clone(),
                context: context.clone(),
                replaced: self.replaced.clone(),
                connection,
                broken,
                replicas,
                clock: Mutex::new((seconds * 1000 + micros / 1000, Instant::now())),
                scripts: Scripts::default(),
                logged_full_at: Mutex::default(),
                paused_at: Mutex::default(),
            }))
        };
        tokio::time::timeout(CONNECT_TIME, open)
            .await
            .map_err(|_| connection::no_answer(endpoint))?
    }

    async fn until_refused(&self, mut connection: MultiplexedConnection) -> StoreError {
        loop {
            tokio::time::sleep(RECHECK_EVERY).await;
            if let Ok(info) = redis::cmd("INFO").query_async(&mut connection).await
                && let Err(refusal @ StoreError::Refused(_)) =
                    checks::check_info(&info, &self.endpoint, &self.context)
            {
                return refusal;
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
