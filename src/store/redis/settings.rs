//! The flags that apply to every node of one store.

use std::path::PathBuf;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// A write succeeds only once this many replicas have it [default: every replica that keeps up]
    #[arg(long, env = "LOCKSTOCK_MIN_REPLICAS", value_name = "N")]
    pub min_replicas: Option<u16>,
    /// ACL user for data nodes whose URL names none
    #[arg(long, env = "LOCKSTOCK_REDIS_USERNAME", value_name = "USER")]
    pub redis_username: Option<String>,
    /// Password for data nodes whose URL has none
    #[arg(long, env = "LOCKSTOCK_REDIS_PASSWORD", value_name = "PASSWORD", hide_env_values = true)]
    pub redis_password: Option<String>,
    /// PEM file of the certificate authority to trust for rediss://
    #[arg(long, env = "LOCKSTOCK_REDIS_CA", value_name = "FILE")]
    pub redis_ca: Option<PathBuf>,
    /// PEM file of the client certificate, for a Redis that asks for one
    #[arg(long, env = "LOCKSTOCK_REDIS_CERT", value_name = "FILE", requires = "redis_key")]
    pub redis_cert: Option<PathBuf>,
    /// PEM file of that certificate's private key
    #[arg(long, env = "LOCKSTOCK_REDIS_KEY", value_name = "FILE", requires = "redis_cert")]
    pub redis_key: Option<PathBuf>,
    /// Encrypt rediss://, but accept any certificate, and so any impostor
    #[arg(long, env = "LOCKSTOCK_REDIS_SKIP_VERIFY")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub redis_skip_verify: bool,
    /// Accept a Redis that may evict keys, and so forget locks and stock
    #[arg(long, env = "LOCKSTOCK_ALLOW_EVICTION")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub allow_eviction: bool,
    /// This flag is common to all stores, and is copied here.
    #[arg(skip)]
    pub allow_volatile: bool,
}
