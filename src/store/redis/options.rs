//! The flags that choose a Redis, and opening what they name.

use anyhow::{bail, ensure};

use super::settings::Settings;
use super::store::{Redis, Topology};
use crate::store::losses::Policy;
use crate::store::options::CHOOSE_ONE;
use crate::store::{Engine, Identity, Store, Stores};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Use Redis 7.0+ or Valkey: redis://, rediss:// or unix://
    #[arg(long, env = "LOCKSTOCK_REDIS_URL", value_name = "URL", hide_env_values = true)]
    redis_url: Option<String>,
    /// Use the primary that these Sentinels name (repeat, or separate with commas); /N chooses its database
    #[arg(long, env = "LOCKSTOCK_SENTINEL_URL", value_name = "URL", hide_env_values = true)]
    #[arg(value_delimiter = ',')]
    sentinel_url: Vec<String>,
    /// The name under which the Sentinels watch that primary
    #[arg(long, env = "LOCKSTOCK_SENTINEL_MASTER", value_name = "NAME")]
    sentinel_master: Option<String>,
    /// Use the Cluster that these nodes belong to (repeat, or separate with commas)
    #[arg(long, env = "LOCKSTOCK_CLUSTER_URL", value_name = "URL", hide_env_values = true)]
    #[arg(value_delimiter = ',')]
    cluster_url: Vec<String>,
    /// Keep locks on a majority of these three or more independent nodes
    #[arg(long, env = "LOCKSTOCK_REDLOCK_URL", value_name = "URL", hide_env_values = true)]
    #[arg(value_delimiter = ',')]
    redlock_url: Vec<String>,
    #[command(flatten)]
    settings: Settings,
}

impl Options {
    pub fn redlock_nodes(&self) -> usize {
        self.redlock_url.len()
    }

    /// The main store that the flags name, if they name one.
    pub fn topology(&self) -> anyhow::Result<Option<Topology<'_>>> {
        let sentinel = match (&self.sentinel_url[..], &self.sentinel_master) {
            ([], None) => None,
            (urls @ [_, ..], Some(master)) => Some(Topology::Sentinel(urls, master)),
            _ => bail!("--sentinel-url and --sentinel-master go together: give both"),
        };
        let single = self.redis_url.as_deref().map(|url| Topology::Single("--redis-url", url));
        let cluster = (!self.cluster_url.is_empty()).then(|| Topology::Cluster(&self.cluster_url));
        let mut chosen: Vec<_> = [single, sentinel, cluster].into_iter().flatten().collect();
        ensure!(chosen.len() <= 1, CHOOSE_ONE);
        ensure!(
            !chosen.is_empty()
                || (self.settings.min_replicas.unwrap_or(0) == 0 && self.redlock_url.is_empty()),
            "--min-replicas and --redlock-url need --redis-url, --sentinel-url or --cluster-url"
        );
        Ok(chosen.pop())
    }

    pub fn open(
        &self,
        topology: Topology,
        key_prefix: &str,
        policy: Policy,
        allow_volatile: bool,
    ) -> anyhow::Result<Stores> {
        let open = |topology: Topology, settings, policy| -> anyhow::Result<_> {
            let identity = Identity::with_policy(key_prefix, policy);
            let redis = Redis::open(topology, settings, identity.clone())?;
            let description = redis.description.clone();
            Ok((Store { identity, engine: Engine::Redis(redis) }, description))
        };
        let settings = Settings { allow_volatile, ..self.settings.clone() };
        let (main, mut description) = open(topology, settings.clone(), policy)?;
        let node = |url: &String| {
            let settings = Settings { min_replicas: Some(0), ..settings.clone() };
            // The other nodes outvote one that has lost writes.
            open(
                Topology::Single("--redlock-url", url),
                settings,
                Policy { may_halt: false, ..policy },
            )
        };
        let (redlock, mut nodes): (Vec<_>, Vec<_>) =
            self.redlock_url.iter().map(node).collect::<anyhow::Result<_>>()?;
        if !redlock.is_empty() {
            nodes.sort();
            nodes.dedup();
            ensure!(
                nodes.len() == redlock.len() && nodes.len() >= 3,
                "--redlock-url needs 3 or more independent nodes, each given once"
            );
            description += &format!(" with RedLock over {} nodes", nodes.len());
        }
        Ok(Stores::new(main, redlock, description))
    }
}
