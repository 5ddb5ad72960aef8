//! Notices a data folder that has lost acknowledged writes.
//!
//! While the service runs, its latest commits are only in `lockstock.db-wal`. SQLite takes a log that
//! is missing or cut short for one that ended there. So the database counts its commits, and the
//! file `lockstock.db-commits` repeats the count. That file is written after a commit is on disk, so
//! a crash can leave it behind the database, but never ahead.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rusqlite::Connection;

const FILE: &str = "lockstock.db-commits";

pub struct CountFile(File);

impl CountFile {
    pub fn create(folder: &Path, commits: i64) -> std::io::Result<Self> {
        let mut options = File::options();
        let file = Self(options.create(true).write(true).truncate(false).open(folder.join(FILE))?);
        file.write(commits)?;
        file.0.sync_all()?;
        File::open(folder)?.sync_all()?;
        Ok(file)
    }

    pub fn write(&self, commits: i64) -> std::io::Result<()> {
        self.0.write_all_at(format!("{commits:020}\n").as_bytes(), 0)
    }
}

/// What the folder held before SQLite opened it, which changes the files.
pub struct Before {
    counted: Option<i64>,
    is_database_alone: bool,
}

impl Before {
    pub fn opening(folder: &Path) -> Self {
        let text = std::fs::read_to_string(folder.join(FILE)).unwrap_or_default();
        let has_content = |name| folder.join(name).metadata().is_ok_and(|file| file.len() > 0);
        Self {
            counted: text.trim().parse().ok(),
            is_database_alone: has_content(super::FILE)
                && !folder.join("lockstock.db-wal").exists(),
        }
    }

    /// Says how it shows that writes were lost, if it does.
    pub fn loss(&self, database: &Connection, version: i64) -> rusqlite::Result<Option<String>> {
        let (commits, is_open) = match version {
            // The first release counted nothing, and left even its tables in the log.
            ..=1 => (0, version == 0 && self.is_database_alone),
            _ => database.query_row("SELECT commits, is_open FROM progress", [], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?,
        };
        Ok(match self.counted {
            Some(counted) if counted > commits => Some(format!(
                "it has {commits} of the {counted} commits that were made, so lockstock.db-wal is \
                 missing or cut short, or lockstock.db is missing or older"
            )),
            None if is_open => Some(
                "lockstock.db was not closed by a clean stop, and was copied without all of the \
                 files beside it, which hold its latest writes"
                    .into(),
            ),
            _ => None,
        })
    }
}
