//! The store for one machine: the same scripts, run in process over one SQLite file.
//!
//! One thread owns the file. It runs whatever is queued in one transaction, and answers only once
//! that is on disk. So a call whose outcome is unknown still comes before every later call.

mod changes;
mod clock;
mod commits;
mod folder;
mod journal;
mod tables;
mod uptime;
mod wall_time;
mod worker;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::hosted::Host;
use super::{Engine, Identity, Store, StoreError, queue};
pub use changes::{Changes, write_row};
use clock::{Clock, Steady};
use commits::CountFile;
pub use journal::Journal;
pub use tables::Tables;
use worker::Worker;

pub const FILE: &str = "lockstock.db";

#[derive(Clone)]
pub struct Embedded {
    pub queue: queue::Sender,
    disk_failure: Arc<Mutex<Option<StoreError>>>,
    closing: CancellationToken,
    closed: CancellationToken,
}

impl Embedded {
    pub fn check_disk(&self) -> Result<(), StoreError> {
        self.disk_failure.lock().clone().map_or(Ok(()), Err)
    }

    /// Ends the thread, which leaves all data in the one file.
    pub async fn close(&self) {
        self.closing.cancel();
        self.closed.cancelled().await;
    }
}

pub fn open(folder: &Path, key_prefix: &str, accept_lost_writes: bool) -> anyhow::Result<Store> {
    let lock = folder::lock(folder)?;
    let tables = folder::open_tables(folder, accept_lost_writes)?;
    let mark_open = || -> anyhow::Result<_> {
        let count_file = CountFile::create(folder, tables.upgrade()?)?;
        tables.set_open(true)?;
        let saved_steps = wall_time::load(&tables)?;
        Ok((count_file, saved_steps, Clock::Steady(Steady::start(folder)?)))
    };
    let (count_file, saved_steps, clock) = mark_open()
        .with_context(|| format!("cannot write to the data folder {}", folder.display()))?;
    start(tables, Some((lock, count_file)), key_prefix, clock, saved_steps)
}

pub fn is_in_use(folder: &Path) -> bool {
    folder::lock(folder).is_err()
}

/// A connection for backup and restore, which may run beside the service.
pub fn connect(folder: &Path) -> anyhow::Result<Connection> {
    Ok(folder::open_tables(folder, false)?.0)
}

fn start(
    tables: Tables,
    files: Option<(File, CountFile)>,
    key_prefix: &str,
    clock: Clock,
    saved_steps: usize,
) -> anyhow::Result<Store> {
    let (identity, (queue, mut receiver)) = (Identity::new(key_prefix), queue::channel());
    let (closing, closed) = (CancellationToken::new(), CancellationToken::new());
    let (disk_failure, served) = (Arc::new(Mutex::new(None)), identity.clone());
    let embedded = Embedded {
        queue,
        disk_failure: disk_failure.clone(),
        closing: closing.clone(),
        closed: closed.clone(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    std::thread::Builder::new().name("store".into()).spawn(move || {
        // These are dropped last, once SQLite has closed the file.
        let _closed = closed.drop_guard();
        let (_lock, count_file) = files.unzip();
        let host = Host::new(Journal::new(tables), served);
        let probed_at = Instant::now();
        let mut worker = Worker { host, clock, saved_steps, count_file, disk_failure, probed_at };
        while let Some(Some(jobs)) = runtime.block_on(closing.run_until_cancelled(receiver.batch())) {
            worker.serve(jobs);
        }
        if let Err(error) = worker.host.data().tables.set_open(false) {
            tracing::error!(%error, "could not gather the store in one file: keep the whole folder");
        }
    })?;
    Ok(Store { identity, engine: Engine::Embedded(embedded) })
}

#[cfg(test)]
impl Store {
    /// A store in memory whose clock, in Unix microseconds, only the test moves.
    pub fn on_virtual_clock(now_us: Arc<std::sync::atomic::AtomicU64>) -> Self {
        Self::in_database(Connection::open_in_memory().unwrap(), now_us)
    }

    /// The same in a database that the test can read too.
    pub fn in_database(database: Connection, now_us: Arc<std::sync::atomic::AtomicU64>) -> Self {
        let tables = Tables::open(database).unwrap();
        tables.upgrade().unwrap();
        start(tables, None, "test", Clock::Virtual(now_us), 0).unwrap()
    }
}
