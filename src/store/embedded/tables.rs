//! Strings, hashes and sorted sets in the tables of `schema.sql`.

use anyhow::ensure;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row};

use crate::store::StoreError;
use crate::store::hosted::{Bytes, Change, Data, Scored, Span};

/// Of the tables. What the scripts keep in them has its own version, as on Redis.
const SCHEMA_VERSION: i64 = 1;

type Result<T> = std::result::Result<T, StoreError>;

pub struct Tables(pub(super) Connection);

impl Tables {
    pub fn open(database: Connection) -> anyhow::Result<Self> {
        let version: i64 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            version <= SCHEMA_VERSION,
            "it has format version {version}, which is newer than this release reads: upgrade \
             Lockstock"
        );
        database.execute_batch(include_str!("schema.sql"))?;
        if version < SCHEMA_VERSION {
            database.pragma_update(None, "user_version", SCHEMA_VERSION)?;
        }
        database.set_prepared_statement_cache_capacity(64);
        Ok(Self(database))
    }

    /// Deletes up to `most` strings that have expired.
    pub fn purge(&self, now_ms: u64, most: u32) -> Result<()> {
        self.execute(
            "DELETE FROM strings WHERE key IN (SELECT key FROM strings WHERE expires_ms < ? LIMIT ?)",
            (now_ms as i64, most),
        )
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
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
}

impl Data for Tables {
    fn string(&mut self, key: &[u8]) -> Result<Option<(Bytes, Option<i64>)>> {
        self.one("SELECT value, expires_ms FROM strings WHERE key = ?", [key], pair)
    }

    fn field(&mut self, key: &[u8], field: &[u8]) -> Result<Option<Bytes>> {
        self.one("SELECT value FROM hashes WHERE key = ? AND field = ?", (key, field), single)
    }

    fn score(&mut self, key: &[u8], member: &[u8]) -> Result<Option<i64>> {
        let sql = "SELECT score FROM sorted_sets WHERE key = ? AND member = ?";
        self.one(sql, (key, member), single)
    }

    fn members(&mut self, key: &[u8], span: &Span) -> Result<Vec<Scored>> {
        let mut statement = self.0.prepare_cached(if span.is_reversed {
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
        Ok(rows.take(*limit).collect::<rusqlite::Result<_>>()?)
    }

    fn write(&mut self, key: &[u8], change: Change) -> Result<()> {
        match change {
            Change::SetString { value, expires_ms } => {
                self.execute("REPLACE INTO strings VALUES (?, ?, ?)", (key, value, expires_ms))
            }
            Change::SetField { field, value } => self.execute(
                "INSERT INTO hashes VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3",
                (key, field, value),
            ),
            Change::SetScore { member, score } => self.execute(
                "INSERT INTO sorted_sets VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET score = ?3",
                (key, member, score),
            ),
            Change::RemoveField(field) => {
                self.execute("DELETE FROM hashes WHERE key = ? AND field = ?", (key, field))
            }
            Change::RemoveMember(member) => {
                self.execute("DELETE FROM sorted_sets WHERE key = ? AND member = ?", (key, member))
            }
            Change::RemoveKey => {
                self.execute("DELETE FROM strings WHERE key = ?", [key])?;
                self.execute("DELETE FROM hashes WHERE key = ?", [key])?;
                self.execute("DELETE FROM sorted_sets WHERE key = ?", [key])
            }
        }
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
