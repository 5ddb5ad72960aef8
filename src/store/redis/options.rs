//! The flags that choose a Redis, and opening what they name.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};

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
    /// A write succeeds only once this many replicas have it [default: every replica that keeps up]
    #[arg(long, env = "LOCKSTOCK_MIN_REPLICAS", value_name = "N")]
    min_replicas: Option<u16>,
    /// Keep locks on a majority of these three or more independent nodes
    #[arg(long, env = "LOCKSTOCK_REDLOCK_URL", value_name = "URL", hide_env_values = true)]
    #[arg(value_delimiter = ',')]
    redlock_url: Vec<String>,
    /// ACL user for data nodes whose URL names none
    #[arg(long, env = "LOCKSTOCK_REDIS_USERNAME", value_name = "USER")]
    redis_username: Option<String>,
    /// Password for data nodes whose URL has none
    #[arg(long, env = "LOCKSTOCK_REDIS_PASSWORD", value_name = "PASSWORD", hide_env_values = true)]
    redis_password: Option<String>,
    /// PEM file of the certificate authority to trust for rediss://
    #[arg(long, env = "LOCKSTOCK_REDIS_CA", value_name = "FILE")]
    redis_ca: Option<PathBuf>,
    /// PEM file of the client certificate, for a Redis that asks for one
    #[arg(long, env = "LOCKSTOCK_REDIS_CERT", value_name = "FILE", requires = "redis_key")]
    redis_cert: Option<PathBuf>,
    /// PEM file of that certificate's private key
    #[arg(long, env = "LOCKSTOCK_REDIS_KEY", value_name = "FILE", requires = "redis_cert")]
    redis_key: Option<PathBuf>,
    /// Encrypt rediss://, but accept any certificate, and so any impostor
    #[arg(long, env = "LOCKSTOCK_REDIS_SKIP_VERIFY")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    redis_skip_verify: bool,
    /// Accept a Redis that may evict keys, and so forget locks and stock
    #[arg(long, env = "LOCKSTOCK_ALLOW_EVICTION")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    allow_eviction: bool,
}

impl Options {
    fn settings(&self, allow_volatile: bool) -> anyhow::Result<Settings> {
        let read = |flag: &str, path: &Option<PathBuf>| {
            let read = |path: &PathBuf| {
                std::fs::read(path)
                    .with_context(|| format!("cannot read {flag} {}", path.display()))
            };
            path.as_ref().map(read).transpose()
        };
        let client_certificate = read("--redis-cert", &self.redis_cert)?
            .zip(read("--redis-key", &self.redis_key)?)
            .map(|(client_cert, client_key)| redis::ClientTlsConfig { client_cert, client_key });
        Ok(Settings {
            username: self.redis_username.clone(),
            password: self.redis_password.clone(),
            authority: read("--redis-ca", &self.redis_ca)?,
            client_certificate,
            skip_verification: self.redis_skip_verify,
            allow_eviction: self.allow_eviction,
            allow_volatile,
            min_replicas: self.min_replicas,
        })
    }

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
                || (self.min_replicas.unwrap_or(0) == 0 && self.redlock_url.is_empty()),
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
        let (main, mut description) = open(topology, self.settings(allow_volatile)?, policy)?;
        let node = |url: &String| {
            let settings = Settings { min_replicas: Some(0), ..self.settings(allow_volatile)? };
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
        Ok(Stores { main, redlock, description })
    }
}
