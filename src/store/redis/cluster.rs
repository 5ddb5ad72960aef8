//! Follows which node of a Cluster owns each shard's slot.
//!
//! A stale map is safe: a node turns away a slot that it does not own, and names the owner.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::{InfoDict, RedisResult, Value, from_redis_value_ref};
use tokio::time::{Instant, timeout, timeout_at};

use super::checks;
use super::connection::{self, CONNECT_TIME, Pool};
use super::endpoint::{Address, Endpoint};
use super::routes::Routes;
use crate::store::StoreError;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const LEAST_PAUSE: Duration = Duration::from_millis(50);
/// How long other nodes get to answer after the first, so that a frozen one delays nothing.
const OTHERS_TIME: Duration = Duration::from_millis(100);

/// The owners of the slots, as one node knows them.
struct Map {
    /// Whether the node is healthy, and its epoch. The map with the highest rank is used, since a
    /// node that is cut off keeps an old one.
    rank: (bool, u64),
    /// Each range's primary, then its replicas.
    ranges: Vec<(RangeInclusive<u16>, Vec<Address>)>,
}

pub async fn follow(routes: Arc<Routes>, seeds: Vec<Endpoint>) {
    let entry = |endpoint: Endpoint| (endpoint.to_string(), Arc::new(Pool::new(endpoint)));
    let seeds: BTreeMap<_, _> =
        seeds.iter().map(|seed| entry(seed.with_login(&routes.context.settings))).collect();
    let mut known = seeds.clone();
    loop {
        match best_map(known.values()).await {
            Ok(map) => {
                routes.reroute(|shard| {
                    let range = map.ranges.iter().find(|(slots, _)| slots.contains(&shard.slot()));
                    let unserved =
                        || StoreError::Unavailable("a slot has no primary".into()).into();
                    Some(range.and_then(|(_, nodes)| nodes.first().cloned()).ok_or_else(unserved))
                });
                let mut before = std::mem::replace(&mut known, seeds.clone());
                for address in map.ranges.iter().flat_map(|(_, nodes)| nodes) {
                    let node = routes.template.at(address);
                    let kept = before.remove_entry(&node.to_string());
                    let (name, pool) = kept.unwrap_or_else(|| entry(node));
                    known.entry(name).or_insert(pool);
                }
            }
            Err(error) if routes.nodes().is_empty() => {
                routes.reroute(|_| Some(Err(error.clone().into())));
            }
            Err(_) => {}
        }
        tokio::time::sleep(LEAST_PAUSE).await;
        let _ = timeout(LOOK_EVERY, routes.context.map_outdated.notified()).await;
    }
}

async fn best_map(nodes: impl Iterator<Item = &Arc<Pool>>) -> Result<Map, StoreError> {
    let mut answers: FuturesUnordered<_> = nodes.map(|pool| ask(pool)).collect();
    let mut best = Err(StoreError::Unavailable("no Cluster node answers".into()));
    let mut deadline = Instant::now() + CONNECT_TIME;
    while let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await {
        if answer.is_ok() {
            deadline = deadline.min(Instant::now() + OTHERS_TIME);
        }
        let rank = |map: &Result<Map, _>| map.as_ref().ok().map(|map| map.rank);
        if rank(&answer) >= rank(&best) {
            best = answer;
        }
    }
    best
}

async fn ask(pool: &Pool) -> Result<Map, StoreError> {
    let (node, mut connection) = (&pool.node, pool.get().await?);
    let mut questions = redis::pipe();
    questions.cmd("CLUSTER").arg("INFO").cmd("CLUSTER").arg("SLOTS");
    let answers = questions.query_async(&mut connection).await;
    let error = match answers.and_then(|(info, slots)| read_map(&info, slots, node)) {
        Ok(map) => return Ok(map),
        Err(error) => error,
    };
    if connection::code(&error).is_some()
        && let Ok(info) = redis::cmd("INFO").query_async(&mut connection).await
        && !checks::is_in_cluster(&info)
    {
        let why = format!("Redis at {node} is not in a Cluster: use --redis-url");
        return Err(StoreError::Refused(why));
    }
    Err(connection::explain(node, error))
}

fn read_map(info: &InfoDict, slots: Vec<Vec<Value>>, asked: &Endpoint) -> RedisResult<Map> {
    let mut ranges = Vec::new();
    for range in &slots {
        let [first, last, nodes @ ..] = &range[..] else { continue };
        let mut addresses = Vec::new();
        for node in nodes {
            let Some([host, port, ..]) = node.as_sequence() else { continue };
            let host: Option<String> = from_redis_value_ref(host)?;
            addresses
                .extend(asked.announced(&host.unwrap_or_default(), from_redis_value_ref(port)?));
        }
        ranges.push((from_redis_value_ref(first)?..=from_redis_value_ref(last)?, addresses));
    }
    let is_healthy = info.get::<String>("cluster_state").is_some_and(|state| state == "ok");
    Ok(Map { rank: (is_healthy, info.get("cluster_current_epoch").unwrap_or(0)), ranges })
}
