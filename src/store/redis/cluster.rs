//! Follows which node of a Cluster owns each shard's slot.
//!
//! A stale map is safe: a node turns away a slot that it does not own, and names the owner.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use deadpool_redis::Pool;
use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::{InfoDict, RedisResult, Value, from_redis_value_ref};
use tokio::time::{Instant, timeout, timeout_at};

use super::Redis;
use super::endpoint::{Address, CONNECT_TIME, Endpoint};
use crate::store::StoreError;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const LEAST_PAUSE: Duration = Duration::from_millis(50);
/// How long other nodes get to answer after the first, so that a frozen one delays nothing.
const OTHERS_TIME: Duration = Duration::from_millis(100);

/// One node's picture of the Cluster.
struct Map {
    /// Healthy first, then newest: a node that is cut off keeps an old picture.
    credit: (bool, u64),
    /// Each range's primary, then its replicas.
    ranges: Vec<(RangeInclusive<u16>, Vec<Address>)>,
}

pub async fn follow(redis: Arc<Redis>, seeds: Vec<Endpoint>) {
    let entry = |endpoint: Endpoint| (endpoint.to_string(), (endpoint.pool(), endpoint));
    let seeds: BTreeMap<_, _> =
        seeds.iter().map(|seed| entry(seed.with_login(&redis.context.access))).collect();
    let mut known = seeds.clone();
    loop {
        match best_map(known.values()).await {
            Ok(map) => {
                redis.reroute(|shard| {
                    let range = map.ranges.iter().find(|(slots, _)| slots.contains(&shard.slot()));
                    let unserved =
                        || StoreError::Unavailable("a slot has no primary".into()).into();
                    Some(range.and_then(|(_, nodes)| nodes.first().cloned()).ok_or_else(unserved))
                });
                let mut before = std::mem::replace(&mut known, seeds.clone());
                for address in map.ranges.iter().flat_map(|(_, nodes)| nodes) {
                    let node = redis.template.at(address);
                    let kept = before.remove_entry(&node.to_string());
                    let (name, connection) = kept.unwrap_or_else(|| entry(node));
                    known.entry(name).or_insert(connection);
                }
            }
            Err(error) if redis.routes.read().iter().all(Result::is_err) => {
                redis.reroute(|_| Some(Err(error.clone().into())));
            }
            Err(_) => {}
        }
        tokio::time::sleep(LEAST_PAUSE).await;
        let _ = timeout(LOOK_EVERY, redis.context.suspicion.notified()).await;
    }
}

async fn best_map(nodes: impl Iterator<Item = &(Pool, Endpoint)>) -> Result<Map, StoreError> {
    let mut answers: FuturesUnordered<_> = nodes.map(|(pool, node)| ask(pool, node)).collect();
    let mut best = Err(StoreError::Unavailable("no Cluster node answers".into()));
    let mut deadline = Instant::now() + CONNECT_TIME;
    while let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await {
        if answer.is_ok() {
            deadline = deadline.min(Instant::now() + OTHERS_TIME);
        }
        let credit = |map: &Result<Map, _>| map.as_ref().ok().map(|map| map.credit);
        if credit(&answer) >= credit(&best) {
            best = answer;
        }
    }
    best
}

async fn ask(pool: &Pool, node: &Endpoint) -> Result<Map, StoreError> {
    let mut connection = pool.get().await.map_err(|error| node.no_connection(error))?;
    let mut questions = redis::pipe();
    questions.cmd("CLUSTER").arg("INFO").cmd("CLUSTER").arg("SLOTS");
    let answers = questions.query_async(&mut connection).await;
    answers.and_then(|(info, slots)| read_map(&info, slots, node)).map_err(|error| {
        if error.to_string().contains("cluster support disabled") {
            StoreError::Refused(format!("Redis at {node} is not in a Cluster: use --redis-url"))
        } else {
            node.unusable(error)
        }
    })
}

fn read_map(info: &InfoDict, slots: Vec<Vec<Value>>, asked: &Endpoint) -> RedisResult<Map> {
    let mut ranges = Vec::new();
    for range in &slots {
        let [first, last, nodes @ ..] = &range[..] else { continue };
        let mut addresses = Vec::new();
        for node in nodes {
            let Some([host, port, ..]) = node.as_sequence() else { continue };
            let host: Option<String> = from_redis_value_ref(host)?;
            addresses.extend(address(
                &host.unwrap_or_default(),
                from_redis_value_ref(port)?,
                asked,
            ));
        }
        ranges.push((from_redis_value_ref(first)?..=from_redis_value_ref(last)?, addresses));
    }
    let is_healthy = info.get::<String>("cluster_state").is_some_and(|state| state == "ok");
    Ok(Map { credit: (is_healthy, info.get("cluster_current_epoch").unwrap_or(0)), ranges })
}

/// Reads the `SLOT HOST:PORT` of a `MOVED` error.
pub fn moved_to(details: &str, asked: &Endpoint) -> Option<Address> {
    let (host, port) = details.split_once(' ')?.1.rsplit_once(':')?;
    address(host, port.parse().ok()?, asked)
}

/// A node that does not know its own host name leaves it empty: it is the one that was asked.
fn address(host: &str, port: u16, asked: &Endpoint) -> Option<Address> {
    let host = if host.is_empty() { asked.address()?.0 } else { host };
    Some((host.to_owned(), port))
}
