//! The processes of one round.

use std::path::Path;

use futures_util::future::join_all;

use crate::configuration::Configuration;
use crate::support::*;
use crate::topology::{Node, Options, Shape, Topology};

pub struct System {
    pub instances: Vec<Service>,
    /// One in front of each node, where the service is told their addresses and does not discover them.
    pub proxies: Vec<Proxy>,
    pub topology: Option<Topology>,
}

impl System {
    pub async fn start(configuration: &Configuration, binary: &Path) -> Self {
        // Long enough for any retry here. A full sync of the records of a whole round would dwarf the failover.
        let launch = || Service::launch_binary(binary).args(["--idempotency-window=40s"]);
        let Some(shape) = configuration.shape else {
            let instances = vec![launch().start().await];
            return Self { instances, proxies: Vec::new(), topology: None };
        };
        let options = Options { config: "repl-backlog-size 64mb", ..Options::default() };
        let topology = Topology::with(shape, &options).await;
        let proxies = match shape {
            Shape::Primary { .. } | Shape::RedLock { .. } => {
                join_all(topology.nodes.iter().map(|node| Proxy::to(node.address()))).await
            }
            Shape::Sentinel { .. } | Shape::Cluster { .. } => Vec::new(),
        };
        let url = |node: &Node| {
            let mut fronted = topology.nodes.iter().zip(&proxies);
            let proxy = fronted.find(|(behind, _)| behind.port() == node.port());
            proxy.map_or_else(|| node.public_url(), |(_, proxy)| proxy.redis_url())
        };
        let mut flags = topology.flags_by(url);
        if configuration.min_replicas > 0 {
            flags.push(format!("--min-replicas={}", configuration.min_replicas));
        }
        let instances = join_all((0..3).map(|_| launch().args(&flags).start())).await;
        Self { instances, proxies, topology: Some(topology) }
    }

    pub fn store(&mut self) -> &mut Topology {
        self.topology.as_mut().expect("this fault needs Redis")
    }
}
