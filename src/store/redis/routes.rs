//! Which node each shard's calls are sent to.

use std::sync::Arc;

use parking_lot::RwLock;

use super::context::Context;
use super::endpoint::{Address, Endpoint};
use super::failure::Failure;
use super::node::Node;
use crate::store::Shard;

pub struct Routes {
    pub context: Arc<Context>,
    /// Has the login and the TLS settings for every data node.
    pub template: Endpoint,
    /// For each shard, its node, or why it has none.
    by_shard: RwLock<Vec<Result<Arc<Node>, Failure>>>,
}

impl Routes {
    pub fn new(context: Context, template: Endpoint) -> Arc<Self> {
        let unknown = Failure::Retry("its primary is not known yet".into());
        let by_shard = RwLock::new(Shard::all().map(|_| Err(unknown.clone())).collect());
        Arc::new(Self { context: Arc::new(context), template, by_shard })
    }

    pub fn node(&self, shard: Shard) -> Result<Arc<Node>, Failure> {
        self.by_shard.read()[shard.index()].clone()
    }

    /// The node of each shard that has one.
    pub fn nodes(&self) -> Vec<Arc<Node>> {
        self.by_shard.read().iter().flatten().cloned().collect()
    }

    /// Sends every shard to the template's own address, for a store that is one server.
    pub fn route_to_template(&self) {
        self.by_shard.write().fill(Ok(Node::start(self.template.clone(), self.context.clone())));
    }

    /// Gives each shard the route that `owner` returns for it, if any, and stops unused nodes.
    pub fn reroute(&self, owner: impl Fn(Shard) -> Option<Result<Address, Failure>>) {
        let mut routes = self.by_shard.write();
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
        nodes.iter().for_each(|node| node.replaced.cancel());
    }

    /// One shard of each node but the global shard's, and one that has no node if there is such.
    pub fn shards_of_other_nodes(&self) -> Vec<Shard> {
        let routes = self.by_shard.read();
        let node = |shard: &Shard| routes[shard.index()].as_ref().ok().map(Arc::as_ptr);
        let mut shards: Vec<_> =
            Shard::all().filter(|shard| node(shard) != node(&Shard::GLOBAL)).collect();
        shards.sort_by_key(node);
        shards.dedup_by_key(|shard| node(shard));
        shards
    }
}
