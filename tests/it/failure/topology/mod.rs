//! Redis deployments made of real processes, with failure detection tuned down to a second.
// The failure tests and the chaos rounds each use a part of this.
#![allow(dead_code)]

mod cluster;
mod node;
mod sentinel;
mod tls;

use futures_util::future::join_all;

pub use node::Node;
pub use tls::Authority;

use crate::support::*;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Shape {
    /// One primary, named by its URL.
    Primary { replicas: usize },
    /// One primary, found through three Sentinels.
    Sentinel { replicas: usize },
    /// Three primaries, each with this many replicas.
    Cluster { replicas: usize },
    /// One primary for stock and latches, then this many nodes for locks.
    RedLock { nodes: usize },
}

#[derive(Default)]
pub struct Options<'a> {
    /// Lines for the configuration file of each data node.
    pub config: &'a str,
    /// The same for each Sentinel.
    pub sentinel_config: &'a str,
    /// Makes the nodes speak TLS to each other, and the service to them.
    pub tls: Option<&'a Authority>,
}

pub struct Topology {
    pub shape: Shape,
    /// At the start, the primaries come first.
    pub nodes: Vec<Node>,
    pub sentinels: Vec<Node>,
}

impl Topology {
    pub async fn start(shape: Shape) -> Self {
        Self::with(shape, &Options::default()).await
    }

    pub async fn with(shape: Shape, options: &Options<'_>) -> Self {
        let (count, own_config) = match shape {
            Shape::Primary { replicas } | Shape::Sentinel { replicas } => (1 + replicas, ""),
            Shape::Cluster { replicas } => (cluster::PRIMARIES * (1 + replicas), cluster::CONFIG),
            Shape::RedLock { nodes } => (1 + nodes, ""),
        };
        let config = format!("{own_config}\n{}", options.config);
        let nodes = join_all((0..count).map(|_| Node::start(&config, &[], options.tls))).await;
        let mut topology = Self { shape, nodes, sentinels: Vec::new() };
        match shape {
            Shape::Primary { .. } => topology.replicate().await,
            Shape::Sentinel { .. } => {
                topology.replicate().await;
                topology.start_sentinels(options).await;
            }
            Shape::Cluster { .. } => topology.form_cluster().await,
            Shape::RedLock { .. } => {}
        }
        topology.settle().await;
        topology
    }

    async fn replicate(&self) {
        let port = self.nodes[0].public_port().to_string();
        for replica in &self.nodes[1..] {
            replica.run(&["REPLICAOF", "127.0.0.1", &port]).await;
            replica.run(&["CONFIG", "REWRITE"]).await;
        }
        eventually("the replicas are in step", async || self.replicas_follow().await).await;
    }

    /// The flags that name this store, given the URL of each node that the service is told about.
    pub fn flags_by(&self, url: impl Fn(&Node) -> String) -> Vec<String> {
        let each = |flag: &str, nodes: &[Node]| -> Vec<String> {
            nodes.iter().map(|node| format!("--{flag}={}", url(node))).collect()
        };
        match self.shape {
            Shape::Primary { .. } => each("redis-url", &self.nodes[..1]),
            Shape::Sentinel { .. } => {
                let master = format!("--sentinel-master={}", sentinel::MASTER);
                [each("sentinel-url", &self.sentinels), vec![master]].concat()
            }
            Shape::Cluster { .. } => each("cluster-url", &self.nodes[..cluster::PRIMARIES]),
            Shape::RedLock { .. } => {
                [each("redis-url", &self.nodes[..1]), each("redlock-url", &self.nodes[1..])]
                    .concat()
            }
        }
    }

    pub fn launch(&self) -> Launch {
        Service::launch().args(self.flags_by(Node::public_url))
    }

    /// Two ready instances.
    pub async fn instances(&self, flags: &[&str]) -> (Service, Service) {
        tokio::join!(self.launch().args(flags).start(), self.launch().args(flags).start())
    }

    /// The nodes that call themselves primaries. Every node must be running.
    pub async fn primaries(&self) -> Vec<usize> {
        let roles = join_all(self.nodes.iter().map(|node| node.info("role"))).await;
        (0..roles.len()).filter(|&index| roles[index] == "master").collect()
    }

    pub async fn replicas_of(&self, primary: usize) -> Vec<usize> {
        let port = self.nodes[primary].public_port().to_string();
        let followed = join_all(self.nodes.iter().map(|node| node.info("master_port"))).await;
        (0..followed.len()).filter(|&index| followed[index] == port).collect()
    }

    /// Waits until every node has its role, every replica is in step, and all agree on who is who.
    pub async fn settle(&self) {
        eventually("the topology is whole", async || {
            self.replicas_follow().await
                && match self.shape {
                    Shape::Sentinel { .. } => self.sentinels_agree().await,
                    Shape::Cluster { .. } => self.cluster_agrees().await,
                    Shape::Primary { .. } | Shape::RedLock { .. } => true,
                }
        })
        .await;
    }

    async fn replicas_follow(&self) -> bool {
        let (expected_primaries, replicas) = match self.shape {
            Shape::Primary { replicas } | Shape::Sentinel { replicas } => (1, replicas),
            Shape::Cluster { replicas } => (cluster::PRIMARIES, replicas),
            Shape::RedLock { nodes } => (1 + nodes, 0),
        };
        let mut primaries = 0;
        for node in &self.nodes {
            let info = node.query::<String>(&["INFO", "replication", "persistence"]).await;
            let is_primary = info.contains("role:master");
            primaries += usize::from(is_primary);
            let linked = match is_primary {
                true => info.matches("state=online").count() == replicas,
                false => info.contains("master_link_status:up"),
            };
            // After a full sync, a replica's log is of no use until it has been rewritten.
            let logged = info.contains("aof_rewrite_in_progress:0")
                && info.contains("aof_rewrite_scheduled:0");
            if !linked || !logged {
                return false;
            }
        }
        primaries == expected_primaries
    }

    /// Waits until the replicas have all that the primaries have now.
    pub async fn catch_up(&self) {
        for primary in self.primaries().await {
            let written = self.nodes[primary].offset().await;
            for replica in self.replicas_of(primary).await {
                let replica = &self.nodes[replica];
                eventually("the replica catches up", async || replica.offset().await >= written)
                    .await;
            }
        }
    }

    /// Promotes a replica of `primary`, which stays up, and returns the new primary.
    pub async fn fail_over(&self, primary: usize) -> usize {
        let replicas = self.replicas_of(primary).await;
        match self.shape {
            Shape::Sentinel { .. } => self.fail_over_by_sentinel(primary).await,
            Shape::Cluster { .. } => self.fail_over_in_cluster(replicas[0], &[]).await,
            shape => panic!("{shape:?} has no failover"),
        }
        self.promoted(&replicas).await
    }

    /// Waits until one of these replicas is a primary, and returns it.
    pub async fn promoted(&self, replicas: &[usize]) -> usize {
        eventually_some("a replica is promoted", async || {
            for &replica in replicas {
                if self.nodes[replica].info("role").await == "master" {
                    return Some(replica);
                }
            }
            None
        })
        .await
    }
}
