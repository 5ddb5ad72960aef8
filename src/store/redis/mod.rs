//! Redis: one server, a primary that Sentinels name, or a Cluster.
//!
//! Each shard is routed to a [`Node`]. The `redis` crate's Sentinel and Cluster clients are not
//! used: the one misses planned failovers, and the other sends a script again after a timeout.

mod cluster;
mod endpoint;
mod link;
mod node;
mod options;
mod replicas;
mod sentinel;
mod subscriber;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::{Call, Identity, Reply, Shard, StoreError};
pub use endpoint::Access;
use endpoint::{Address, Endpoint};
use node::Node;
pub use options::Options;

/// Between tries of a call that was turned away unrun.
const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// A try is not started with less time left: running out midway would turn a 503 into a 504.
const TIME_FOR_A_TRY: Duration = Duration::from_millis(500);

pub enum Topology<'a> {
    /// The flag, for messages, and the URL.
    Single(&'static str, &'a str),
    /// The Sentinels' URLs, and the name of the primary.
    Sentinel(&'a [String], &'a str),
    Cluster(&'a [String]),
}

#[derive(Clone, Debug)]
enum Failure {
    Final(StoreError),
    /// Certainly not run, and likely to work in a moment.
    Retry(String),
    /// Not run: the slot belongs to another node.
    Moved(Address),
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Final(error)
    }
}

/// What the nodes of one store share.
struct Context {
    identity: Arc<Identity>,
    access: Access,
    is_cluster: bool,
    /// Asks for a fresh look at the topology.
    suspicion: Notify,
}

pub struct Redis {
    pub description: String,
    context: Arc<Context>,
    /// Credentials and TLS settings for every data node.
    template: Endpoint,
    /// For each shard, its node, or why it has none.
    routes: RwLock<Vec<Result<Arc<Node>, Failure>>>,
}

impl Redis {
    pub(super) fn open(
        topology: Topology,
        access: Access,
        identity: Arc<Identity>,
    ) -> anyhow::Result<Arc<Self>> {
        let parse = |flag, urls: &[String]| -> anyhow::Result<Vec<_>> {
            urls.iter().map(|url| Endpoint::parse(flag, url, &access)).collect()
        };
        let (seeds, template, description) = match topology {
            Topology::Single(flag, url) => {
                let server = Endpoint::parse(flag, url, &access)?;
                (Vec::new(), server.with_login(&access), format!("Redis at {server}"))
            }
            Topology::Sentinel(urls, master) => {
                let seeds = parse("--sentinel-url", urls)?;
                let template = seeds[0].without_login().with_login(&access);
                (seeds, template, format!("Redis primary {master:?} by Sentinel"))
            }
            Topology::Cluster(urls) => {
                let seeds = parse("--cluster-url", urls)?;
                let (template, first) = (seeds[0].with_login(&access), seeds[0].to_string());
                (seeds, template, format!("Redis Cluster at {first}"))
            }
        };
        let is_cluster = matches!(topology, Topology::Cluster(_));
        let context = Arc::new(Context { identity, access, is_cluster, suspicion: Notify::new() });
        let unknown = Failure::Retry("its primary is not known yet".into());
        let routes = RwLock::new(Shard::all().map(|_| Err(unknown.clone())).collect());
        let redis = Arc::new(Self { description, context, template, routes });
        match topology {
            Topology::Single(..) => {
                let node = Node::start(redis.template.clone(), redis.context.clone());
                redis.routes.write().fill(Ok(node));
            }
            Topology::Sentinel(_, master) => sentinel::follow(&redis, seeds, master),
            Topology::Cluster(_) => drop(tokio::spawn(cluster::follow(redis.clone(), seeds))),
        }
        tokio::spawn(subscriber::listen(redis.clone()));
        Ok(redis)
    }

    pub async fn run(&self, call: &Arc<Call>, deadline: Instant) -> Result<Reply, StoreError> {
        let mut why = "it is still clearing what has expired".to_owned();
        while Instant::now() + TIME_FOR_A_TRY < deadline {
            let route = self.routes.read()[call.shard.index()].clone();
            let outcome = match route {
                Ok(node) => node.queue.submit(call, deadline).await,
                Err(failure) => Err(failure),
            };
            why = match outcome {
                Ok(reply) => return Ok(reply),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Retry(why)) => why,
                Err(Failure::Moved(owner)) => {
                    self.reroute(|shard| (shard == call.shard).then(|| Ok(owner.clone())));
                    self.context.suspicion.notify_one();
                    "its Cluster is moving slots".to_owned()
                }
            };
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        Err(StoreError::Unavailable(why))
    }

    /// Gives each shard the route that `owner` returns for it, if any, and retires unused nodes.
    fn reroute(&self, owner: impl Fn(Shard) -> Option<Result<Address, Failure>>) {
        let mut routes = self.routes.write();
        let mut nodes: Vec<_> = routes.iter().flatten().cloned().collect();
        for shard in Shard::all() {
            let Some(owner) = owner(shard) else { continue };
            routes[shard.index()] = owner.map(|address| {
                let known = nodes.iter().find(|node| node.endpoint.is_at(&address)).cloned();
                known.unwrap_or_else(|| {
                    nodes.push(Node::start(self.template.at(&address), self.context.clone()));
                    nodes[nodes.len() - 1].clone()
                })
            });
        }
        nodes.retain(|node| !routes.iter().flatten().any(|used| Arc::ptr_eq(used, node)));
        nodes.iter().for_each(|node| node.retired.cancel());
    }

    /// A shard of each node but the stock's, and one that has no node if there is such.
    pub fn shards_of_other_nodes(&self) -> Vec<Shard> {
        let routes = self.routes.read();
        let node = |shard: &Shard| routes[shard.index()].as_ref().ok().map(Arc::as_ptr);
        let mut shards: Vec<_> =
            Shard::all().filter(|shard| node(shard) != node(&Shard::GLOBAL)).collect();
        shards.sort_by_key(node);
        shards.dedup_by_key(|shard| node(shard));
        shards
    }
}
