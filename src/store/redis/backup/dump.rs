//! Reads every key of every shard, each while its shard is paused.

use anyhow::{Context, bail, ensure};

use super::partition::{Partition, name_of};
use super::pause::{self, Pause, while_paused};
use crate::store::backup::entry::{self, Entry, Sink, Summary, Value};
use crate::store::format::Format;
use crate::store::{Shard, Stores};

/// Keys whose values are read together, and fields or members in each page of one key.
const KEYS_PER_READ: usize = 256;
const PAGE: usize = 256;

pub async fn dump(stores: &Stores, retire: bool, sink: &mut impl Sink) -> anyhow::Result<Summary> {
    let (partitions, redlock_nodes) = (Partition::all(stores).await?, stores.redlock.len());
    if retire {
        return while_paused(&partitions, None, async |pauses: &[Pause]| {
            let version = entry::version_to_back_up(pauses.iter().map(|it| it.format.clone()))?;
            for shard in Shard::all() {
                copy_shard(pauses, shard, sink).await?;
            }
            let summary = sink.finish(version, redlock_nodes)?;
            let retired = pause::set_format(pauses, &Format::Retired(summary.format)).await;
            retired.context("the store may be retired in part: run this again")?;
            Ok(summary)
        })
        .await;
    }
    let (mut formats, mut newest) = (Vec::new(), None);
    for shard in Shard::all() {
        while_paused(&partitions, Some(shard), async |pauses: &[Pause]| {
            formats.extend(pauses.iter().map(|pause| pause.format.clone()));
            newest = entry::version_to_back_up(formats.clone())?;
            copy_shard(pauses, shard, sink).await
        })
        .await?;
    }
    sink.finish(newest, redlock_nodes)
}

async fn copy_shard(pauses: &[Pause], shard: Shard, sink: &mut impl Sink) -> anyhow::Result<()> {
    for partition in pauses.iter().map(|pause| &pause.partition).filter(|it| it.has(shard)) {
        let mut write = |key: &[u8], member, value| {
            sink.write(&Entry {
                node: partition.index,
                shard,
                key: name_of(key).into(),
                member,
                value,
            })
        };
        let copy_page = async |keys: Vec<Vec<u8>>| {
            for keys in keys.chunks(KEYS_PER_READ) {
                copy_keys(partition, keys, &mut write).await?;
            }
            Ok(())
        };
        partition.scan(Some(shard), copy_page).await?;
    }
    Ok(())
}

async fn copy_keys(
    partition: &Partition,
    keys: &[Vec<u8>],
    write: &mut impl FnMut(&[u8], Vec<u8>, Value) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut expiries = redis::pipe();
    for key in keys {
        expiries.cmd("PEXPIRETIME").arg(key);
    }
    // The values are read second, so a string that expires in between is left out, not kept for ever.
    let expiries = partition.query_all::<i64>(&expiries).await?;
    let values: Vec<Option<Vec<u8>>> = partition.query(redis::cmd("MGET").arg(keys)).await?;
    let mut others = Vec::new();
    for ((key, at_ms), value) in keys.iter().zip(expiries).zip(values) {
        match value {
            Some(value) => write(
                key,
                Vec::new(),
                Value::String { value, expires_ms: (at_ms > 0).then_some(at_ms) },
            )?,
            None => others.push(key),
        }
    }
    copy_collections(partition, &others, write).await
}

async fn copy_collections(
    partition: &Partition,
    keys: &[&Vec<u8>],
    write: &mut impl FnMut(&[u8], Vec<u8>, Value) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut types = redis::pipe();
    for key in keys {
        types.cmd("TYPE").arg(key);
    }
    let mut collections = Vec::new();
    for (key, kind) in keys.iter().zip(partition.query_all::<String>(&types).await?) {
        match kind.as_str() {
            "hash" => collections.push((key, "HSCAN", 0)),
            "zset" => collections.push((key, "ZSCAN", 0)),
            // A string that has expired since the scan.
            "none" => {}
            _ => bail!(
                "the key {:?} is a {kind}, which Lockstock never writes: delete it",
                String::from_utf8_lossy(key)
            ),
        }
    }
    while !collections.is_empty() {
        let mut scans = redis::pipe();
        for (key, command, cursor) in &collections {
            scans.cmd(command).arg(key).arg(cursor).arg("COUNT").arg(PAGE);
        }
        let pages = partition.query_all::<redis::Value>(&scans).await?;
        for ((key, command, cursor), page) in collections.iter_mut().zip(pages) {
            let pairs: Vec<(Vec<u8>, Vec<u8>)>;
            (*cursor, pairs) = redis::from_redis_value::<(u64, _)>(page)?;
            for (name, value) in pairs {
                match *command {
                    "HSCAN" => write(key, name, Value::Field(value))?,
                    _ => write(key, name, Value::Score(whole_score(&value)?))?,
                }
            }
        }
        collections.retain(|(_, _, cursor)| *cursor != 0);
    }
    Ok(())
}

fn whole_score(text: &[u8]) -> anyhow::Result<i64> {
    let score: f64 = str::from_utf8(text)?.parse()?;
    ensure!(
        score as i64 as f64 == score,
        "a sorted set has the score {score}, which Lockstock never writes"
    );
    Ok(score as i64)
}
