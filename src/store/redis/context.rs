//! What the nodes of one store share.

use std::sync::Arc;

use tokio::sync::Notify;

use super::settings::Settings;
use crate::store::{Identity, Shard};

pub struct Context {
    pub identity: Arc<Identity>,
    pub settings: Settings,
    pub is_cluster: bool,
    /// Notified when a node fails or a slot moves, so that the Cluster's map is read again at once.
    pub map_outdated: Notify,
}

impl Context {
    /// The `KEYS` of a run, as `lua/runtime/metadata.lua` lists them. In a Cluster each shard has its own.
    pub fn declared_keys(&self, shard: Option<Shard>) -> Vec<String> {
        let identity = &self.identity;
        match shard {
            // The last key never exists. While the slot migrates, Redis therefore turns the run
            // away whole, where it would otherwise fail midway on a key that had moved.
            Some(shard) => ["format", "revision", "paused", "absent"]
                .map(|name| identity.key(shard, name))
                .into(),
            None => {
                let beside_format = |name| format!("{}:{name}", identity.key_prefix);
                vec![identity.format_key(None), beside_format("revision"), beside_format("paused")]
            }
        }
    }
}
