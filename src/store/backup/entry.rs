//! What a backup holds, in terms that every store has.

use std::collections::BTreeSet;

use anyhow::{anyhow, bail, ensure};

use crate::store::Shard;
use crate::store::format::{CURRENT, Format};
pub use crate::store::hosted::Entry as Value;

/// Keys under a shard's prefix that describe the store and are not its data. `mark` is format 1's `probe`.
pub const METADATA_KEYS: [&str; 5] = ["format", "revision", "paused", "probe", "mark"];

/// One string, or one field of a hash, or one member of a sorted set.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// 0 for the main store. RedLock nodes count from 1.
    pub node: usize,
    pub shard: Shard,
    /// Without the key prefix and the shard's tag.
    pub key: Vec<u8>,
    /// The field or member. It is empty for a string.
    pub member: Vec<u8>,
    pub value: Value,
}

/// What is known about a whole backup.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The format version of the stored data.
    pub format: u8,
    pub redlock_nodes: usize,
    pub taken_at_ms: u64,
    pub entries: u64,
    /// In hexadecimal.
    pub checksum: String,
}

/// Where a backup goes.
pub trait Sink {
    fn write(&mut self, entry: &Entry) -> anyhow::Result<()>;

    /// Makes all of it durable. `format` is `None` for a store that was never stamped.
    fn finish(&mut self, format: Option<u8>, redlock_nodes: usize) -> anyhow::Result<Summary>;
}

pub fn is_data(key: &[u8]) -> bool {
    !METADATA_KEYS.iter().any(|name| name.as_bytes() == key)
}

/// The start of a shard's keys, and the first key after them.
pub fn key_range(key_prefix: &str, shard: Shard) -> (Vec<u8>, Vec<u8>) {
    let bound = |last| format!("{key_prefix}:{{{}}}{last}", shard.tag()).into_bytes();
    (bound(':'), bound(';'))
}

/// The newest version among a store's format keys. Fails if the store cannot be backed up.
pub fn version_to_back_up(
    formats: impl IntoIterator<Item = Option<Format>>,
) -> anyhow::Result<Option<u8>> {
    let refuse = |format: Format| anyhow!("cannot back up the store: {}", format.refusal());
    let versions = formats.into_iter().flatten().map(|format| match format {
        Format::Version(version) | Format::Retired(version) => Ok(version),
        other => Err(refuse(other)),
    });
    let versions: BTreeSet<_> = versions.collect::<Result<_, _>>()?;
    if versions.len() > 1 && versions.contains(&CURRENT) {
        return Err(refuse(Format::Migrating));
    }
    Ok(versions.last().copied())
}

/// Fails unless a store with this format key, and with or without data, may be restored into.
pub fn ensure_empty(format: Option<&Format>, has_data: bool) -> anyhow::Result<()> {
    const ADVICE: &str =
        "Nothing was changed. Restore into a new store, or under another --key-prefix";
    match format {
        None | Some(Format::Version(..=CURRENT)) => {}
        Some(Format::Retired(_)) => bail!("the store is retired, and so is not empty. {ADVICE}"),
        Some(other) => bail!("cannot restore into the store: {}", other.refusal()),
    }
    ensure!(!has_data, "the store is not empty. {ADVICE}");
    Ok(())
}
