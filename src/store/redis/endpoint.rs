//! Where a Redis server is, and how to log in to it.

use std::fmt;

use anyhow::{anyhow, ensure};
use redis::io::tcp::TcpSettings;
use redis::{
    Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion,
    RedisConnectionInfo, TlsCertificates,
};

use super::settings::Settings;

pub type Address = (String, u16);

/// Displays as its address alone, never with its password.
#[derive(Clone)]
pub struct Endpoint(ConnectionInfo);

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.addr().fmt(formatter)
    }
}

impl Endpoint {
    pub fn parse(flag: &str, url: &str, settings: &Settings) -> anyhow::Result<Self> {
        let mut info = url.trim().into_connection_info().map_err(|_| {
            anyhow!(
                "{flag} must look like redis://[user:password@]host:6379, rediss://… or \
                 unix:///path, with any / # ? or , in the password percent-encoded"
            )
        })?;
        if let (Some(pem), ConnectionAddr::TcpTls { .. }) = (&settings.authority, info.addr()) {
            use rustls::pki_types::{CertificateDer, pem::PemObject};
            ensure!(
                CertificateDer::from_pem_slice(pem).is_ok(),
                "--redis-ca has no PEM certificate"
            );
            let trust = TlsCertificates { client_tls: None, root_cert: Some(pem.clone()) };
            let client = Client::build_with_tls(info, trust)
                .map_err(|error| anyhow!("cannot use --redis-ca: {error}"))?;
            info = client.get_connection_info().clone();
        }
        Ok(Self(info.set_tcp_settings(TcpSettings::default().set_nodelay(true))))
    }

    /// Fills in the user and password that the URL left out.
    pub fn with_login(&self, settings: &Settings) -> Self {
        let mut login = self.0.redis_settings().clone();
        if let (None, Some(username)) = (login.username(), &settings.username) {
            login = login.set_username(username);
        }
        if let (None, Some(password)) = (login.password(), &settings.password) {
            login = login.set_password(password);
        }
        Self(self.0.clone().set_redis_settings(login))
    }

    pub fn without_login(&self) -> Self {
        Self(self.0.clone().set_redis_settings(RedisConnectionInfo::default()))
    }

    /// The same login and TLS settings, for another server.
    pub fn at(&self, (new_host, new_port): &Address) -> Self {
        let mut address = self.0.addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host, port, .. } => {
                (*host, *port) = (new_host.clone(), *new_port);
            }
            other => *other = ConnectionAddr::Tcp(new_host.clone(), *new_port),
        }
        Self(self.0.clone().set_addr(address))
    }

    fn address(&self) -> Option<(&str, u16)> {
        match self.0.addr() {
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
        let settings = self.0.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        Self(self.0.clone().set_redis_settings(settings))
    }

    pub fn info(&self) -> ConnectionInfo {
        self.0.clone()
    }

    pub fn client(&self) -> Client {
        Client::open(self.info()).expect("the URL was parsed already")
    }
}
