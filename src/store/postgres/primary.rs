//! Finds the host that takes writes, and looks again after any failure.
//!
//! A deposed primary still calls itself one. So every host is asked to commit a write, all at once,
//! and the first whose commit is confirmed is the primary.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::sleep;

use super::durability::{self, Policy};
use super::endpoint::Endpoint;
use super::server::Server;
use super::transaction::Transaction;
use super::{Postgres, tables};
use crate::store::{Shard, StoreError};

const RETRY_PAUSE: Duration = Duration::from_millis(200);
const OLDEST_VERSION: i32 = 14;

/// The name under which a transaction may hold the shards for as long as it likes.
pub const UNHURRIED: &str = "lockstock backup";

#[derive(Clone)]
pub enum Primary {
    /// Calls wait until every host has been tried once.
    Sought,
    Found(Arc<Server>),
    /// Calls fail at once, while the search goes on.
    Missing(StoreError),
}

pub async fn follow(postgres: Arc<Postgres>) {
    loop {
        let (endpoints, key_prefix) = (&postgres.endpoints, &postgres.identity.key_prefix);
        let server = search(endpoints, key_prefix, postgres.policy, &postgres.primary).await;
        tracing::info!(address = server.endpoint.address, "found the PostgreSQL primary");
        postgres.primary.send_replace(Primary::Found(server.clone()));
        postgres.identity.listeners.reconnected();
        let upkeep = async {
            tokio::join!(
                postgres.relay.run(&server),
                postgres.policy.enforce(&server),
                durability::keep_warning(&server),
                tables::secure(&server),
            );
        };
        server.lost.run_until_cancelled(upkeep).await;
        postgres.primary.send_replace(Primary::Sought);
    }
}

/// Waits for the outcome of a search that is under way.
pub async fn current(primary: &watch::Sender<Primary>) -> Result<Arc<Server>, StoreError> {
    let mut changes = primary.subscribe();
    loop {
        match &*changes.borrow_and_update() {
            Primary::Found(server) if !server.lost.is_cancelled() => return Ok(server.clone()),
            Primary::Missing(error) => return Err(error.clone()),
            Primary::Found(_) | Primary::Sought => {}
        }
        changes.changed().await.expect("the sender is borrowed");
    }
}

/// Tries each host again and again, so that a silent one delays no other.
pub async fn search(
    endpoints: &[Endpoint],
    key_prefix: &str,
    policy: Policy,
    primary: &watch::Sender<Primary>,
) -> Arc<Server> {
    let failures = Mutex::new(vec![None; endpoints.len()]);
    let attempts = endpoints.iter().enumerate().map(|(index, endpoint)| {
        let (server, failures) = (Server::new(endpoint.clone(), key_prefix), &failures);
        Box::pin(async move {
            while let Err(failure) = probe(&server, policy).await {
                failures.lock()[index] = Some(failure);
                if let Some(all) = failures.lock().iter().cloned().collect::<Option<Vec<_>>>() {
                    primary.send_replace(Primary::Missing(summary(&all)));
                }
                sleep(RETRY_PAUSE).await;
            }
            server
        })
    });
    select_all(attempts).await.0
}

fn summary(failures: &[StoreError]) -> StoreError {
    let why = failures.iter().map(StoreError::to_string).collect::<Vec<_>>().join("; ");
    let is_refused = failures.iter().any(|failure| matches!(failure, StoreError::Refused(_)));
    if is_refused { StoreError::Refused(why) } else { StoreError::Unavailable(why) }
}

/// It takes a shard's lock, so while commits hang only one probe is left waiting in the server.
async fn probe(server: &Arc<Server>, policy: Policy) -> Result<(), StoreError> {
    let connection = server.connection().await?;
    if let Err(error) = prepare(server, &connection, policy).await {
        // It may be inside a transaction.
        drop(deadpool_postgres::Object::take(connection));
        return Err(error);
    }
    let transaction = Transaction::begin(server, connection, &[Shard::GLOBAL]).await?;
    let unchanged = (Shard::GLOBAL, transaction.versions[Shard::GLOBAL.index()]);
    transaction.commit(&[unchanged], Vec::new()).await
}

/// Checks the server, makes the tables if they are missing, and frees shards that are stuck.
async fn prepare(
    server: &Server,
    client: &tokio_postgres::Client,
    policy: Policy,
) -> Result<(), StoreError> {
    let facts =
        "SELECT current_setting('server_version_num')::integer / 10000, pg_is_in_recovery(),
        to_regclass('lockstock_entries') IS NOT NULL";
    let facts = server.ask(client.query_typed_one(facts, &[])).await?;
    let (version, is_standby, has_tables): (i32, bool, bool) =
        (facts.get(0), facts.get(1), facts.get(2));
    if version < OLDEST_VERSION {
        let what = format!("is version {version}: upgrade to {OLDEST_VERSION} or later");
        return Err(StoreError::Refused(server.say(&what)));
    }
    if is_standby {
        return Err(server.unavailable("is a standby"));
    }
    policy.check(server).await?;
    if !has_tables {
        return tables::create(server, client).await;
    }
    tables::check_role(server, client).await?;
    // No time limit of the server ends the transaction of an instance that froze halfway through
    // sending a request or reading an answer. A role may end its own sessions.
    let free_shards = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE usename = current_user AND datname = current_database()
             AND application_name <> '{UNHURRIED}' AND wait_event_type = 'Client'
             AND state_change < clock_timestamp() - interval '1.5 seconds'
             AND pid IN (SELECT pid FROM pg_locks
                         WHERE locktype = 'advisory' AND classid = {} AND objsubid = 2 AND granted)",
        server.store_id
    );
    // Some hosted servers forbid this, and are of use all the same.
    server.in_time(client.batch_execute(&free_shards)).await.map(drop)
}
