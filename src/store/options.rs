//! The flags that choose a store.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::losses::Policy;
use super::redis::{self, Topology};
use crate::written;

pub(super) const CHOOSE_ONE: &str =
    "choose one of --data-dir, --postgres-url, --redis-url, --sentinel-url and --cluster-url";

#[derive(clap::Args)]
#[command(next_help_heading = "Store")]
#[group(skip)]
pub struct Options {
    /// Folder of the embedded store [default: the per-user data folder]
    #[arg(long, env = "LOCKSTOCK_DATA_DIR", value_name = "DIR", value_parser = folder)]
    data_dir: Option<PathBuf>,
    /// Go on granting and selling on a store that has lost acknowledged writes, and only log that
    #[arg(long, env = "LOCKSTOCK_ACCEPT_LOST_WRITES")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub(super) accept_lost_writes: bool,
    /// How long grants and sales wait after a restart or failover of the store, so that every instance can look for lost writes
    #[arg(long, env = "LOCKSTOCK_LOSS_CHECK_TIME", value_name = "DURATION", default_value = "3s")]
    #[arg(value_parser = check_time)]
    loss_check_time: Duration,
    /// Start on a store whose settings can lose acknowledged writes
    #[arg(long, env = "LOCKSTOCK_ALLOW_VOLATILE")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub(super) allow_volatile: bool,
    /// Use PostgreSQL 14+: postgres://user:password@host,other-host/database
    #[arg(long, env = "LOCKSTOCK_POSTGRES_URL", value_name = "URL", hide_env_values = true)]
    postgres_url: Option<String>,
    #[command(flatten)]
    pub(super) redis: redis::Options,
    /// Start of every key, so that several deployments can share a store
    #[arg(long, env = "LOCKSTOCK_KEY_PREFIX", value_name = "TEXT", default_value = "lockstock")]
    #[arg(value_parser = key_prefix)]
    pub(super) key_prefix: String,
}

/// The main store.
pub(super) enum Choice<'a> {
    /// The data folder.
    Embedded(PathBuf),
    /// The URL.
    Postgres(&'a str),
    Redis(Topology<'a>),
}

impl Options {
    pub(super) fn policy(&self) -> Policy {
        Policy { may_halt: !self.accept_lost_writes, check_time: self.loss_check_time }
    }

    pub(super) fn choice(&self) -> anyhow::Result<Choice<'_>> {
        ensure!(
            !self.key_prefix.is_empty() && !self.key_prefix.contains(['{', '}']),
            "--key-prefix must not be empty or hold braces, which would choose a Cluster slot"
        );
        Ok(match (&self.data_dir, &self.postgres_url, self.redis.topology()?) {
            (None, None, None) => Choice::Embedded(default_folder()?),
            (Some(folder), None, None) => Choice::Embedded(folder.clone()),
            (None, Some(url), None) => Choice::Postgres(url),
            (None, None, Some(topology)) => Choice::Redis(topology),
            _ => bail!(CHOOSE_ONE),
        })
    }
}

fn default_folder() -> anyhow::Result<PathBuf> {
    let folders = directories::ProjectDirs::from("", "", "lockstock");
    Ok(folders.context("this user has no home folder: give --data-dir")?.data_dir().to_owned())
}

fn check_time(text: &str) -> Result<Duration, String> {
    written::duration(text, Duration::ZERO..=Duration::from_secs(60))
}

// Both are trimmed: the CR of an environment file from Windows would silently choose an empty store.
fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(text.trim()).filter(|it| !it.is_empty()).map(PathBuf::from).ok_or("name a folder")
}

fn key_prefix(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().to_owned())
}
