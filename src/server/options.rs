//! The flags of `lockstock serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::http::HeaderValue;
use clap::builder::BoolishValueParser;

use super::logs;
use crate::{store, written};

pub const EXAMPLES: &str = "\
Examples:
  lockstock serve
  lockstock serve --redis-url redis://127.0.0.1:6379
  lockstock serve --listen 0.0.0.0:5625 --keys-file keys.toml --tls-cert chain.pem --tls-key key.pem";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Where to listen. Any address but loopback needs a key or --allow-anonymous
    #[arg(long, env = "LOCKSTOCK_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:5625", value_parser = address)]
    pub listen: SocketAddr,

    // A record must not outlast the reservation that it names, or a replayed sale would read as expired.
    /// How long a change to stock or a latch can be repeated with its Idempotency-Key
    #[arg(long, env = "LOCKSTOCK_IDEMPOTENCY_WINDOW", value_name = "DURATION", default_value = "24h", value_parser = up_to_hours::<{ 7 * 24 }>)]
    pub idempotency_window: Duration,

    /// How many stock movements are kept [default: 100000 on Redis, else 10000000]
    #[arg(long, env = "LOCKSTOCK_LEDGER_SIZE", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000_000_000))]
    ledger_size: Option<u64>,

    /// How long a committed cart is kept, so that it can be refunded
    #[arg(long, env = "LOCKSTOCK_KEEP_ORDERS", value_name = "DURATION", default_value = "90d", value_parser = up_to_hours::<{ 3650 * 24 }>)]
    keep_orders: Duration,

    /// One API key with the admin role
    #[arg(long, env = "LOCKSTOCK_API_KEY", value_name = "KEY", help_heading = "Access")]
    #[arg(hide_env_values = true)]
    pub api_key: Option<String>,

    /// A TOML file of API keys, as `lockstock keys new` prints them. SIGHUP reloads it
    #[arg(long, env = "LOCKSTOCK_KEYS_FILE", value_name = "FILE", help_heading = "Access")]
    pub keys_file: Option<PathBuf>,

    /// Serve any address and host name although no key is set, so that everyone is admin
    #[arg(long, env = "LOCKSTOCK_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new(), help_heading = "Access")]
    pub allow_anonymous: bool,

    /// A web origin whose pages may call the service, such as https://shop.example. Repeatable
    #[arg(long, env = "LOCKSTOCK_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin, help_heading = "Access")]
    pub cors_origin: Vec<HeaderValue>,

    /// Serve HTTPS with this PEM certificate chain. SIGHUP reloads it
    #[arg(long, env = "LOCKSTOCK_TLS_CERT", value_name = "FILE", help_heading = "Access")]
    #[arg(requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, env = "LOCKSTOCK_TLS_KEY", value_name = "FILE", help_heading = "Access")]
    #[arg(requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Open connections [default: 60000, or what the file and memory limits allow]
    #[arg(long, env = "LOCKSTOCK_MAX_CONNECTIONS", value_name = "N", help_heading = "Limits")]
    pub max_connections: Option<NonZeroUsize>,

    /// Open waits and streams [default: five sixths of the connections]
    #[arg(long, env = "LOCKSTOCK_MAX_WAITS", value_name = "N", help_heading = "Limits")]
    pub max_waits: Option<NonZeroUsize>,

    /// Close a connection after so long without a request. Keep it above your load balancer's own
    #[arg(long, env = "LOCKSTOCK_IDLE_TIMEOUT", value_name = "DURATION", default_value = "620s", value_parser = up_to_hours::<24>, help_heading = "Limits")]
    pub idle_timeout: Duration,

    /// Waiters in the queue of one lock, over all instances
    #[arg(long, env = "LOCKSTOCK_MAX_WAITERS_PER_LOCK", value_name = "N", help_heading = "Limits")]
    #[arg(default_value = "20000")]
    pub max_waiters_per_lock: NonZeroU32,

    /// Threads that serve requests [default: one for each core, less one for the store]
    #[arg(long, env = "LOCKSTOCK_THREADS", value_name = "N", help_heading = "Limits")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// The form of the log on standard error
    #[arg(long, env = "LOCKSTOCK_LOG_FORMAT", value_name = "FORMAT", help_heading = "Logs")]
    #[arg(default_value = "text", ignore_case = true)]
    pub log_format: logs::Format,

    /// How much is logged; debug logs every request
    #[arg(long, env = "LOCKSTOCK_LOG_LEVEL", value_name = "LEVEL", help_heading = "Logs")]
    #[arg(default_value = "info", value_parser = logs::levels(), ignore_case = true)]
    pub log_level: tracing::level_filters::LevelFilter,

    #[command(flatten)]
    pub store: store::Options,
}

impl Options {
    pub fn retention(&self) -> crate::stock::Retention {
        let Self { idempotency_window, ledger_size, keep_orders, .. } = *self;
        crate::stock::Retention { idempotency_window, ledger_size, keep_orders }
    }

    pub fn tls_files(&self) -> Option<(&Path, &Path)> {
        self.tls_cert.as_deref().zip(self.tls_key.as_deref())
    }

    pub fn is_loopback(&self) -> bool {
        self.listen.ip().to_canonical().is_loopback()
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.trim().to_socket_addrs();
    let found = found
        .map_err(|error| format!("{error}; write a host and a port, such as 127.0.0.1:5625"))?;
    // Where `localhost` has both, IPv4 is the one that every client tries.
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "that host has no address".to_owned())
}

/// Reads a duration from 100 ms to so many hours.
fn up_to_hours<const HOURS: u64>(text: &str) -> Result<Duration, String> {
    written::duration(text, Duration::from_millis(100)..=Duration::from_hours(HOURS))
}

/// Spells an origin as browsers send it: in lower case, without a default port or a final slash.
fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    url::Url::parse(text.trim())
        .ok()
        .filter(|url| {
            matches!(url.scheme(), "http" | "https") && url.path() == "/" && !text.contains('*')
        })
        .and_then(|url| url.origin().ascii_serialization().try_into().ok())
        .ok_or(
            "name each origin in full, without a path or a wildcard, such as https://shop.example",
        )
}
