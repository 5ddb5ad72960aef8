//! Backup and restore, which work on the tables directly.
//!
//! Each is one transaction. A backup reads a snapshot. Retiring and restoring hold every shard's lock,
//! which the server frees if the process dies.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::sync::watch;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::durability::Policy;
use super::primary::{self, Primary, UNHURRIED};
use super::server::Server;
use super::transaction::Transaction;
use super::working_set::{Write, size};
use super::{endpoint, rows};
use crate::store::Shard;
use crate::store::backup::entry::{self, Entry, Sink, Summary, Value};
use crate::store::format::Format;
use crate::store::hosted::Bytes;

/// A restore writes this much in one statement.
const BATCH_BYTES: usize = 1 << 20;
/// The standbys must first take in all that a restore wrote.
const COMMIT_TIME: Duration = Duration::from_secs(600);

const NO_TIME_LIMITS: &str =
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0";

const ENTRIES: &str = "
    SELECT key, kind, member, value, score, expires_ms FROM lockstock_entries
    WHERE key >= $1 AND key < $2 AND coalesce(expires_ms >= extract(epoch FROM now()) * 1000, true)";

pub async fn dump(
    url: &str,
    prefix: &str,
    retire: bool,
    sink: &mut impl Sink,
) -> anyhow::Result<Summary> {
    let server = find_primary(url, prefix).await?;
    if !retire {
        let connection = server.connection().await?;
        let begin = format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {NO_TIME_LIMITS}");
        server.ask(connection.batch_execute(&begin)).await?;
        return Tables { server: &server, client: &connection, prefix }.copy_to(sink).await;
    }
    let transaction = lock_every_shard(&server).await?;
    let tables = Tables { server: &server, client: transaction.client(), prefix };
    let summary = tables.copy_to(sink).await?;
    tables.write_format(&Format::Retired(summary.format)).await?;
    commit(transaction).await?;
    Ok(summary)
}

pub async fn load(
    url: &str,
    prefix: &str,
    summary: &Summary,
    entries: impl Iterator<Item = anyhow::Result<Entry>>,
) -> anyhow::Result<()> {
    let server = find_primary(url, prefix).await?;
    let transaction = lock_every_shard(&server).await?;
    let tables = Tables { server: &server, client: transaction.client(), prefix };
    for format in tables.formats().await? {
        entry::ensure_empty(format.as_ref(), false)?;
    }
    tables.for_each_entry(|_| entry::ensure_empty(None, true)).await?;

    let (mut batch, mut bytes) = (Batch::new(), 0);
    for entry in entries {
        let Entry { shard, key, member, value, .. } = entry?;
        let key = [entry::key_range(prefix, shard).0, key].concat();
        bytes += key.len() + size(&member, Some(&value));
        batch.insert((key, member), value);
        if bytes > BATCH_BYTES {
            tables.write(&std::mem::take(&mut batch)).await?;
            bytes = 0;
        }
    }
    tables.write(&batch).await?;
    tables.write_format(&Format::Version(summary.format)).await?;
    commit(transaction).await
}

/// Rows by key and member. A file may have an entry twice, which one statement may not.
type Batch = std::collections::BTreeMap<(Bytes, Bytes), Value>;

/// Also makes the tables if they are missing. A server that `serve` refuses as volatile will do.
async fn find_primary(url: &str, prefix: &str) -> anyhow::Result<Arc<Server>> {
    let (endpoints, primary) = (endpoint::all(url)?, watch::Sender::new(Primary::Sought));
    Ok(tokio::select! {
        server = primary::search(&endpoints, prefix, Policy::ALLOW_VOLATILE, &primary) => server,
        missing = primary::current(&primary) => missing?,
    })
}

async fn lock_every_shard(server: &Arc<Server>) -> anyhow::Result<Transaction> {
    let (connection, shards) = (server.connection().await?, Vec::from_iter(Shard::all()));
    let mut transaction = Transaction::begin(server, connection, &shards).await?;
    let unhurried = format!("SET LOCAL application_name = '{UNHURRIED}'; {NO_TIME_LIMITS}");
    server.ask(transaction.client().batch_execute(&unhurried)).await?;
    transaction.commit_time = COMMIT_TIME;
    Ok(transaction)
}

/// The new versions make every instance forget the rows that it has in memory.
async fn commit(transaction: Transaction) -> anyhow::Result<()> {
    let versions: Vec<_> = Shard::all().map(|shard| (shard, rand::random())).collect();
    Ok(transaction.commit(&versions, Vec::new()).await?)
}

/// The rows of one key prefix, inside a transaction.
struct Tables<'a> {
    server: &'a Server,
    client: &'a Client,
    prefix: &'a str,
}

impl Tables<'_> {
    async fn copy_to(&self, sink: &mut impl Sink) -> anyhow::Result<Summary> {
        let version = entry::version_to_back_up(self.formats().await?)?;
        self.for_each_entry(|entry| sink.write(entry)).await?;
        sink.finish(version, 0)
    }

    async fn for_each_entry(
        &self,
        mut visit: impl FnMut(&Entry) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let explain = |error| self.server.explain(&error);
        for shard in Shard::all() {
            let (start, end) = entry::key_range(self.prefix, shard);
            let range = [(&start, Type::BYTEA), (&end, Type::BYTEA)];
            let mut rows =
                pin!(self.client.query_typed_raw(ENTRIES, range).await.map_err(explain)?);
            while let Some(row) = rows.try_next().await.map_err(explain)? {
                let key = row.get::<_, Bytes>(0).split_off(start.len());
                let value = match row.get(1) {
                    "string" => Value::String { value: row.get(3), expires_ms: row.get(5) },
                    "hash" => Value::Field(row.get(3)),
                    _ => Value::Score(row.get(4)),
                };
                if entry::is_data(&key) {
                    visit(&Entry { node: 0, shard, key, member: row.get(2), value })?;
                }
            }
        }
        Ok(())
    }

    fn format_keys(&self) -> Vec<Bytes> {
        let key = |shard| [&entry::key_range(self.prefix, shard).0[..], b"format"].concat();
        Shard::all().map(key).collect()
    }

    async fn formats(&self) -> anyhow::Result<Vec<Option<Format>>> {
        let sql = "SELECT encode(value, 'escape') FROM lockstock_entries WHERE key = ANY($1)";
        let keys = self.format_keys();
        let rows =
            self.server.ask(self.client.query_typed(sql, &[(&keys, Type::BYTEA_ARRAY)])).await?;
        Ok(rows.iter().map(|row| Some(Format::parse(row.get(0)))).collect())
    }

    async fn write_format(&self, format: &Format) -> anyhow::Result<()> {
        let content = Value::String { value: format.to_string().into(), expires_ms: None };
        let row = |key| ((key, Bytes::new()), content.clone());
        self.write(&self.format_keys().into_iter().map(row).collect()).await
    }

    async fn write(&self, batch: &Batch) -> anyhow::Result<()> {
        let writes = batch.iter().map(|((key, member), it)| (&key[..], Write::Set(member, it)));
        for statement in rows::store(writes) {
            let written = self.client.execute_typed(statement.sql, &statement.borrowed()).await;
            written.map_err(|error| self.server.explain(&error))?;
        }
        Ok(())
    }
}
