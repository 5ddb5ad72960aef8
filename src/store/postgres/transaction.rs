//! One transaction over some shards: locking them, reading the clock, and a commit that is confirmed.
//!
//! It uses no session settings and no named statements, so it works through PgBouncer.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::Object;
use futures_util::future::{join, join_all};
use tokio::time::{Instant, timeout};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, SimpleQueryMessage};

use super::server::{ANSWER_TIME, Server};
use crate::store::{SHARDS, Shard, StoreError};

/// The version of the tables. What the scripts keep in them has its own version, as on Redis.
const LAYOUT: i64 = 1;

/// These overrule the settings of the role and the database.
pub const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL synchronous_commit = on;
    -- A wait for a standby that is cancelled shows only as a warning.
    SET LOCAL client_min_messages = warning;
    -- A frozen instance loses its locks just before those who wait for them give up.
    SET LOCAL idle_in_transaction_session_timeout = 1500;
    SET LOCAL statement_timeout = 1750;
    SET LOCAL lock_timeout = 0;
    -- Every row is found by its index, however stale the statistics of a busy table are.
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off;
    SET LOCAL jit = off;";

const STAMP: &str = "
    INSERT INTO lockstock_shards
    SELECT $1, shard, $2, version, $3 FROM unnest($4, $5) AS changed (shard, version)
    ON CONFLICT (store, shard) DO UPDATE SET version = excluded.version, clock_us = excluded.clock_us";

pub struct Statement<'a> {
    pub sql: &'static str,
    pub parameters: Vec<(Box<dyn ToSql + Sync + Send + 'a>, Type)>,
}

impl<'a> Statement<'a> {
    pub fn new(sql: &'static str) -> Self {
        Self { sql, parameters: Vec::new() }
    }

    pub fn with(mut self, value: impl ToSql + Sync + Send + 'a, kind: Type) -> Self {
        self.parameters.push((Box::new(value), kind));
        self
    }

    pub fn borrowed(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        self.parameters.iter().map(|(value, kind)| (&**value as _, kind.clone())).collect()
    }
}

/// Dropping it closes its connection, which rolls it back.
pub struct Transaction {
    pub server: Arc<Server>,
    /// None once the transaction has ended.
    connection: Option<Object>,
    /// No later than the reading of the clock.
    pub began: Instant,
    /// The version of each shard, by its index.
    pub versions: [i64; SHARDS + 1],
    /// The server's clock, in Unix microseconds.
    pub server_us: i64,
    /// The same, but later than every commit so far, even if the server's clock has gone back.
    pub now_us: i64,
    /// When the server process started. A restart changes it, and so does a failover.
    pub started_us: i64,
    /// How long a commit may take to be confirmed.
    pub commit_time: Duration,
}

impl Transaction {
    /// Waits for the locks of `shards`. They are advisory locks, since locking a row is a write.
    pub async fn begin(
        server: &Arc<Server>,
        connection: Object,
        shards: &[Shard],
    ) -> Result<Self, StoreError> {
        let mut transaction = Self {
            server: server.clone(),
            connection: Some(connection),
            began: Instant::now(),
            versions: [0; SHARDS + 1],
            server_us: 0,
            now_us: 0,
            started_us: 0,
            commit_time: ANSWER_TIME,
        };
        // Everybody locks in the same order, so nobody deadlocks.
        let mut order: Vec<_> = shards.iter().map(|shard| shard.index()).collect();
        order.sort_unstable();
        let store = server.store_id;
        // The last statement takes its snapshot only once the locks are held.
        let sql = format!(
            "{BEGIN}
            SELECT count(pg_advisory_xact_lock({store}, shard)) FROM unnest(ARRAY{order:?}) AS shard;
            SELECT shard, layout, version, clock_us FROM lockstock_shards WHERE store = {store};
            SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
                (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint,
                current_setting('transaction_read_only')::boolean::integer"
        );
        for message in server.ask(transaction.client().simple_query(&sql)).await? {
            if let SimpleQueryMessage::Row(row) = message {
                let numbers = (0..row.len()).filter_map(|column| row.get(column)?.parse().ok());
                transaction.note(&numbers.collect::<Vec<_>>())?;
            }
        }
        Ok(transaction)
    }

    fn note(&mut self, row: &[i64]) -> Result<(), StoreError> {
        match *row {
            [shard, ..=LAYOUT, version, clock_us] => {
                self.versions[shard as usize] = version;
                self.now_us = self.now_us.max(clock_us + 1);
            }
            [_, layout, _, _] => {
                return Err(StoreError::Refused(self.server.say(&format!(
                    "has tables of version {layout}, which is newer than this release reads: \
                     upgrade Lockstock"
                ))));
            }
            [server_us, started_us, 0] => {
                (self.server_us, self.started_us) = (server_us, started_us);
                self.now_us = self.now_us.max(server_us);
            }
            [_, _, _] => return Err(self.server.unavailable("takes no writes")),
            _ => {}
        }
        Ok(())
    }

    pub fn client(&self) -> &Client {
        self.connection.as_ref().expect("the transaction is open")
    }

    /// Ends a transaction that wrote nothing. Its success shows that the locks were held throughout.
    pub async fn end(mut self) -> Result<(), StoreError> {
        self.server.ask(self.client().batch_execute("COMMIT")).await?;
        self.connection = None;
        Ok(())
    }

    /// Sends `writes`, these shards' versions and the commit in one round trip.
    ///
    /// A success means that the synchronous standbys have this commit, and so all before it. That
    /// needs a write, so `versions` must not be empty. Any error but `Unknown` means a rollback.
    pub async fn commit(
        mut self,
        versions: &[(Shard, i64)],
        mut writes: Vec<Statement<'_>>,
    ) -> Result<(), StoreError> {
        let (server, client) = (&self.server, self.client());
        if client.is_closed() {
            return Err(server.unavailable("closed the connection"));
        }
        let (shards, versions): (Vec<_>, Vec<_>) =
            versions.iter().map(|(shard, version)| (shard.index() as i32, *version)).unzip();
        let stamp = Statement::new(STAMP)
            .with(server.store_id, Type::INT4)
            .with(LAYOUT, Type::INT8)
            .with(self.now_us, Type::INT8)
            .with(shards, Type::INT4_ARRAY)
            .with(versions, Type::INT8_ARRAY);
        writes.insert(0, stamp);

        let warnings = server.warnings();
        // Each request is sent when it is first polled, which is in this order.
        let written = join_all(
            writes
                .iter()
                .map(async |write| client.execute_typed(write.sql, &write.borrowed()).await),
        );
        let unknown = |what: &str| Err(StoreError::Unknown(server.say(what)));
        let Ok((written, committed)) =
            timeout(self.commit_time, join(written, client.batch_execute("COMMIT"))).await
        else {
            return unknown("did not confirm a commit in time: it may have no synchronous standby");
        };
        match (written.into_iter().find_map(Result::err), committed) {
            // After a failed statement, COMMIT rolls back.
            (Some(error), _) if error.as_db_error().is_some() => return Err(server.explain(&error)),
            (Some(error), _) | (None, Err(error)) => {
                return Err(StoreError::Unknown(server.explain(&error).to_string()));
            }
            _ if server.warnings() != warnings => {
                return unknown("committed with a warning, so its standbys may lack the commit");
            }
            (None, Ok(())) => {}
        }
        *server.confirmed_at.lock() = self.began;
        self.connection = None;
        Ok(())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        drop(self.connection.take().map(Object::take));
    }
}
