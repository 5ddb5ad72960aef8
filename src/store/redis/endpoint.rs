//! Where a Redis server is, and how to log in to it.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use redis::io::tcp::TcpSettings;
use redis::{
    Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion,
    RedisConnectionInfo, TlsCertificates,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::settings::Settings;

pub type Address = (String, u16);

/// Displays as its address alone, never with its password.
#[derive(Clone)]
pub struct Endpoint {
    info: ConnectionInfo,
    /// For a node that was announced, the host in the URL that led to it.
    seed_host: Option<String>,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info.addr().fmt(formatter)
    }
}

impl Endpoint {
    pub fn parse(flag: &str, url: &str, settings: &Settings) -> anyhow::Result<Self> {
        let info = url.trim().into_connection_info().map_err(|_| {
            anyhow!(
                "{flag} must look like redis://[user:password@]host:6379, rediss://… or \
                 unix:///path, with any / # ? or , in the password percent-encoded"
            )
        })?;
        let info = with_tls(info, settings)?;
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        Ok(Self { info, seed_host: None })
    }

    fn with(&self, settings: RedisConnectionInfo) -> Self {
        Self { info: self.info().set_redis_settings(settings), seed_host: self.seed_host.clone() }
    }

    pub fn database(&self) -> i64 {
        self.info.redis_settings().db()
    }

    pub fn with_database(&self, number: i64) -> Self {
        self.with(self.info.redis_settings().clone().set_db(number))
    }

    /// Fills in the user and password that the URL left out.
    pub fn with_login(&self, settings: &Settings) -> Self {
        let mut login = self.info.redis_settings().clone();
        if let (None, Some(username)) = (login.username(), &settings.redis_username) {
            login = login.set_username(username);
        }
        if let (None, Some(password)) = (login.password(), &settings.redis_password) {
            login = login.set_password(password);
        }
        self.with(login)
    }

    pub fn without_login(&self) -> Self {
        self.with(RedisConnectionInfo::default())
    }

    /// The same login and TLS settings, for another server.
    pub fn at(&self, (new_host, new_port): &Address) -> Self {
        let mut address = self.info.addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host, port, .. } => {
                (*host, *port) = (new_host.clone(), *new_port);
            }
            other => *other = ConnectionAddr::Tcp(new_host.clone(), *new_port),
        }
        let seed_host = self.address().map(|(host, _)| host.to_owned());
        Self { info: self.info().set_addr(address), seed_host }
    }

    pub fn is_tls(&self) -> bool {
        matches!(self.info.addr(), ConnectionAddr::TcpTls { .. })
    }

    /// For a TLS node that was announced by its IP address: the same node under the host name of
    /// the URL, which its certificate is likelier to have, and that address.
    pub fn under_seed_host(&self) -> Option<(Self, IpAddr)> {
        let ((host, port), seed_host) = (self.address()?, self.seed_host.clone()?);
        let address = host.parse().ok().filter(|_| self.is_tls() && host != seed_host)?;
        Some((self.at(&(seed_host, port)), address))
    }

    fn address(&self) -> Option<(&str, u16)> {
        match self.info.addr() {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                Some((host, *port))
            }
            _ => None,
        }
    }

    pub fn is_at(&self, (host, port): &Address) -> bool {
        self.address() == Some((host, *port))
    }

    /// The address that this node gave for a node of its Cluster. An empty host means its own.
    pub fn announced(&self, host: &str, port: u16) -> Option<Address> {
        let host = if host.is_empty() { self.address()?.0 } else { host };
        Some((host.to_owned(), port))
    }

    pub fn with_resp3(&self) -> Self {
        self.with(self.info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3))
    }

    pub fn info(&self) -> ConnectionInfo {
        self.info.clone()
    }

    pub fn client(&self) -> Client {
        Client::open(self.info()).expect("the URL was parsed already")
    }
}

fn with_tls(mut info: ConnectionInfo, settings: &Settings) -> anyhow::Result<ConnectionInfo> {
    let certificates = read_certificates(settings)?;
    let mut address = info.addr().clone();
    let ConnectionAddr::TcpTls { host, insecure, .. } = &mut address else { return Ok(info) };
    *insecure |= settings.redis_skip_verify;
    if *insecure {
        tracing::warn!(
            host,
            "the certificate of Redis is not verified: an impostor would be trusted"
        );
    }
    info = info.set_addr(address);
    let is_certificate = |pem: &[u8]| CertificateDer::from_pem_slice(pem).is_ok();
    ensure!(
        certificates.root_cert.as_deref().is_none_or(is_certificate),
        "--redis-ca has no PEM certificate"
    );
    if let Some(pair) = &certificates.client_tls {
        ensure!(is_certificate(&pair.client_cert), "--redis-cert has no PEM certificate");
        ensure!(
            PrivateKeyDer::from_pem_slice(&pair.client_key).is_ok(),
            "--redis-key has no PEM private key without a passphrase"
        );
    }
    let client = Client::build_with_tls(info, certificates)
        .map_err(|error| anyhow!("cannot use --redis-ca or --redis-cert: {error}"))?;
    Ok(client.get_connection_info().clone())
}

fn read_certificates(settings: &Settings) -> anyhow::Result<TlsCertificates> {
    let read = |flag: &str, path: &Option<PathBuf>| {
        let Some(path) = path else { return Ok(None) };
        let pem = std::fs::read(path).map(Some);
        pem.with_context(|| format!("cannot read {flag} {}", path.display()))
    };
    let client_tls = read("--redis-cert", &settings.redis_cert)?
        .zip(read("--redis-key", &settings.redis_key)?)
        .map(|(client_cert, client_key)| redis::ClientTlsConfig { client_cert, client_key });
    Ok(TlsCertificates { client_tls, root_cert: read("--redis-ca", &settings.redis_ca)? })
}
