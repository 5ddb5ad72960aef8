//! One primary: its queue, and the task that keeps a checked connection to it.

use std::sync::Arc;
use std::time::Duration;

use redis::InfoDict;
use redis::aio::MultiplexedConnection;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::endpoint::{CONNECT_TIME, Endpoint};
use super::link::Link;
use super::{Context, Failure};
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
    pub retired: CancellationToken,
    pub context: Arc<Context>,
}

impl Node {
    pub fn start(endpoint: Endpoint, context: Arc<Context>) -> Arc<Self> {
        let (queue, mut receiver) = queue::channel();
        let node = Arc::new(Self { endpoint, queue, retired: CancellationToken::new(), context });
        let served = node.clone();
        tokio::spawn(async move {
            served.retired.run_until_cancelled(served.stay_connected(&mut receiver)).await;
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
            self.context.suspicion.notify_one();
        }
    }

    async fn connect(self: &Arc<Self>) -> Result<Arc<Link>, StoreError> {
        let (broken, unusable) = (CancellationToken::new(), |error| self.endpoint.unusable(error));
        let open = async {
            // Made first, so that while it lives it is to the process that runs the scripts.
            let for_replicas = match self.context.access.min_replicas {
                0 => None,
                _ => Some(self.endpoint.connect(&broken).await?),
            };
            let mut connection = self.endpoint.connect(&broken).await?;
            let info = redis::cmd("INFO").query_async(&mut connection).await.map_err(unusable)?;
            self.check(&info)?;
            self.warn_of_amnesia(&info);
            let (seconds, micros): (u64, u64) =
                redis::cmd("TIME").query_async(&mut connection).await.map_err(unusable)?;
            let now_ms = seconds * 1000 + micros / 1000;
            Ok(Link::new(self.clone(), connection, for_replicas, now_ms, broken))
        };
        tokio::time::timeout(CONNECT_TIME, open).await.map_err(|_| self.endpoint.silent())?
    }

    async fn until_refused(&self, mut connection: MultiplexedConnection) -> StoreError {
        loop {
            tokio::time::sleep(RECHECK_EVERY).await;
            if let Ok(info) = redis::cmd("INFO").query_async(&mut connection).await
                && let Err(refusal @ StoreError::Refused(_)) = self.check(&info)
            {
                return refusal;
            }
        }
    }

    /// Reads `INFO`, since managed services block `CONFIG`.
    fn check(&self, info: &InfoDict) -> Result<(), StoreError> {
        let field = |name| info.get::<String>(name).unwrap_or_default();
        let address = &self.endpoint;
        let refuse = |why: String| Err(StoreError::Refused(format!("Redis at {address} {why}")));
        let (version, policy) = (field("redis_version"), field("maxmemory_policy"));
        if version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0) < 7 {
            return refuse(format!(
                "is version {version}: upgrade to Redis 7.0 or later, or Valkey"
            ));
        }
        if [field("redis_mode"), field("server_mode")].contains(&"sentinel".to_owned()) {
            return refuse("is a Sentinel: use --sentinel-url and --sentinel-master".into());
        }
        if field("cluster_enabled") == "1" && !self.context.is_cluster {
            return refuse("is part of a Cluster: use --cluster-url".into());
        }
        let is_capped = info.get::<u64>("maxmemory").unwrap_or(0) > 0;
        if is_capped && policy != "noeviction" && !self.context.access.allow_eviction {
            return refuse(format!(
                "can evict locks and stock (maxmemory-policy {policy}): set maxmemory-policy \
                 noeviction, or accept the risk with --allow-eviction"
            ));
        }
        if field("role") != "master" || field("loading") == "1" {
            let why = format!("Redis at {address} is a replica, or is still loading its data");
            return Err(StoreError::Unavailable(why));
        }
        Ok(())
    }

    fn warn_of_amnesia(&self, info: &InfoDict) {
        if info.get("aof_enabled") != Some(1) {
            tracing::warn!(
                address = %self.endpoint,
                "Redis has no AOF persistence: a restart forgets locks and stock, and empties its \
                 replicas too. Set appendonly yes"
            );
        }
    }
}

async fn serve(link: &Arc<Link>, receiver: &mut Receiver<Failure>) {
    let flights = Arc::new(Semaphore::new(BATCHES_IN_FLIGHT));
    while let Ok(flight) = flights.clone().acquire_owned().await
        && let Some(jobs) = receiver.batch().await
    {
        tokio::spawn(link.clone().send(jobs, flight));
    }
}

async fn refuse(receiver: &mut Receiver<Failure>, failure: Failure) {
    while let Some(jobs) = receiver.batch().await {
        jobs.into_iter().for_each(|job| job.answer(Err(failure.clone())));
    }
}
