//! A connection to the primary for backup and restore, which work on the tables directly.

use std::sync::Arc;

use deadpool_postgres::Object;
use tokio::sync::watch;
use tokio_postgres::Client;

use super::primary::{self, Primary, UNHURRIED};
use super::server::Server;
use super::transaction::Transaction;
use super::url;
use crate::store::Shard;

pub struct Session {
    server: Arc<Server>,
    connection: Object,
    exclusive: Option<Transaction>,
}

impl Session {
    /// Finds the primary, and makes the tables if they are missing.
    pub async fn open(url: &str, key_prefix: &str) -> anyhow::Result<Self> {
        let (endpoints, primary) = (url::parse(url)?, watch::Sender::new(Primary::Sought));
        let server = tokio::select! {
            server = primary::search(&endpoints, key_prefix, &primary) => server,
            missing = primary::current(&primary) => missing?,
        };
        Ok(Self { connection: server.connection().await?, server, exclusive: None })
    }

    pub fn client(&self) -> &Client {
        self.exclusive.as_ref().map_or(&self.connection, Transaction::client)
    }

    /// Begins a transaction without time limits, which keeps every instance out of every shard.
    pub async fn begin_exclusive(&mut self) -> anyhow::Result<()> {
        let shards: Vec<_> = Shard::all().collect();
        let transaction = Transaction::begin(&self.server, &shards).await?;
        let unhurried = format!(
            "SET LOCAL application_name = '{UNHURRIED}'; SET LOCAL statement_timeout = 0;
             SET LOCAL idle_in_transaction_session_timeout = 0"
        );
        self.server.ask(transaction.client().batch_execute(&unhurried)).await?;
        self.exclusive = Some(transaction);
        Ok(())
    }

    /// Commits it, and makes every instance forget the rows that it has in memory.
    pub async fn commit_exclusive(&mut self) -> anyhow::Result<()> {
        let transaction = self.exclusive.take().expect("begin_exclusive comes first");
        let versions: Vec<_> = Shard::all().map(|shard| (shard, rand::random())).collect();
        Ok(transaction.commit(&versions, Vec::new()).await?)
    }
}
