//! Strings, hashes and sorted sets in the tables of `schema.sql`, without the journal's changes.

use std::time::Duration;

use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, Transaction, TransactionBehavior, ffi};

use super::changes::Changes;
use crate::store::StoreError;
use crate::store::hosted::{ALL_STRINGS, Bytes, Scored, Span};

/// Of the tables. What the scripts keep in them has its own version, as on Redis.
pub const SCHEMA_VERSION: i64 = 2;
/// How long a batch waits for the write lock, which a restore may have.
const BUSY_TIME: Duration = Duration::from_secs(1);
/// As much as a large batch writes, so that a disk with one free page does not pass for well.
const PROBE_BYTES: i32 = 256 << 10;

/// What version 2 adds. See `commits.rs` and `journal.rs`.
const UPGRADE: &str = "
    BEGIN IMMEDIATE;
    CREATE TABLE progress (commits INTEGER NOT NULL, is_open INTEGER NOT NULL, probe BLOB);
    INSERT INTO progress VALUES (0, false, NULL);
    CREATE TABLE journal (changes BLOB NOT NULL);
    PRAGMA user_version = 2;
    COMMIT";

/// See `wall_time.rs`.
const CLOCK_STEPS: &str = "CREATE TABLE IF NOT EXISTS clock_steps (at_us INTEGER PRIMARY KEY, offset_us INTEGER NOT NULL)";

type Result<T> = std::result::Result<T, StoreError>;

pub struct Tables(pub(super) Connection);

impl Tables {
    /// Makes the tables of version 1, which are all that backup and restore need.
    pub fn open(database: Connection) -> rusqlite::Result<Self> {
        database.busy_timeout(BUSY_TIME)?;
        database.set_prepared_statement_cache_capacity(64);
        database.execute_batch(include_str!("schema.sql"))?;
        let tables = Self(database);
        if tables.version()? == 0 {
            tables.0.pragma_update(None, "user_version", 1)?;
        }
        Ok(tables)
    }

    /// From here on the first release refuses the file. Returns the count of commits.
    pub fn upgrade(&self) -> rusqlite::Result<i64> {
        if self.version()? < SCHEMA_VERSION {
            self.0.execute_batch(UPGRADE)?;
        }
        self.0.execute_batch(CLOCK_STEPS)?;
        self.0.query_row("SELECT commits FROM progress", [], single)
    }

    fn version(&self) -> rusqlite::Result<i64> {
        self.0.pragma_query_value(None, "user_version", single)
    }

    pub(super) fn data_version(&self) -> Result<i64> {
        Ok(self.0.prepare_cached("PRAGMA data_version")?.query_row([], single)?)
    }

    /// Notes whether a service has the file, and moves that, the journal and the whole log into the
    /// tables of `lockstock.db`.
    pub(super) fn set_open(&self, is_open: bool) -> Result<()> {
        let transaction = Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate)?;
        Changes::read(&transaction)?.apply(&transaction)?;
        self.execute("UPDATE progress SET is_open = ?", [is_open])?;
        transaction.commit()?;
        // A backup that is reading can hold this up. It then does the same when it ends.
        Ok(self.0.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
    }

    pub(super) fn count_commit(&self) -> Result<i64> {
        let sql = "UPDATE progress SET commits = commits + 1 RETURNING commits";
        Ok(self.0.prepare_cached(sql)?.query_row([], single)?)
    }

    pub(super) fn commit(&self) -> Result<()> {
        let committed = self.0.prepare_cached("COMMIT")?.execute([]);
        committed.map(drop).map_err(|error| match error.sqlite_extended_error_code() {
            // The commit's last record did not reach the log.
            Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE) => error.into(),
            _ => StoreError::Unknown(error.to_string()),
        })
    }

    /// Ends any transaction, and tries whether the disk takes a write.
    pub(super) fn probe(&self) -> Result<()> {
        if !self.0.is_autocommit() {
            self.execute("ROLLBACK", [])?;
        }
        // If this works, the log starts over and so needs no new room.
        let _ = self.0.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()));
        self.execute("UPDATE progress SET probe = randomblob(?)", [PROBE_BYTES])?;
        self.execute("UPDATE progress SET probe = NULL", [])
    }

    /// Deletes up to `most` strings that have expired.
    pub fn purge(&self, now_ms: u64, most: u32) -> Result<()> {
        self.execute(
            "DELETE FROM strings WHERE key IN (SELECT key FROM strings WHERE expires_ms < ? LIMIT ?)",
            (now_ms as i64, most),
        )
    }

    pub fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(super) fn string(&self, key: &[u8]) -> Result<Option<(Bytes, Option<i64>)>> {
        self.one("SELECT value, expires_ms FROM strings WHERE key = ?", [key], pair)
    }

    pub(super) fn field(&self, key: &[u8], field: &[u8]) -> Result<Option<Bytes>> {
        self.one("SELECT value FROM hashes WHERE key = ? AND field = ?", (key, field), single)
    }

    pub(super) fn score(&self, key: &[u8], member: &[u8]) -> Result<Option<i64>> {
        let sql = "SELECT score FROM sorted_sets WHERE key = ? AND member = ?";
        self.one(sql, (key, member), single)
    }

    pub(super) fn members(
        &self,
        key: &[u8],
        span: &Span,
        mut is_wanted: impl FnMut(&[u8]) -> bool,
    ) -> Result<Vec<Scored>> {
        let mut statement = self.0.prepare_cached(if key == ALL_STRINGS {
            "SELECT 0, key FROM strings WHERE key >= ?3 AND key < ?5 ORDER BY key"
        } else if span.is_reversed {
            "SELECT score, member FROM sorted_sets
             WHERE key = ? AND (score, member) >= (?, ?) AND (score, member) < (?, ?)
             ORDER BY score DESC, member DESC"
        } else {
            "SELECT score, member FROM sorted_sets
             WHERE key = ? AND (score, member) >= (?, ?) AND (score, member) < (?, ?)
             ORDER BY score, member"
        })?;
        let Span { start, end, limit, .. } = span;
        let rows = statement.query_map((key, start.0, &start.1, end.0, &end.1), pair)?;
        let rows = rows.filter(|row: &rusqlite::Result<Scored>| {
            row.as_ref().map_or(true, |(_, member)| is_wanted(member))
        });
        Ok(rows.take(*limit).collect::<rusqlite::Result<_>>()?)
    }
}

fn single<T: FromSql>(row: &Row) -> rusqlite::Result<T> {
    row.get(0)
}

fn pair<A: FromSql, B: FromSql>(row: &Row) -> rusqlite::Result<(A, B)> {
    Ok((row.get(0)?, row.get(1)?))
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}
