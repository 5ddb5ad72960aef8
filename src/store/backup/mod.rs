//! Reads all that a store holds, and fills an empty one. Runs no script of any feature.
//!
//! Invariants:
//! - Each shard is read as of one instant.
//! - A store is retired only once its backup is durable, and takes no write between the two.
//! - A process that dies leaves no store paused, and none that serves a part of a restore.

pub(super) mod entry;
mod sqlite;

use anyhow::ensure;

use super::options::Choice;
use super::{Options, Stores, embedded, postgres, stores};
pub use entry::{Entry, Sink, Summary, Value, is_data};

/// Writes the store to `sink`. With `retire`, the store then refuses all work for good.
pub async fn dump(
    options: &Options,
    retire: bool,
    sink: &mut impl Sink,
) -> anyhow::Result<Summary> {
    let prefix = &options.key_prefix;
    match options.choice()? {
        Choice::Embedded(folder) => sqlite::dump(&folder, prefix, retire, sink),
        Choice::Postgres(url) => postgres::backup::dump(url, prefix, retire, sink).await,
        Choice::Redis(_) => super::redis::dump(&connect(options)?, retire, sink).await,
    }
}

/// Fills an empty store. An error from `entries` leaves it empty, or on Redis half restored.
pub async fn load(
    options: &Options,
    summary: &Summary,
    entries: impl Iterator<Item = anyhow::Result<Entry>>,
) -> anyhow::Result<()> {
    let (prefix, choice) = (&options.key_prefix, options.choice()?);
    // Holds that are restored where the service does not look for them would be granted again.
    let (backed_up, given) = (summary.redlock_nodes, options.redis.redlock_nodes());
    ensure!(
        backed_up == given,
        "the backup has {backed_up} RedLock nodes and --redlock-url names {given}, so its holds \
         would be lost. Nothing was changed. Name as many nodes as the backup has"
    );
    match choice {
        Choice::Embedded(folder) => sqlite::load(&folder, prefix, summary, entries),
        Choice::Postgres(url) => postgres::backup::load(url, prefix, summary, entries).await,
        Choice::Redis(_) => super::redis::load(&connect(options)?, summary, entries).await,
    }
}

/// Migrates what `load` has put into the store. `report` hears how many entries were looked at.
pub async fn migrate(options: &Options, report: impl Fn(u64)) -> anyhow::Result<()> {
    // Only one process runs scripts on a data folder. A service that has it migrates it.
    if matches!(options.choice()?, Choice::Embedded(folder) if embedded::is_in_use(&folder)) {
        return Ok(());
    }
    let stores = connect(options)?;
    for store in stores.all() {
        store.migrate(|_, entries| report(entries)).await?;
    }
    stores.close().await;
    Ok(())
}

/// A volatile store is not refused, since a backup is how data leaves it.
fn connect(options: &Options) -> anyhow::Result<Stores> {
    stores::connect(options, true)
}
