//! Opens a Redis store, and sends a call to it until the call has run or its time is up.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::context::Context;
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::routes::Routes;
use super::settings::Settings;
use super::{cluster, sentinel, subscriber};
use crate::store::{Call, Identity, Reply, Shard, StoreError};

/// The pause between tries of a call that did not run.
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

pub struct Redis {
    pub description: String,
    pub(super) routes: Arc<Routes>,
}

impl Redis {
    pub(super) fn open(
        topology: Topology,
        settings: Settings,
        identity: Arc<Identity>,
    ) -> anyhow::Result<Arc<Self>> {
        let parse = |flag, urls: &[String]| -> anyhow::Result<Vec<_>> {
            urls.iter().map(|url| Endpoint::parse(flag, url, &settings)).collect()
        };
        let (seeds, template, description) = match topology {
            Topology::Single(flag, url) => {
                let server = Endpoint::parse(flag, url, &settings)?;
                (Vec::new(), server.with_login(&settings), format!("Redis at {server}"))
            }
            Topology::Sentinel(urls, master) => {
                let seeds = parse("--sentinel-url", urls)?;
                // The number in a URL is the primary's database, since a Sentinel has none.
                let database = seeds.iter().map(Endpoint::database).max().unwrap_or(0);
                anyhow::ensure!(
                    seeds.iter().all(|seed| [0, database].contains(&seed.database())),
                    "the URLs of --sentinel-url name different databases: give one number"
                );
                let template =
                    seeds[0].without_login().with_login(&settings).with_database(database);
                let seeds = seeds.iter().map(|seed| seed.with_database(0)).collect();
                (seeds, template, format!("Redis primary {master:?} by Sentinel"))
            }
            Topology::Cluster(urls) => {
                let seeds = parse("--cluster-url", urls)?;
                let (template, first) = (seeds[0].with_login(&settings), seeds[0].to_string());
                (seeds, template, format!("Redis Cluster at {first}"))
            }
        };
        let is_cluster = matches!(topology, Topology::Cluster(_));
        let context = Context { identity, settings, is_cluster, map_outdated: Notify::new() };
        let routes = Routes::new(context, template);
        match topology {
            Topology::Single(..) => routes.route_to_template(),
            Topology::Sentinel(_, master) => sentinel::follow(&routes, seeds, master),
            Topology::Cluster(_) => drop(tokio::spawn(cluster::follow(routes.clone(), seeds))),
        }
        tokio::spawn(subscriber::listen(routes.clone()));
        Ok(Arc::new(Self { description, routes }))
    }

    pub async fn run(&self, call: &Arc<Call>, deadline: Instant) -> Result<Reply, StoreError> {
        let mut why = "it is still clearing what has expired".to_owned();
        while Instant::now() + TIME_FOR_A_TRY < deadline {
            let outcome = match self.routes.node(call.shard) {
                Ok(node) => node.queue.submit(call, deadline).await,
                Err(failure) => Err(failure),
            };
            why = match outcome {
                Ok(reply) => return Ok(reply),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Retry(why)) => why,
                Err(Failure::Moved(owner)) => {
                    self.routes.reroute(|shard| (shard == call.shard).then(|| Ok(owner.clone())));
                    self.routes.context.map_outdated.notify_one();
                    "its Cluster is moving slots".to_owned()
                }
            };
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        Err(StoreError::Unavailable(why))
    }

    /// Fails while a node refuses all changes, because too few of its replicas confirm them.
    pub fn check_replicas(&self) -> Result<(), StoreError> {
        let shortage = self.routes.nodes().iter().find_map(|node| node.replication.shortage());
        shortage.map_or(Ok(()), |why| Err(StoreError::Unavailable(why)))
    }

    pub fn shards_of_other_nodes(&self) -> Vec<Shard> {
        self.routes.shards_of_other_nodes()
    }
}
