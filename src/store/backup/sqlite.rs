//! Backup and restore of the embedded store, as a second process beside its service.
//!
//! Each is one transaction. A backup reads a snapshot. Retiring and restoring hold the write lock,
//! which the kernel frees if the process dies.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, anyhow, ensure};
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};

use super::entry::{self, Entry, Sink, Summary, Value};
use crate::store::format::Format;
use crate::store::{Shard, embedded};

type ReadValue = fn(&Row) -> rusqlite::Result<Value>;

/// For each table, what it has between two keys at an instant, and how to read that.
const TABLES: [(&str, ReadValue); 3] = [
    (
        "SELECT key, value, expires_ms FROM strings
         WHERE key >= ?1 AND key < ?2 AND ifnull(expires_ms >= ?3, true)",
        |row| Ok(Value::String { value: row.get(1)?, expires_ms: row.get(2)? }),
    ),
    ("SELECT key, field, value, ?3 FROM hashes WHERE key >= ?1 AND key < ?2", |row| {
        Ok(Value::Field { field: row.get(1)?, value: row.get(2)? })
    }),
    ("SELECT key, member, score, ?3 FROM sorted_sets WHERE key >= ?1 AND key < ?2", |row| {
        Ok(Value::Member { member: row.get(1)?, score: row.get(2)? })
    }),
];

pub fn dump(
    folder: &Path,
    prefix: &str,
    retire: bool,
    sink: &mut impl Sink,
) -> anyhow::Result<Summary> {
    ensure!(
        folder.join(embedded::FILE).exists(),
        "{} has no Lockstock store: give the store flags that the service has",
        folder.display()
    );
    let mut database = connect(folder)?;
    let behavior =
        if retire { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
    let transaction = database.transaction_with_behavior(behavior)?;
    let version = entry::version_to_back_up([read_format(&transaction, prefix)?])?;
    for_each_entry(&transaction, prefix, |entry| sink.write(entry))?;
    let summary = sink.finish(version, 0)?;
    if retire {
        write_format(&transaction, prefix, &Format::Retired(summary.format))?;
    }
    transaction.commit()?;
    Ok(summary)
}

pub fn load(
    folder: &Path,
    prefix: &str,
    summary: &Summary,
    entries: impl Iterator<Item = anyhow::Result<Entry>>,
) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the data folder {}", folder.display()))?;
    let mut database = connect(folder)?;
    let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let format = read_format(&transaction, prefix)?;
    entry::ensure_empty(format.as_ref(), false)?;
    for_each_entry(&transaction, prefix, |_| entry::ensure_empty(format.as_ref(), true))?;
    for entry in entries {
        let Entry { shard, key, value, .. } = entry?;
        let key = [entry::key_range(prefix, shard).0, key].concat();
        let insert = |sql| transaction.prepare_cached(sql);
        match value {
            Value::String { value, expires_ms } => {
                insert("REPLACE INTO strings VALUES (?, ?, ?)")?.execute((key, value, expires_ms))
            }
            Value::Field { field, value } => {
                insert("REPLACE INTO hashes VALUES (?, ?, ?)")?.execute((key, field, value))
            }
            Value::Member { member, score } => {
                insert("REPLACE INTO sorted_sets VALUES (?, ?, ?)")?.execute((key, member, score))
            }
        }?;
    }
    write_format(&transaction, prefix, &Format::Version(summary.format))?;
    Ok(transaction.commit()?)
}

fn connect(folder: &Path) -> anyhow::Result<Connection> {
    let mut database = embedded::connect(folder).map_err(|error| {
        let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        match code {
            Some(rusqlite::ErrorCode::DatabaseBusy) => anyhow!(
                "{} is in use by a restore, or by the first release, which shares it with nobody: \
                 stop that one",
                folder.display()
            ),
            _ => error,
        }
    })?;
    // A busy service frees the write lock only for moments, which SQLite's own back-off would miss.
    database.busy_handler(Some(|tries| {
        std::thread::sleep(Duration::from_millis(1));
        tries < 30_000
    }))?;
    Ok(database)
}

fn for_each_entry(
    database: &Connection,
    prefix: &str,
    mut visit: impl FnMut(&Entry) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let now_ms = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
    for shard in Shard::all() {
        let (start, end) = entry::key_range(prefix, shard);
        for (sql, read_value) in TABLES {
            let mut statement = database.prepare_cached(sql)?;
            let mut rows = statement.query((&start, &end, now_ms))?;
            while let Some(row) = rows.next()? {
                let key = row.get::<_, Vec<u8>>(0)?.split_off(start.len());
                if entry::is_data(&key) {
                    visit(&Entry { node: 0, shard, key, value: read_value(row)? })?;
                }
            }
        }
    }
    Ok(())
}

fn read_format(database: &Connection, prefix: &str) -> rusqlite::Result<Option<Format>> {
    let (sql, key) =
        ("SELECT CAST(value AS TEXT) FROM strings WHERE key = ?", format!("{prefix}:format"));
    let text =
        database.query_row(sql, [key.as_bytes()], |row| row.get::<_, String>(0)).optional()?;
    Ok(text.as_deref().map(Format::parse))
}

fn write_format(database: &Connection, prefix: &str, format: &Format) -> rusqlite::Result<usize> {
    let row = (format!("{prefix}:format").into_bytes(), format.to_string().into_bytes());
    database.execute("REPLACE INTO strings VALUES (?, ?, NULL)", row)
}
