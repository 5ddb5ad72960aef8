//! The store for one machine: the same scripts, run in process over one SQLite file.
//!
//! One thread owns the file. It runs whatever is queued in one transaction, and answers only once
//! that is on disk.

mod tables;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, bail};
use rusqlite::Connection;

use super::hosted::{Host, Output};
use super::queue::{self, Group};
use super::{Engine, Identity, Store, StoreError};
pub use tables::Tables;

pub const FILE: &str = "lockstock.db";
/// Expired strings deleted with each batch: more than a batch can add.
const PURGED_PER_BATCH: u32 = 512;

#[derive(Clone)]
pub enum Clock {
    System,
    /// Unix microseconds that a test moves.
    #[cfg(test)]
    Virtual(std::sync::Arc<std::sync::atomic::AtomicU64>),
}

impl Clock {
    fn now_us(&self) -> u64 {
        match self {
            Self::System => {
                SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
            }
            #[cfg(test)]
            Self::Virtual(now) => now.load(std::sync::atomic::Ordering::SeqCst),
        }
    }
}

pub fn open(folder: &Path, key_prefix: &str, clock: Clock) -> anyhow::Result<Store> {
    let shown = folder.display();
    let claim = std::fs::create_dir_all(folder)
        .and_then(|()| File::create(folder.join("lockstock.lock")))
        .with_context(|| format!("cannot write to the data folder {shown} (see --data-dir)"))?;
    match claim.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => bail!(
            "the data folder {shown} is in use by another Lockstock process: stop that one, give \
             another --data-dir, or share a --redis-url"
        ),
        Err(TryLockError::Error(error)) => bail!("cannot lock the data folder {shown}: {error}"),
    }
    start(open_tables(folder)?, Some(claim), key_prefix, clock)
}

/// A connection for backup and restore, which may run beside the service.
pub fn connect(folder: &Path) -> anyhow::Result<Connection> {
    Ok(open_tables(folder)?.0)
}

fn open_tables(folder: &Path) -> anyhow::Result<Tables> {
    let path = folder.join(FILE);
    let tables = Connection::open(&path).map_err(anyhow::Error::from).and_then(Tables::open);
    tables.with_context(|| format!("cannot open {}", path.display()))
}

fn start(
    tables: Tables,
    claim: Option<File>,
    key_prefix: &str,
    clock: Clock,
) -> anyhow::Result<Store> {
    let identity = Identity::new(key_prefix);
    let (sender, mut receiver) = queue::channel();
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let served = identity.clone();
    std::thread::Builder::new().name("store".into()).spawn(move || {
        let _claim = claim;
        let mut host = Host::new(tables, served);
        while let Some(jobs) = runtime.block_on(receiver.batch()) {
            let (groups, began) = (Group::claim(jobs, false), tokio::time::Instant::now());
            match commit(&mut host, &groups, clock.now_us()) {
                Ok(output) => host.answer(groups, &output, began),
                Err(error) => {
                    // After some errors SQLite has rolled back already.
                    let _ = host.data().execute("ROLLBACK", []);
                    tracing::error!(%error, "the embedded store failed");
                    groups.into_iter().for_each(|group| group.fail(&error));
                }
            }
        }
    })?;
    Ok(Store { identity, engine: Engine::Embedded(sender) })
}

/// Runs every group in one transaction, which is on disk when this succeeds.
fn commit(
    host: &mut Host<Tables>,
    groups: &[Group<StoreError>],
    now_us: u64,
) -> Result<Output, StoreError> {
    host.data().execute("BEGIN", [])?;
    let output = host.run(groups, now_us)?;
    let tables = host.data();
    tables.purge(now_us / 1000, PURGED_PER_BATCH)?;
    tables.execute("COMMIT", []).map_err(|error| StoreError::Unknown(error.to_string()))?;
    Ok(output)
}

#[cfg(test)]
impl Store {
    /// A store in memory whose clock, in Unix microseconds, only the test moves.
    pub fn on_virtual_clock(now_us: std::sync::Arc<std::sync::atomic::AtomicU64>) -> Self {
        let database = Tables::open(Connection::open_in_memory().unwrap()).unwrap();
        start(database, None, "test", Clock::Virtual(now_us)).unwrap()
    }
}
