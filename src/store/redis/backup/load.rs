//! Fills an empty Redis.
//!
//! Every format key goes through three states, and all of them reach one before any goes on:
//! `restoring` while the data is written, `restored` once all of it is there, and then the version,
//! which lets work start. So a restore that was killed at any point knows how to go on.

use std::sync::Arc;

use anyhow::Context;

use super::partition::Partition;
use super::pause::{Pause, set_format, while_paused};
use crate::store::Stores;
use crate::store::backup::entry::{self, Entry, Summary, Value};
use crate::store::format::Format;

/// What one call of the script writes, at most.
const BATCH_COMMANDS: u32 = 2000;
const BATCH_BYTES: usize = 1 << 20;

pub async fn load(
    stores: &Stores,
    summary: &Summary,
    entries: impl Iterator<Item = anyhow::Result<Entry>>,
) -> anyhow::Result<()> {
    let partitions = Partition::all(stores).await?;
    let restored = Format::Restored(summary.checksum.clone());
    let mut formats = Vec::new();
    for partition in &partitions {
        formats.push(partition.format().await?);
    }
    // This is checked before the pause too, so that a restore into a store in use disturbs nobody.
    if !formats.contains(&Some(restored.clone())) {
        ensure_empty(&partitions, &formats).await?;
    }
    while_paused(&partitions, None, async |pauses: &[Pause]| {
        let formats: Vec<_> = pauses.iter().map(|pause| pause.format.clone()).collect();
        let is_loaded = formats.contains(&Some(restored.clone()));
        if !is_loaded {
            ensure_empty(&partitions, &formats).await?;
        }
        let finish = async {
            let mut closed = pauses.to_vec();
            if is_loaded {
                closed.retain(|pause| is_half_restored(&pause.format));
            } else {
                set_format(pauses, &Format::Restoring).await?;
                for pause in pauses.iter().filter(|pause| is_half_restored(&pause.format)) {
                    remove_data(pause).await?;
                }
                write_entries(pauses, entries).await?;
                for partition in &partitions {
                    partition.replicate().await?;
                }
            }
            set_format(&closed, &restored).await?;
            set_format(&closed, &Format::Version(summary.format)).await
        };
        finish.await.context("the restore is not complete, and must be run again")
    })
    .await
}

fn is_half_restored(format: &Option<Format>) -> bool {
    matches!(format, Some(Format::Restoring | Format::Restored(_)))
}

/// What an earlier restore left does not count, since it was never served.
async fn ensure_empty(
    partitions: &[Arc<Partition>],
    formats: &[Option<Format>],
) -> anyhow::Result<()> {
    for (partition, format) in partitions.iter().zip(formats) {
        if !is_half_restored(format) {
            entry::ensure_empty(format.as_ref(), false)?;
            partition.scan(None, async |_| entry::ensure_empty(format.as_ref(), true)).await?;
        }
    }
    Ok(())
}

async fn remove_data(pause: &Pause) -> anyhow::Result<()> {
    let remove = async |keys: Vec<Vec<u8>>| {
        let mut commands = Commands::default();
        keys.iter().for_each(|key| commands.push(&[b"UNLINK", key]));
        commands.send(pause).await
    };
    pause.partition.scan(None, remove).await
}

async fn write_entries(
    pauses: &[Pause],
    entries: impl Iterator<Item = anyhow::Result<Entry>>,
) -> anyhow::Result<()> {
    let mut batches: Vec<_> = pauses.iter().map(|pause| (pause, Commands::default())).collect();
    for entry in entries {
        let Entry { node, shard, key, member, value } = entry?;
        let (pause, commands) = batches
            .iter_mut()
            .find(|(pause, _)| pause.partition.index == node && pause.partition.has(shard))
            .context("the backup has more RedLock nodes than it says")?;
        let key = [pause.partition.context.identity.key(shard, "").into_bytes(), key].concat();
        match &value {
            Value::String { value, expires_ms: None } => commands.push(&[b"SET", &key, value]),
            Value::String { value, expires_ms: Some(at_ms) } => {
                commands.push(&[b"SET", &key, value, b"PXAT", at_ms.to_string().as_bytes()]);
            }
            Value::Field(value) => commands.push(&[b"HSET", &key, &member, value]),
            Value::Score(score) => {
                commands.push(&[b"ZADD", &key, score.to_string().as_bytes(), &member]);
            }
        }
        if commands.count >= BATCH_COMMANDS || commands.packed.len() >= BATCH_BYTES {
            commands.send(pause).await?;
        }
    }
    for (pause, mut commands) in batches {
        commands.send(pause).await?;
    }
    Ok(())
}

/// Commands for `lua/runtime/restore.lua`. Their words are packed as text, whatever their bytes,
/// since the MessagePack of Redis has no binary type.
#[derive(Default)]
struct Commands {
    count: u32,
    packed: Vec<u8>,
}

impl Commands {
    fn push(&mut self, words: &[&[u8]]) {
        self.count += 1;
        rmp::encode::write_array_len(&mut self.packed, words.len() as u32)
            .expect("a Vec takes any bytes");
        for word in words {
            rmp::encode::write_str_len(&mut self.packed, word.len() as u32)
                .expect("a Vec takes any bytes");
            self.packed.extend_from_slice(word);
        }
    }

    async fn send(&mut self, pause: &Pause) -> anyhow::Result<()> {
        let (mut list, Self { count, mut packed }) = (Vec::new(), std::mem::take(self));
        rmp::encode::write_array_len(&mut list, count)?;
        list.append(&mut packed);
        pause.write(&list).await
    }
}
