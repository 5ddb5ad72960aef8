//! The shards that share one format key: all of them on one primary, and each by itself in a Cluster.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, FromRedisValue, Pipeline};
use tokio::time::Instant;

use crate::store::backup::is_data;
use crate::store::format::Format;
use crate::store::redis::context::Context;
use crate::store::redis::failure::Failure;
use crate::store::redis::node::Node;
use crate::store::redis::routes::Routes;
use crate::store::redis::{checks, connection, replicas};
use crate::store::{Engine, Shard, Stores, script};

/// How long to wait until Sentinel or the Cluster names a primary.
const ROUTE_TIME: Duration = Duration::from_secs(5);
/// Each try waits a second, and replicas lag after a large restore.
const REPLICA_TRIES: usize = 10;
/// Keys that one `SCAN` looks at.
const SCAN_COUNT: usize = 2000;

pub struct Partition {
    /// 0 for the main store. RedLock nodes count from 1.
    pub index: usize,
    /// `None` for all shards.
    shard: Option<Shard>,
    pub context: Arc<Context>,
    node: Arc<Node>,
    connection: MultiplexedConnection,
}

impl Partition {
    /// Fails unless every node answers. With RedLock, a majority of the nodes would not do: a hold
    /// may be on only one node of that majority.
    pub async fn all(stores: &Stores) -> anyhow::Result<Vec<Arc<Self>>> {
        let mut partitions = Vec::new();
        for (index, store) in stores.all().enumerate() {
            let Engine::Redis(redis) = &store.engine else { unreachable!("the flags chose Redis") };
            let shards = match redis.routes.context.is_cluster {
                true => Shard::all().map(Some).collect(),
                false => vec![None],
            };
            for shard in shards {
                partitions.push(Arc::new(Self::open(index, shard, &redis.routes).await?));
            }
        }
        Ok(partitions)
    }

    async fn open(index: usize, shard: Option<Shard>, routes: &Routes) -> anyhow::Result<Self> {
        let deadline = Instant::now() + ROUTE_TIME;
        let node = loop {
            match routes.node(shard.unwrap_or(Shard::GLOBAL)) {
                Ok(node) => break node,
                Err(Failure::Final(error)) => return Err(error.into()),
                Err(_) => ensure!(Instant::now() < deadline, "the store has no primary at present"),
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        };
        let mut connection = connection::open(&node.endpoint, &Default::default()).await?;
        checks::check_new(&mut connection, &node.endpoint, &routes.context).await?;
        Ok(Self { index, shard, context: routes.context.clone(), node, connection })
    }

    pub fn has(&self, shard: Shard) -> bool {
        self.shard.is_none_or(|own| own == shard)
    }

    /// The start of a call of a script under `lua/`, with this partition's keys.
    pub fn script(&self, name: &str) -> Cmd {
        let (mut command, keys) = (redis::cmd("EVAL"), self.context.declared_keys(self.shard));
        command.arg(script::file(name)).arg(keys.len()).arg(keys);
        command
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> anyhow::Result<T> {
        self.checked(command.query_async(&mut self.connection.clone()).await)
    }

    pub async fn query_all<T: FromRedisValue>(
        &self,
        commands: &Pipeline,
    ) -> anyhow::Result<Vec<T>> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        self.checked(commands.query_async(&mut self.connection.clone()).await)
    }

    /// A primary that Sentinel has replaced still answers, but what it holds no longer counts.
    fn checked<T>(&self, reply: redis::RedisResult<T>) -> anyhow::Result<T> {
        let endpoint = &self.node.endpoint;
        ensure!(!self.node.replaced.is_cancelled(), "Redis at {endpoint} is no longer the primary");
        reply.with_context(|| format!("Redis at {endpoint} failed"))
    }

    pub async fn format(&self) -> anyhow::Result<Option<Format>> {
        let key = self.context.identity.format_key(self.shard);
        let text: Option<String> = self.query(redis::cmd("GET").arg(key)).await?;
        Ok(text.as_deref().map(Format::parse))
    }

    /// Calls `visit` with pages of the data keys of `shard`, or else of the whole partition.
    /// A key may come twice.
    pub async fn scan(
        &self,
        shard: Option<Shard>,
        mut visit: impl AsyncFnMut(Vec<Vec<u8>>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let prefix = &self.context.identity.key_prefix;
        let escaped: String = prefix.chars().flat_map(|it| ['\\', it]).collect();
        let pattern = format!("{escaped}:{{{}}}:*", shard.or(self.shard).map_or("*", Shard::tag));
        let mut cursor = 0;
        loop {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(&pattern).arg("COUNT").arg(SCAN_COUNT);
            let (next, mut keys): (u64, Vec<Vec<u8>>) = self.query(&scan).await?;
            keys.retain(|key| is_data(name_of(key)));
            if !keys.is_empty() {
                visit(keys).await?;
            }
            if next == 0 {
                return Ok(());
            }
            cursor = next;
        }
    }

    /// Waits until the replicas have all that was written. Without `--min-replicas`, those that do
    /// not confirm it are left out, as they are by the service.
    pub async fn replicate(&self) -> anyhow::Result<()> {
        let min_replicas = self.context.settings.min_replicas;
        let online =
            replicas::count_online(&self.query(redis::cmd("INFO").arg("replication")).await?);
        let wanted = min_replicas.unwrap_or(online);
        if wanted == 0 {
            return Ok(());
        }
        let key = self.context.identity.key(self.shard.unwrap_or(Shard::GLOBAL), "probe");
        let mut connection = self.connection.clone();
        for _ in 0..REPLICA_TRIES {
            let copies =
                replicas::count_copies(&mut connection, &key, wanted, replicas::WAIT_MS).await;
            if min_replicas.is_none() || self.checked(copies)? >= wanted {
                return Ok(());
            }
        }
        bail!("fewer than {wanted} replicas of Redis at {} confirm writes", self.node.endpoint)
    }
}

/// A key without its key prefix and its shard's tag. A key prefix has no braces.
pub fn name_of(key: &[u8]) -> &[u8] {
    key.windows(2).position(|pair| pair == b"}:").map_or(key, |at| &key[at + 2..])
}
