//! Makes the driver's configuration for each host, from the connection parameters.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::Parameters;
use super::{passfile, tls, url};

/// One host of the URL.
#[derive(Clone)]
pub struct Endpoint {
    /// Free of credentials.
    pub address: String,
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

pub fn all(url: &str) -> anyhow::Result<Vec<Endpoint>> {
    let variable = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
    from_parameters(&Parameters::read(url, variable)?)
}

fn from_parameters(parameters: &Parameters) -> anyhow::Result<Vec<Endpoint>> {
    let [hosts, ips, ports] = ["host", "hostaddr", "port"].map(|name| parameters.list(name));
    let count = hosts.len().max(ips.len()).max(1);
    for (name, list) in [("host", &hosts), ("hostaddr", &ips)] {
        ensure!(list.is_empty() || list.len() == count, "{name} needs one value for each server");
    }
    ensure!(ports.len() <= 1 || ports.len() == count, "give one port, or one for each host");
    let endpoint = |index| {
        let [host, ip, port] =
            [hosts.get(index), ips.get(index), ports.get(index).or(ports.first())]
                .map(|value| value.copied().filter(|value| !value.is_empty()));
        let port = port.map_or(Ok(5432), str::parse).ok();
        let port = port.with_context(|| format!("a port or PGPORT is no number: {}", url::FORM))?;
        let address = ip.map(str::parse).transpose().context("hostaddr must be an IP address")?;
        Endpoint::new(parameters, host.or(ip).unwrap_or(default_socket_folder()), address, port)
    };
    (0..count).map(endpoint).collect()
}

impl Endpoint {
    fn new(
        parameters: &Parameters,
        host: &str,
        ip: Option<IpAddr>,
        port: u16,
    ) -> anyhow::Result<Self> {
        ensure!(!host.starts_with('@'), "abstract sockets are not supported: name a folder");
        let is_socket = host.starts_with('/') && ip.is_none();
        let (ssl_mode, tls) = tls::connector(parameters, is_socket)?;
        let mut config = session(parameters)?;
        config.host(host).port(port).ssl_mode(ssl_mode);
        ip.map(|ip| config.hostaddr(ip));
        password(parameters, host, port)?.map(|password| config.password(password));
        Ok(Self { address: format!("{host}:{port}"), config, tls })
    }
}

/// Linux distributions build libpq with the first, and its own default is the second.
fn default_socket_folder() -> &'static str {
    Some("/var/run/postgresql").filter(|folder| Path::new(folder).is_dir()).unwrap_or("/tmp")
}

/// What all hosts have in common.
fn session(parameters: &Parameters) -> anyhow::Result<Config> {
    let mut config = Config::new();
    let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    config.user(parameters.user()?).application_name(name.unwrap_or("lockstock"));
    parameters.get("dbname").map(|name| config.dbname(name));
    parameters.get("options").map(|options| config.options(options));
    config.channel_binding(match parameters.get("channel_binding") {
        Some("disable") => ChannelBinding::Disable,
        Some("require") => ChannelBinding::Require,
        _ => ChannelBinding::Prefer,
    });
    if parameters.get("sslnegotiation") == Some("direct") {
        config.ssl_negotiation(SslNegotiation::Direct);
    }

    // Zero stands for the default.
    let positive = |name| anyhow::Ok(parameters.number::<u32>(name)?.filter(|&it| it > 0));
    let seconds = |count: u32| Duration::from_secs(count.into());
    config.keepalives(parameters.number::<u32>("keepalives")? != Some(0));
    config.keepalives_idle(seconds(positive("keepalives_idle")?.unwrap_or(30)));
    positive("keepalives_interval")?.map(|it| config.keepalives_interval(seconds(it)));
    positive("keepalives_count")?.map(|it| config.keepalives_retries(it));
    positive("tcp_user_timeout")?.map(|ms| config.tcp_user_timeout(seconds(ms) / 1000));
    Ok(config)
}

fn password(parameters: &Parameters, host: &str, port: u16) -> anyhow::Result<Option<String>> {
    if let Some(password) = parameters.get("password") {
        return Ok(Some(password.into()));
    }
    let Some(file) = parameters.file("passfile", ".pgpass") else { return Ok(None) };
    let host = if host == default_socket_folder() { "localhost" } else { host };
    let user = parameters.user()?;
    let database = parameters.get("dbname").unwrap_or(&user);
    Ok(passfile::find(&passfile::read(&file)?, [host, &port.to_string(), database, &user]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoints(url: &str, variables: &[(&str, &str)]) -> anyhow::Result<Vec<Endpoint>> {
        #[allow(deprecated, reason = "the program uses this provider too")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let variables = [variables, &[("HOME", "/nonexistent")]].concat();
        let variable = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        from_parameters(&Parameters::read(url, variable)?)
    }

    #[test]
    fn hosts_and_ports_are_those_that_libpq_would_use() {
        let variables = [("PGHOST", "other"), ("PGPORT", "7")];
        for (url, expected) in [
            ("postgres://", "other:7"),
            ("postgres://u@a/db", "a:7"),
            ("postgres://u@:1/db", "other:1"),
            ("postgresql://a,b:2,[::1]:3,[::2]", "a:5432 b:2 ::1:3 ::2:5432"),
            ("postgres://a:1/db?host=b,c&port=2", "b:2 c:2"),
            ("postgres://a/db?port=", "a:5432"),
            ("postgres://%2Frun%2Fpg/db", "/run/pg:7"),
            ("postgres:///db?host=/run/pg&user=me@example", "/run/pg:7"),
            ("postgres:///db?host=&hostaddr=127.0.0.1", "127.0.0.1:7"),
        ] {
            let found = endpoints(url, &variables).unwrap();
            assert_eq!(Vec::from_iter(found.iter().map(|it| &*it.address)).join(" "), expected);
        }
    }

    #[test]
    fn no_part_of_a_password_that_was_not_encoded_is_shown() {
        for password in ["a@secret", "secret/a", "1/secret", "a@b?secret=", "a@b?secret"] {
            let url = format!("postgres://user:{password}@host/db");
            let said = format!("{:#}", endpoints(&url, &[]).err().expect(password));
            assert!(said.contains("percent-encoded") && !said.contains("secret"), "{said}");
        }
    }
}
