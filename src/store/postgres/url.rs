//! Reads `--postgres-url` into one configuration for each host.

use std::time::Duration;

use anyhow::{anyhow, ensure};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, Host};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;

const FORM: &str = "--postgres-url must look like postgres://user:password@host:5432,other:5432/database, \
                    with any @ or % in the password percent-encoded";

/// One host of the URL.
#[derive(Clone)]
pub struct Endpoint {
    /// Free of credentials.
    pub address: String,
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

pub fn parse(url: &str) -> anyhow::Result<Vec<Endpoint>> {
    let url = url.trim();
    // After a bare @, the rest of a password would be taken for a host, and be logged.
    let has_scheme = url.starts_with("postgres://") || url.starts_with("postgresql://");
    ensure!(has_scheme && url.matches('@').count() <= 1, FORM);
    let (url, settings) = take_tls_settings(url);
    let whole: Config = url.parse().map_err(|error| {
        anyhow!("{FORM} ({:#})", anyhow::Error::new::<tokio_postgres::Error>(error))
    })?;
    let (hosts, ports) = (whole.get_hosts(), whole.get_ports());
    ensure!(!hosts.is_empty() && (ports.len() <= 1 || ports.len() == hosts.len()), FORM);
    let binds_channel = whole.get_channel_binding() == ChannelBinding::Require;
    let (ssl_mode, tls) = settings.connector(binds_channel)?;
    let endpoint = |(index, host): (usize, &Host)| {
        let mut config = without_hosts(&whole);
        let port = ports.get(index).or(ports.first()).copied().unwrap_or(5432);
        config.port(port).ssl_mode(ssl_mode);
        if let Some(ip) = whole.get_hostaddrs().get(index) {
            config.hostaddr(*ip);
        }
        let address = match host {
            Host::Tcp(name) => {
                config.host(name.trim());
                format!("{}:{port}", name.trim())
            }
            Host::Unix(folder) => {
                config.host_path(folder);
                format!("{}:{port}", folder.display())
            }
        };
        Endpoint { address, config, tls: tls.clone() }
    };
    Ok(hosts.iter().enumerate().map(endpoint).collect())
}

/// The driver knows nothing of certificates, so their parameters are taken out of the URL.
fn take_tls_settings(url: &str) -> (String, tls::Settings) {
    let after_login = url.find('@').unwrap_or(0);
    let query_at = url[after_login..].find('?').map_or(url.len(), |at| after_login + at);
    let (start, query) = url.split_at(query_at);
    let (mut settings, mut others) = (tls::Settings::default(), Vec::new());
    for parameter in query.trim_start_matches('?').split('&').filter(|it| !it.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or_default();
        let value = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        match name {
            "sslmode" => settings.mode = value,
            "sslrootcert" => settings.authority = value,
            "sslcert" => settings.certificate = value,
            "sslkey" => settings.key = value,
            _ => others.push(parameter),
        }
    }
    (format!("{start}?{}", others.join("&")), settings)
}

/// Leaves out the time limits and `target_session_attrs` too: the store has its own.
fn without_hosts(whole: &Config) -> Config {
    let mut config = Config::new();
    whole.get_user().map(|user| config.user(user));
    whole.get_password().map(|password| config.password(password));
    whole.get_dbname().map(|name| config.dbname(name));
    whole.get_options().map(|options| config.options(options));
    config
        .application_name(whole.get_application_name().unwrap_or("lockstock"))
        .ssl_negotiation(whole.get_ssl_negotiation())
        .channel_binding(whole.get_channel_binding())
        .keepalives_idle(Duration::from_secs(30));
    config
}
