//! One server of a topology. Tests always reach it in plain text; others may have to use TLS.

use std::ops::{Deref, DerefMut};

use redis::FromRedisValue;

use super::Authority;
use crate::support::*;

pub struct Node {
    redis: Redis,
    tls_port: Option<Port>,
}

impl Node {
    pub async fn start(config: &str, args: &[&str], tls: Option<&Authority>) -> Self {
        let tls_port = tls.map(|_| Port::claim());
        let tls_config = tls.zip(tls_port.as_ref()).map(|(tls, port)| tls.redis_config(port));
        let config = format!("{}\n{config}", tls_config.unwrap_or_default());
        Self { redis: Redis::with_config(&config, args).await, tls_port }
    }

    /// The port for the service and for other nodes.
    pub fn public_port(&self) -> u16 {
        self.tls_port.as_ref().map_or(self.redis.port(), Port::number)
    }

    pub fn public_url(&self) -> String {
        let scheme = if self.tls_port.is_some() { "rediss" } else { "redis" };
        format!("{scheme}://127.0.0.1:{}", self.public_port())
    }

    /// One command, which must be safe to repeat: Sentinel drops every client of a node whose role it changes, and
    /// a replica answers little while it loads.
    pub async fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let client = redis::Client::open(self.url()).unwrap();
        let ask = async || {
            let mut connection = client.get_multiplexed_async_connection().await?;
            connection.set_response_timeout(PATIENCE);
            redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await
        };
        eventually_some(&format!("a node answers {words:?}"), async || match ask().await {
            Err(error) if error.is_io_error() || error.code() == Some("LOADING") => None,
            reply => Some(reply.unwrap_or_else(|error| panic!("{words:?}: {error}"))),
        })
        .await
    }

    pub async fn run(&self, words: &[&str]) {
        self.query::<()>(words).await;
    }

    /// One field of `INFO`; empty if there is none.
    pub async fn info(&self, field: &str) -> String {
        let info = self.query::<redis::InfoDict>(&["INFO"]).await;
        info.get(field).unwrap_or_default()
    }

    pub async fn offset(&self) -> u64 {
        self.info("master_repl_offset").await.parse().unwrap()
    }

    /// The keys of the locks that this node holds.
    pub async fn lock_keys(&self, name_pattern: &str) -> Vec<String> {
        self.query(&["KEYS", &format!("lockstock:*:lock:{name_pattern}")]).await
    }

    /// Cuts this replica off from its primary and from nothing else: its password is wrong from now on.
    pub async fn cut_replication(&self) {
        self.run(&["CONFIG", "SET", "masterauth", "wrong"]).await;
        self.run(&["CLIENT", "KILL", "TYPE", "master"]).await;
    }

    pub async fn heal_replication(&self) {
        self.run(&["CONFIG", "SET", "masterauth", ""]).await;
        // A promotion may have written the wrong password to the file.
        self.run(&["CONFIG", "REWRITE"]).await;
    }
}

impl Deref for Node {
    type Target = Redis;

    fn deref(&self) -> &Redis {
        &self.redis
    }
}

impl DerefMut for Node {
    fn deref_mut(&mut self) -> &mut Redis {
        &mut self.redis
    }
}
