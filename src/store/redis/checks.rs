//! Whether a node is fit to hold locks and stock.
//!
//! Managed services hide some settings. What is hidden refuses nothing.

use std::collections::HashMap;

use redis::InfoDict;
use redis::aio::MultiplexedConnection;
use serde::Deserialize;

use super::connection::{code, explain};
use super::context::Context;
use super::endpoint::Endpoint;
use crate::store::{Shard, StoreError, script};

/// The result of `lua/runtime/self_test.lua`.
#[derive(Deserialize)]
struct SelfTest {
    denied_command: Option<String>,
    unreachable_key: Option<String>,
    may_read_config: bool,
}

/// What a new connection has found out about its node.
pub struct Checked {
    pub info: InfoDict,
    /// Asking in vain would fill the server's ACL log.
    may_read_config: bool,
}

impl Checked {
    /// Names the server process. Some managed services hide that.
    pub fn process(&self) -> Option<String> {
        self.info.get("run_id")
    }

    /// Repeats the checks of what an operator can change while the connection lives. Returns whether
    /// the process is still the same, which behind a proxy it need not be.
    pub async fn recheck(
        &self,
        connection: &mut MultiplexedConnection,
        node: &Endpoint,
        context: &Context,
    ) -> Result<bool, StoreError> {
        let info =
            redis::cmd("INFO").query_async(connection).await.map_err(|it| explain(node, it))?;
        let now = Self { info, ..*self };
        check_info(&now.info, node, context)?;
        if !context.settings.allow_volatile
            && let Some(risk) = now.volatility(connection, node).await
        {
            return Err(refuse_volatile(risk));
        }
        Ok(now.process() == self.process())
    }

    /// Says how the node can lose acknowledged writes, if it shows that it can.
    async fn volatility(
        &self,
        connection: &mut MultiplexedConnection,
        node: &Endpoint,
    ) -> Option<String> {
        const SAFE: [(&str, &str); 2] =
            [("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")];
        if self.info.get("aof_enabled") == Some(0) {
            return Some(format!(
                "Redis at {node} has no AOF (appendonly no), so a restart forgets locks and sales: \
                 set appendonly yes and appendfsync always"
            ));
        }
        if !self.may_read_config {
            return None;
        }
        let mut command = redis::cmd("CONFIG");
        command.arg("GET").arg(&SAFE.map(|(name, _)| name));
        let config: HashMap<String, String> = command.query_async(connection).await.ok()?;
        SAFE.into_iter().find_map(|(name, safe)| {
            let value = config.get(name).filter(|value| *value != safe)?;
            Some(format!(
                "Redis at {node} has {name} {value}, so a crash can lose acknowledged locks and \
                 sales: set {name} {safe}"
            ))
        })
    }
}

fn refuse_volatile(risk: String) -> StoreError {
    StoreError::Refused(format!("{risk}, or accept the risk with --allow-volatile"))
}

/// Makes every check on a new connection.
pub async fn check_new(
    connection: &mut MultiplexedConnection,
    node: &Endpoint,
    context: &Context,
) -> Result<Checked, StoreError> {
    let info = redis::cmd("INFO").query_async(connection).await.map_err(|it| explain(node, it))?;
    check_info(&info, node, context)?;
    let test = self_test(connection, node, context).await?;
    if let Some(command) = test.denied_command {
        return Err(StoreError::Refused(format!(
            "Redis at {node} denies this user {command} on keys that start with {:?}: widen its ACL",
            context.identity.key_prefix
        )));
    }
    if test.unreachable_key.is_some() {
        return Err(StoreError::Unavailable(format!(
            "Redis at {node} does not let one script reach all keys, as when it is sharded behind \
             one address: use --cluster-url, or a database with one shard"
        )));
    }
    let checked = Checked { info, may_read_config: test.may_read_config };
    match checked.volatility(connection, node).await {
        Some(risk) if context.settings.allow_volatile => tracing::warn!("{risk}"),
        Some(risk) => return Err(refuse_volatile(risk)),
        None => {}
    }
    Ok(checked)
}

async fn self_test(
    connection: &mut MultiplexedConnection,
    node: &Endpoint,
    context: &Context,
) -> Result<SelfTest, StoreError> {
    let declared = Vec::from_iter((!context.is_cluster).then(|| context.identity.format_key(None)));
    let keys: Vec<_> = Shard::all().map(|shard| context.identity.key(shard, "absent")).collect();
    let mut command = redis::cmd("EVAL");
    command.arg(script::file("runtime/self_test")).arg(declared.len()).arg(declared).arg(keys);
    let unfit = |why: String| {
        StoreError::Refused(format!(
            "Redis at {node} cannot run Lockstock's scripts, which need EVAL with the script flags \
             and the cmsgpack of Redis 7.0 or Valkey ({why})"
        ))
    };
    match command.query_async::<Vec<u8>>(connection).await {
        Ok(packed) => rmp_serde::from_slice(&packed).map_err(|error| unfit(error.to_string())),
        Err(error) if code(&error).as_deref() == Some("ERR") => Err(unfit(error.to_string())),
        Err(error) => Err(explain(node, error)),
    }
}

fn check_info(info: &InfoDict, node: &Endpoint, context: &Context) -> Result<(), StoreError> {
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
    // Redis Cloud gives its policy but hides its cap.
    let is_capped = info.get::<u64>("maxmemory").map_or(!policy.is_empty(), |bytes| bytes > 0);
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
