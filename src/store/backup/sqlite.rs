//! Backup and restore of the embedded store, as a second process beside its service.
//!
//! Each is one transaction. A backup reads a snapshot. Retiring and restoring hold the write lock,
//! which the kernel frees if the process dies.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, anyhow, ensure};
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};

use super::entry::{self, Entry, Sink, Summary, Value};
use crate::store::embedded::Changes;
use crate::store::format::Format;
use crate::store::{Shard, embedded};

type ReadValue = fn(&Row) -> rusqlite::Result<Value>;

/// For each table, what it has between two keys, and how to read that.
const TABLES: [(&str, ReadValue); 3] = [
    ("SELECT key, x'', value, expires_ms FROM strings WHERE key >= ?1 AND key < ?2", |row| {
        Ok(Value::String { value: row.get(2)?, expires_ms: row.get(3)? })
    }),
    ("SELECT key, field, value FROM hashes WHERE key >= ?1 AND key < ?2", |row| {
        Ok(Value::Field(row.get(2)?))
    }),
    ("SELECT key, member, score FROM sorted_sets WHERE key >= ?1 AND key < ?2", |row| {
        Ok(Value::Score(row.get(2)?))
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
    let changes = Changes::read(&transaction)?;
    let version = entry::version_to_back_up([read_format(&transaction, &changes, prefix)?])?;
    for_each_entry(&transaction, &changes, prefix, |entry| sink.write(entry))?;
    let summary = sink.finish(version, 0)?;
    if retire {
        changes.apply(&transaction)?;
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
    let changes = Changes::read(&transaction)?;
    let format = read_format(&transaction, &changes, prefix)?;
    entry::ensure_empty(format.as_ref(), false)?;
    for_each_entry(&transaction, &changes, prefix, |_| entry::ensure_empty(format.as_ref(), true))?;
    changes.apply(&transaction)?;
    for entry in entries {
        let Entry { shard, key, member, value, .. } = entry?;
        let key = [entry::key_range(prefix, shard).0, key].concat();
        embedded::write_row(&transaction, &key, &member, Some(&value))?;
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

/// Visits what the tables have and the journal has not changed, and then what the journal has.
fn for_each_entry(
    database: &Connection,
    changes: &Changes,
    prefix: &str,
    mut visit: impl FnMut(&Entry) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let now_ms = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
    // The store's clock leaves out the wall clock's steps. An older file has no such table.
    let last_step = "SELECT offset_us / 1000 FROM clock_steps ORDER BY at_us DESC LIMIT 1";
    let now_ms = now_ms - database.query_row(last_step, [], |row| row.get(0)).unwrap_or(0);
    for shard in Shard::all() {
        let (start, end) = entry::key_range(prefix, shard);
        let mut visit = |key: &[u8], member: &[u8], value| {
            let key = key[start.len()..].to_vec();
            let has_expired =
                matches!(value, Value::String { expires_ms: Some(at), .. } if at < now_ms);
            if has_expired || !entry::is_data(&key) {
                return Ok(());
            }
            visit(&Entry { node: 0, shard, key, member: member.into(), value })
        };
        for (sql, read_value) in TABLES {
            let mut statement = database.prepare_cached(sql)?;
            let mut rows = statement.query((&start, &end))?;
            while let Some(row) = rows.next()? {
                let (key, member) = (row.get_ref(0)?.as_blob()?, row.get_ref(1)?.as_blob()?);
                if changes.get(key, member).is_none() {
                    visit(key, member, read_value(row)?)?;
                }
            }
        }
        for (key, changed) in changes.keys.range(start.clone()..end.clone()) {
            for (member, content) in changed.entries.clone() {
                content.map_or(Ok(()), |content| visit(key, &member, content))?;
            }
        }
    }
    Ok(())
}

fn read_format(
    database: &Connection,
    changes: &Changes,
    prefix: &str,
) -> rusqlite::Result<Option<Format>> {
    let key = format!("{prefix}:format").into_bytes();
    let text = match changes.get(&key, b"") {
        Some(Some(Value::String { value, .. })) => Some(value.clone()),
        _ => database
            .query_row("SELECT value FROM strings WHERE key = ?", [key], |row| row.get(0))
            .optional()?,
    };
    Ok(text.map(|text| Format::parse(&String::from_utf8_lossy(&text))))
}

fn write_format(database: &Connection, prefix: &str, format: &Format) -> rusqlite::Result<usize> {
    let row = (format!("{prefix}:format").into_bytes(), format.to_string().into_bytes());
    database.execute("REPLACE INTO strings VALUES (?, ?, NULL)", row)
}
