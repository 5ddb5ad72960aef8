//! What the rows of the table `journal` add up to.
//!
//! A row is one batch's changes, each a MessagePack array of a key and a [`Change`].

use std::collections::BTreeMap;
use std::io::Cursor;

use rusqlite::types::Type;
use rusqlite::{Connection, Result, ToSql};

use crate::store::hosted::{Bytes, Change, Entry, Key};

/// The version of the tables from which they include the journal.
const FIRST_WITH_JOURNAL: i64 = 2;

#[derive(Default)]
pub struct Changes {
    /// A complete key is one that was removed, and perhaps written again.
    pub keys: BTreeMap<Bytes, Key>,
    pub rows: usize,
    pub bytes: usize,
}

impl Changes {
    pub fn read(database: &Connection) -> Result<Self> {
        let mut changes = Self::default();
        let version: i64 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version < FIRST_WITH_JOURNAL {
            return Ok(changes);
        }
        let mut statement =
            database.prepare_cached("SELECT changes FROM journal ORDER BY rowid")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let row = row.get_ref(0)?.as_blob()?;
            changes.decode(row).map_err(|error| {
                rusqlite::Error::FromSqlConversionFailure(0, Type::Blob, error.into())
            })?;
            changes.count_row(row);
        }
        Ok(changes)
    }

    pub fn encode(row: &mut Vec<u8>, key: &[u8], change: &Change) {
        rmp_serde::encode::write(row, &(serde_bytes::Bytes::new(key), change))
            .expect("a vector takes any bytes");
    }

    fn decode(&mut self, mut row: &[u8]) -> std::result::Result<(), rmp_serde::decode::Error> {
        while !row.is_empty() {
            let (key, change): (&serde_bytes::Bytes, Change) = rmp_serde::from_slice(row)?;
            self.add(key, change);
            let mut rest = Cursor::new(row);
            rmp_serde::from_read::<_, serde::de::IgnoredAny>(&mut rest)?;
            row = &row[rest.position() as usize..];
        }
        Ok(())
    }

    pub fn count_row(&mut self, row: &[u8]) {
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + row.len());
    }

    pub fn add(&mut self, key: &[u8], change: Change) {
        self.keys.entry(key.into()).or_default().change(change);
    }

    /// The outer None means that the entry is as the tables have it. A string's member is empty.
    pub fn get(&self, key: &[u8], member: &[u8]) -> Option<Option<&Entry>> {
        self.keys.get(key)?.get(member)
    }

    /// Moves the changes from the journal into the tables. Call it in a transaction.
    pub fn apply(self, database: &Connection) -> Result<()> {
        let run = |sql: &str, values: &[&dyn ToSql]| database.prepare_cached(sql)?.execute(values);
        for (key, changed) in &self.keys {
            if changed.is_complete {
                run("DELETE FROM strings WHERE key = ?", &[key])?;
                run("DELETE FROM hashes WHERE key = ?", &[key])?;
                run("DELETE FROM sorted_sets WHERE key = ?", &[key])?;
            }
            for (member, entry) in &changed.entries {
                write_row(database, key, member, entry.as_ref())?;
            }
        }
        if self.rows > 0 {
            run("DELETE FROM journal", &[])?;
        }
        Ok(())
    }
}

/// Sets one row of the tables, or removes it.
pub fn write_row(
    database: &Connection,
    key: &[u8],
    member: &[u8],
    entry: Option<&Entry>,
) -> Result<usize> {
    let run = |sql: &str, values: &[&dyn ToSql]| database.prepare_cached(sql)?.execute(values);
    match entry {
        Some(Entry::String { value, expires_ms }) => {
            run("REPLACE INTO strings VALUES (?, ?, ?)", &[&key, value, expires_ms])
        }
        Some(Entry::Field(value)) => run(SET_FIELD, &[&key, &member, value]),
        Some(Entry::Score(score)) => run(SET_SCORE, &[&key, &member, score]),
        None => {
            run("DELETE FROM hashes WHERE key = ? AND field = ?", &[&key, &member])?;
            run("DELETE FROM sorted_sets WHERE key = ? AND member = ?", &[&key, &member])
        }
    }
}

const SET_FIELD: &str =
    "INSERT INTO hashes VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3";
const SET_SCORE: &str =
    "INSERT INTO sorted_sets VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET score = ?3";
