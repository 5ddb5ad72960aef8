//! Opening the data folder.

use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use rusqlite::Connection;

use super::FILE;
use super::commits::Before;
use super::tables::{SCHEMA_VERSION, Tables};

/// Keeps a second service out for as long as the file lives.
pub fn lock(folder: &Path) -> anyhow::Result<File> {
    let shown = folder.display();
    let file = std::fs::create_dir_all(folder)
        .and_then(|()| File::create(folder.join("lockstock.lock")))
        .with_context(|| format!("cannot write to the data folder {shown} (see --data-dir)"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!(
            "the data folder {shown} is in use by another Lockstock process: stop that one, give \
             another --data-dir, or share a --redis-url or --postgres-url"
        ),
        Err(TryLockError::Error(error)) => bail!("cannot lock the data folder {shown}: {error}"),
    }
}

pub fn open_tables(folder: &Path, accept_lost_writes: bool) -> anyhow::Result<Tables> {
    let path = folder.join(FILE);
    let open = || {
        let before = Before::opening(folder);
        let database = Connection::open(&path)?;
        // Until the folder is accepted, what is left of its log must stay as it was found.
        let keep_log = rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
        database.set_db_config(keep_log, folder.join("lockstock.db-wal").exists())?;
        let version: i64 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            version <= SCHEMA_VERSION,
            "it has format version {version}, which is newer than this release reads: upgrade \
             Lockstock"
        );
        if let Some(loss) = before.loss(&database, version)? {
            ensure!(
                accept_lost_writes,
                "it has lost acknowledged writes: {loss}. Put the whole folder back, or start with \
                 --accept-lost-writes, which may undo sales and free locks that are held"
            );
            tracing::error!(
                loss,
                "the data folder has lost acknowledged writes, and is used as it is"
            );
        }
        database.set_db_config(keep_log, false)?;
        Ok(Tables::open(database)?)
    };
    open().with_context(|| format!("cannot open {}", path.display()))
}
