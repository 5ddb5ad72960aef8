//! Whether a node is fit to hold locks and stock. Reads `INFO`, since managed services block `CONFIG`.

use redis::InfoDict;

use super::context::Context;
use super::endpoint::Endpoint;
use crate::store::StoreError;

pub fn check(info: &InfoDict, node: &Endpoint, context: &Context) -> Result<(), StoreError> {
    let field = |name| info.get::<String>(name).unwrap_or_default();
    let refuse = |why: String| Err(StoreError::Refused(format!("Redis at {node} {why}")));
    let (version, policy) = (field("redis_version"), field("maxmemory_policy"));
    if version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0) < 7 {
        return refuse(format!("is version {version}: upgrade to Redis 7.0 or later, or Valkey"));
    }
    if is_sentinel(info) {
        return refuse("is a Sentinel: use --sentinel-url and --sentinel-master".into());
    }
    if is_in_cluster(info) && !context.is_cluster {
        return refuse("is part of a Cluster: use --cluster-url".into());
    }
    let is_capped = info.get::<u64>("maxmemory").unwrap_or(0) > 0;
    if is_capped && policy != "noeviction" && !context.settings.allow_eviction {
        return refuse(format!(
            "can evict locks and stock (maxmemory-policy {policy}): set maxmemory-policy \
             noeviction, or accept the risk with --allow-eviction"
        ));
    }
    if field("role") != "master" || field("loading") == "1" {
        let why = format!("Redis at {node} is a replica, or is still loading its data");
        return Err(StoreError::Unavailable(why));
    }
    Ok(())
}

pub fn is_sentinel(info: &InfoDict) -> bool {
    // Valkey has renamed the field.
    let mode = info.get::<String>("redis_mode").or_else(|| info.get("server_mode"));
    mode.is_some_and(|mode| mode == "sentinel")
}

pub fn is_in_cluster(info: &InfoDict) -> bool {
    info.get("cluster_enabled") == Some(1)
}

pub fn warn_unless_durable(info: &InfoDict, node: &Endpoint) {
    if info.get("aof_enabled") != Some(1) {
        tracing::warn!(
            address = %node,
            "Redis has no AOF persistence: a restart forgets locks and stock, and empties its \
             replicas too. Set appendonly yes"
        );
    }
}
