//! The flags that choose a store, and opening it.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use futures_util::future::{join, join_all};

use super::redis::{Access, Redis, Topology};
use super::{Engine, Identity, Store, StoreError, embedded};

#[derive(clap::Args)]
#[command(next_help_heading = "Store")]
#[group(skip)]
pub struct Options {
    /// Folder of the embedded store [default: the per-user data folder]
    #[arg(long, env = "LOCKSTOCK_DATA_DIR", value_name = "DIR", value_parser = folder)]
    data_dir: Option<PathBuf>,
    /// Use Redis 7.0+ or Valkey: redis://, rediss:// or unix://
    #[arg(long, env = "LOCKSTOCK_REDIS_URL", value_name = "URL", hide_env_values = true)]
    redis_url: Option<String>,
    /// Use the primary that these Sentinels name (repeat, or separate with commas)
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
    /// A write succeeds only once this many replicas have it
    #[arg(long, env = "LOCKSTOCK_MIN_REPLICAS", value_name = "N", default_value_t = 0)]
    min_replicas: u16,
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
    /// Start of every key, so that several deployments can share a store
    #[arg(long, env = "LOCKSTOCK_KEY_PREFIX", value_name = "TEXT", default_value = "lockstock")]
    #[arg(value_parser = key_prefix)]
    key_prefix: String,
    /// Accept a Redis that may evict keys, and so forget locks and stock
    #[arg(long, env = "LOCKSTOCK_ALLOW_EVICTION")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    allow_eviction: bool,
}

// Both are trimmed: the CR of an environment file from Windows would silently choose an empty store.
fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(text.trim()).filter(|it| !it.is_empty()).map(PathBuf::from).ok_or("name a folder")
}

fn key_prefix(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().to_owned())
}

#[derive(Clone)]
pub struct Stores {
    pub main: Store,
    /// The RedLock nodes, or none.
    pub redlock: Vec<Store>,
    description: String,
}

impl Stores {
    /// Free of credentials.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Whether the main store and a majority of any RedLock nodes answer.
    pub async fn check(&self) -> Result<(), StoreError> {
        use futures_util::stream::{FuturesUnordered, StreamExt};
        let majority = async {
            let mut checks: FuturesUnordered<_> = self.redlock.iter().map(Store::check).collect();
            let (mut answered, mut outcome) = (0, Ok(()));
            while let Some(check) = checks.next().await {
                match check {
                    Ok(()) if answered == self.redlock.len() / 2 => return Ok(()),
                    Ok(()) => answered += 1,
                    failure => outcome = failure,
                }
            }
            outcome
        };
        futures_util::try_join!(self.main.check(), majority).map(drop)
    }
}

/// Fails for a store that can never serve as it is set up, but not for one that is only down.
pub async fn open(options: &Options) -> anyhow::Result<Stores> {
    let topology = options.topology()?;
    let prefix = &options.key_prefix;
    ensure!(
        !prefix.is_empty() && !prefix.contains(['{', '}']),
        "--key-prefix must not be empty or hold braces, which would choose a Cluster slot"
    );
    let stores = match topology {
        Some(topology) => options.open_redis(topology)?,
        None => {
            let folder = match &options.data_dir {
                Some(folder) => folder.clone(),
                None => directories::ProjectDirs::from("", "", "lockstock")
                    .context("this user has no home folder: give --data-dir")?
                    .data_dir()
                    .to_owned(),
            };
            let main = embedded::open(&folder, prefix, embedded::Clock::System)?;
            let description = format!("embedded ({})", folder.display());
            Stores { main, redlock: Vec::new(), description }
        }
    };
    let nodes = join_all(stores.redlock.iter().map(Store::check));
    let (main, nodes) = join(stores.main.check(), nodes).await;
    for check in nodes.into_iter().chain([main]) {
        if let Err(StoreError::Refused(why)) = check {
            bail!("cannot use the store: {why}");
        }
    }
    for store in stores.redlock.iter().chain([&stores.main]) {
        tokio::spawn(store.clone().report_health());
    }
    Ok(stores)
}

impl Options {
    fn access(&self) -> anyhow::Result<Access> {
        let read = |path: &PathBuf| {
            std::fs::read(path)
                .with_context(|| format!("cannot read --redis-ca {}", path.display()))
        };
        Ok(Access {
            username: self.redis_username.clone(),
            password: self.redis_password.clone(),
            authority: self.redis_ca.as_ref().map(read).transpose()?,
            allow_eviction: self.allow_eviction,
            min_replicas: self.min_replicas,
        })
    }

    fn topology(&self) -> anyhow::Result<Option<Topology<'_>>> {
        let sentinel = match (&self.sentinel_url[..], &self.sentinel_master) {
            ([], None) => None,
            (urls @ [_, ..], Some(master)) => Some(Topology::Sentinel(urls, master)),
            _ => bail!("--sentinel-url and --sentinel-master go together: give both"),
        };
        let single = self.redis_url.as_deref().map(|url| Topology::Single("--redis-url", url));
        let cluster = (!self.cluster_url.is_empty()).then(|| Topology::Cluster(&self.cluster_url));
        let mut chosen: Vec<_> = [single, sentinel, cluster].into_iter().flatten().collect();
        ensure!(
            chosen.len() + usize::from(self.data_dir.is_some()) <= 1,
            "choose one of --data-dir, --redis-url, --sentinel-url and --cluster-url"
        );
        ensure!(
            !chosen.is_empty() || (self.min_replicas == 0 && self.redlock_url.is_empty()),
            "--min-replicas and --redlock-url need --redis-url, --sentinel-url or --cluster-url"
        );
        Ok(chosen.pop())
    }

    fn open_redis(&self, topology: Topology) -> anyhow::Result<Stores> {
        let open = |topology: Topology, access| -> anyhow::Result<_> {
            let identity = Identity::new(&self.key_prefix);
            let redis = Redis::open(topology, access, identity.clone())?;
            let description = redis.description.clone();
            Ok((Store { identity, engine: Engine::Redis(redis) }, description))
        };
        let (main, mut description) = open(topology, self.access()?)?;
        let node = |url: &String| {
            let access = Access { min_replicas: 0, ..self.access()? };
            open(Topology::Single("--redlock-url", url), access)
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
