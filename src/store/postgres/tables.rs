//! Makes the tables, and keeps other roles out of them.
//!
//! Some hosts grant every new table to a public role. Row security with no policy hides all rows
//! from everybody but the owner.

use std::time::Duration;

use tokio_postgres::Client;

use super::FIRST_STORE_ID;
use super::server::Server;
use super::transaction::BEGIN;
use crate::store::StoreError;

const RETRY_PAUSE: Duration = Duration::from_secs(5);

const OUR_TABLES: &str =
    "pg_class WHERE oid IN (to_regclass('lockstock_shards'), to_regclass('lockstock_entries'))";

/// Every transaction takes the tables in this order, so none deadlocks with this one.
const SECURE: &str = "ALTER TABLE lockstock_shards ENABLE ROW LEVEL SECURITY;
    ALTER TABLE lockstock_entries ENABLE ROW LEVEL SECURITY;";

pub async fn create(server: &Server, client: &Client) -> Result<(), StoreError> {
    // Without the lock, two instances that start together would collide.
    let (lock, schema) = (FIRST_STORE_ID - 1, include_str!("schema.sql"));
    // The tables' locks would deadlock with an instance that has made them and is already at work.
    let sql = format!(
        "{BEGIN} SELECT pg_advisory_xact_lock({lock}, 0);
         DO $$ BEGIN IF to_regclass('lockstock_entries') IS NULL THEN {schema} {SECURE} END IF; END $$;
         COMMIT"
    );
    server.ask(client.batch_execute(&sql)).await
}

/// Refuses a role that row security would show an empty store, or that cannot turn it on.
pub async fn check_role(server: &Server, client: &Client) -> Result<(), StoreError> {
    let sql = format!(
        "SELECT count(*) > 0 FROM {OUR_TABLES}
         AND (row_security_active(oid) OR NOT (relrowsecurity OR pg_has_role(relowner, 'USAGE')))"
    );
    if server.ask(client.query_typed_one(&sql, &[])).await?.get(0) {
        return Err(StoreError::Refused(server.say(
            "has the tables lockstock_shards and lockstock_entries, whose row security admits only \
             their owner: connect as that role, or change it with ALTER TABLE … OWNER TO",
        )));
    }
    Ok(())
}

/// Turns row security on where it is off. A long reader such as a backup delays that, but no request.
pub async fn secure(server: &Server) {
    while let Err(error) = try_to_secure(server).await {
        tracing::warn!(%error, "cannot turn on row security yet");
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

async fn try_to_secure(server: &Server) -> Result<(), StoreError> {
    let is_open = format!("SELECT count(*) > 0 FROM {OUR_TABLES} AND NOT relrowsecurity");
    if server.query_one(&is_open, &[]).await?.get(0) {
        // Every request queues behind this while it waits for the tables, so it waits only briefly.
        let (sql, pool) =
            (format!("SET LOCAL lock_timeout = 200; {SECURE}"), server.private_pool());
        server.ask(server.connection_from(&pool).await?.batch_execute(&sql)).await?;
    }
    Ok(())
}
