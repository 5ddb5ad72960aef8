//! The store for one machine: the same scripts, run in process over one SQLite file.
//!
//! One thread owns the file. It runs whatever is queued in one transaction, and answers only once
//! that is on disk.

mod commands;
#[cfg(test)]
mod differential;
mod interpreter;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, anyhow, bail, ensure};
use rusqlite::Connection;

use super::queue::{self, Group};
use super::reply::Run;
use super::{Engine, Identity, Store, StoreError};
use interpreter::Interpreter;

const FILE: &str = "lockstock.db";
/// Of the tables. What the scripts keep in them has its own version, as on Redis.
const SCHEMA_VERSION: i64 = 1;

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
    let path = folder.join(FILE);
    let database = Connection::open(&path)
        .map_err(anyhow::Error::from)
        .and_then(prepare)
        .map_err(|error| anyhow!("cannot open {}: {error}", path.display()))?;
    start(database, Some(claim), key_prefix, clock)
}

fn prepare(database: Connection) -> anyhow::Result<Connection> {
    let version: i64 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version <= SCHEMA_VERSION,
        "it has format version {version}, which is newer than this release reads: upgrade Lockstock"
    );
    database.execute_batch(include_str!("schema.sql"))?;
    database.pragma_update(None, "user_version", SCHEMA_VERSION)?;
    database.set_prepared_statement_cache_capacity(64);
    Ok(database)
}

fn start(
    database: Connection,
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
        let mut interpreter = Interpreter::new(database).expect("Lua starts");
        while let Some(jobs) = runtime.block_on(receiver.batch()) {
            serve(&mut interpreter, &served, Group::claim(jobs, false), &clock);
        }
    })?;
    Ok(Store { identity, engine: Engine::Embedded(sender) })
}

fn serve(
    interpreter: &mut Interpreter,
    identity: &Identity,
    groups: Vec<Group<StoreError>>,
    clock: &Clock,
) {
    let began = tokio::time::Instant::now();
    match interpreter.commit(identity, &groups, clock) {
        Ok(committed) => {
            for (group, reply) in groups.into_iter().zip(committed.replies) {
                match Run::read(&reply, began, identity) {
                    Ok(Run::Ran { outcomes, .. }) => {
                        group.0.into_iter().zip(outcomes).for_each(|(job, each)| job.answer(each));
                    }
                    Ok(Run::Late { .. }) => unreachable!("embedded runs have no deadline"),
                    Err(error) => group.fail(&error),
                }
            }
            committed.published.iter().for_each(|message| identity.listeners.deliver(message));
        }
        Err(error) => {
            tracing::error!(%error, "the embedded store failed");
            groups.into_iter().for_each(|group| group.fail(&error));
        }
    }
}

#[cfg(test)]
impl Store {
    /// A store in memory whose clock, in Unix microseconds, only the test moves.
    pub fn on_virtual_clock(now_us: std::sync::Arc<std::sync::atomic::AtomicU64>) -> Self {
        let database = prepare(Connection::open_in_memory().unwrap()).unwrap();
        start(database, None, "test", Clock::Virtual(now_us)).unwrap()
    }
}
