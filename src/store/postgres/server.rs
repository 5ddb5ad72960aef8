//! One PostgreSQL server: its pool of connections, and what their errors mean.

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use deadpool_postgres::{Connect, Manager, ManagerConfig, Object, Pool, PoolError};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_postgres::error::{DbError, Severity, SqlState};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Error, Row};
use tokio_util::sync::CancellationToken;

use super::endpoint::Endpoint;
use super::tls;
use crate::store::StoreError;

/// A server that leaves one request unanswered for this long counts as lost.
pub const ANSWER_TIME: Duration = Duration::from_secs(2);
/// One to send notifications and one to check settings. Each worker has a connection of its own.
const POOL_SIZE: usize = 2;

pub struct Server {
    pub endpoint: Endpoint,
    /// Stands for the key prefix in advisory locks, in `lockstock_shards` and in the channel's name.
    pub store_id: i32,
    pool: Pool,
    warnings: Arc<AtomicU64>,
    /// When the latest transaction whose commit this server confirmed began.
    pub confirmed_at: Mutex<Instant>,
    /// Cancelled after any failure. The search for the primary then starts again.
    pub lost: CancellationToken,
}

impl Server {
    pub fn new(endpoint: Endpoint, key_prefix: &str) -> Arc<Self> {
        let warnings = Arc::new(AtomicU64::new(0));
        let pool = new_pool(&endpoint, &warnings, POOL_SIZE);
        // Two prefixes with one checksum share their locks, which costs speed but not safety.
        let checksum = crc16::State::<crc16::XMODEM>::calculate(key_prefix.as_bytes());
        Arc::new(Self {
            endpoint,
            store_id: super::FIRST_STORE_ID + i32::from(checksum),
            pool,
            warnings,
            confirmed_at: Mutex::new(Instant::now()),
            lost: CancellationToken::new(),
        })
    }

    /// A pool of one connection, which is driven by the runtime that first takes it.
    pub fn private_pool(&self) -> Pool {
        new_pool(&self.endpoint, &self.warnings, 1)
    }

    pub async fn connection(&self) -> Result<Object, StoreError> {
        self.connection_from(&self.pool).await
    }

    pub async fn connection_from(&self, pool: &Pool) -> Result<Object, StoreError> {
        self.in_time(pool.get()).await?.map_err(|error| match error {
            PoolError::Backend(error) => self.explain(&error),
            other => self.unavailable(&other.to_string()),
        })
    }

    /// One statement outside any transaction.
    pub async fn query_one(
        &self,
        sql: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Row, StoreError> {
        let connection = self.connection().await?;
        let row = self.ask(connection.query_typed_one(sql, parameters)).await;
        if row.is_err() {
            // The server may still be working on it, and would hold up the next user.
            drop(Object::take(connection));
        }
        row
    }

    /// Awaits a request that cannot have committed anything if it fails.
    pub async fn ask<T>(
        &self,
        request: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, StoreError> {
        self.in_time(request).await?.map_err(|error| self.explain(&error))
    }

    pub async fn in_time<T>(&self, request: impl Future<Output = T>) -> Result<T, StoreError> {
        let answer = tokio::time::timeout(ANSWER_TIME, request).await;
        answer.map_err(|_| self.unavailable("does not answer"))
    }

    /// How often the server has warned, on the pools' connections, that a commit did not wait for its standbys.
    pub fn warnings(&self) -> u64 {
        self.warnings.load(Ordering::SeqCst)
    }

    pub fn say(&self, what: &str) -> String {
        format!("PostgreSQL at {} {what}", self.endpoint.address)
    }

    pub fn unavailable(&self, what: &str) -> StoreError {
        StoreError::Unavailable(self.say(what))
    }

    pub fn explain(&self, error: &Error) -> StoreError {
        let refused = |what: String| StoreError::Refused(self.say(&what));
        let Some(said) = error.as_db_error() else {
            let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
            let what = format!("cannot be reached ({error}{cause})");
            return match advice(error) {
                Some(advice) => refused(format!("{what}: {advice}")),
                None => self.unavailable(&what),
            };
        };
        let what = format!("says {}", said.message());
        match *said.code() {
            SqlState::INSUFFICIENT_PRIVILEGE | SqlState::INVALID_SCHEMA_NAME => {
                refused(format!("{what}: the role needs a schema in which it may create tables"))
            }
            SqlState::INVALID_PASSWORD
            | SqlState::INVALID_AUTHORIZATION_SPECIFICATION
            | SqlState::INVALID_CATALOG_NAME => refused(what),
            SqlState::QUERY_CANCELED | SqlState::LOCK_NOT_AVAILABLE => self.unavailable(&format!(
                "{what}: a restore, or a commit that no standby confirms, may hold its shards"
            )),
            _ => self.unavailable(&what),
        }
    }
}

fn new_pool(endpoint: &Endpoint, warnings: &Arc<AtomicU64>, size: usize) -> Pool {
    let connector = Connector { endpoint: endpoint.clone(), warnings: warnings.clone() };
    let manager =
        Manager::from_connect(endpoint.config.clone(), connector, ManagerConfig::default());
    Pool::builder(manager).max_size(size).build().expect("it has no timeouts")
}

/// What to do about a failure to connect that will not pass by itself.
fn advice(error: &Error) -> Option<&'static str> {
    let cause = error.source()?;
    let inner = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    if let Some(refusal) = inner.and_then(|inner| inner.downcast_ref()) {
        return Some(tls::advice(refusal));
    }
    // The driver gives these two no type of their own.
    match &*cause.to_string() {
        "server does not support TLS" => Some("sslmode asks for it, so set ssl = on in the server"),
        "password missing" => Some("give it in the URL, in PGPASSWORD or in a password file"),
        _ => None,
    }
}

/// The warning of a cancelled wait for a standby has no code of its own, and its text is translated.
/// So it is known by the source file that sent it. A warning that names no file may be that one.
fn is_about_standbys(warning: &DbError) -> bool {
    warning.file().is_none_or(|file| file.contains("syncrep"))
}

/// Connects, and passes on what the server sends unasked. The task ends with the connection.
pub async fn connect(
    endpoint: &Endpoint,
    mut on_message: impl FnMut(AsyncMessage) + Send + 'static,
) -> Result<(Client, JoinHandle<()>), Error> {
    let (client, mut connection) = endpoint.config.connect(endpoint.tls.clone()).await?;
    let task = tokio::spawn(async move {
        while let Some(Ok(message)) = std::future::poll_fn(|cx| connection.poll_message(cx)).await {
            on_message(message);
        }
    });
    Ok((client, task))
}

/// The pool's own connector would hide warnings, and one of them means that a commit may be lost.
struct Connector {
    endpoint: Endpoint,
    warnings: Arc<AtomicU64>,
}

impl Connect for Connector {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), Error>> {
        let warnings = self.warnings.clone();
        Box::pin(connect(&self.endpoint, move |message| {
            if let AsyncMessage::Notice(notice) = message
                && notice.parsed_severity() == Some(Severity::Warning)
            {
                if is_about_standbys(&notice) {
                    warnings.fetch_add(1, Ordering::SeqCst);
                }
                tracing::warn!(warning = notice.message(), "PostgreSQL sent a warning");
            }
        }))
    }
}
