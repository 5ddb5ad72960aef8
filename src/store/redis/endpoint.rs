//! Where a Redis server is, and how to log in to it.

use std::convert::Infallible;
use std::fmt;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use deadpool_redis::{Connection, Manager, Pool, PoolError, Runtime};
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo,
    ProtocolVersion, PushInfo, PushKind, RedisConnectionInfo, RedisError, TlsCertificates,
};
use tokio_util::sync::CancellationToken;

use crate::limits::STORE_CALL_TIME;
use crate::store::StoreError;

/// Leaves a call that waited for a new connection the time to use it.
pub const CONNECT_TIME: Duration = Duration::from_millis(1500);

pub type Address = (String, u16);

pub struct Access {
    pub username: Option<String>,
    pub password: Option<String>,
    /// PEM certificates to trust in place of the system's.
    pub authority: Option<Vec<u8>>,
    pub allow_eviction: bool,
    pub min_replicas: u16,
}

/// Displays as its address alone, never with its password.
#[derive(Clone)]
pub struct Endpoint(ConnectionInfo);

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.addr().fmt(formatter)
    }
}

impl Endpoint {
    pub fn parse(flag: &str, url: &str, access: &Access) -> anyhow::Result<Self> {
        let mut info = url.trim().into_connection_info().map_err(|_| {
            anyhow!(
                "{flag} must look like redis://[user:password@]host:6379, rediss://… or \
                 unix:///path, with any / # ? or , in the password percent-encoded"
            )
        })?;
        if let (Some(pem), ConnectionAddr::TcpTls { .. }) = (&access.authority, info.addr()) {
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
    pub fn with_login(&self, access: &Access) -> Self {
        let mut login = self.0.redis_settings().clone();
        if let (None, Some(username)) = (login.username(), &access.username) {
            login = login.set_username(username);
        }
        if let (None, Some(password)) = (login.password(), &access.password) {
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

    pub fn address(&self) -> Option<(&str, u16)> {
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

    pub fn client(&self) -> Client {
        Client::open(self.0.clone()).expect("the URL was parsed already")
    }

    /// For questions about the topology.
    pub fn pool(&self) -> Pool {
        Self::pool_of(self.0.clone(), AsyncConnectionConfig::new())
    }

    /// A connection for requests to share: a checkout would cost each a round trip.
    ///
    /// Cancels `closed` when the server hangs up. Otherwise only the next script would find that
    /// out, and its outcome would be unknown though it never left. The crate tells only in RESP3.
    pub async fn connect(
        &self,
        closed: &CancellationToken,
    ) -> Result<MultiplexedConnection, StoreError> {
        let settings = self.0.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let closed = closed.clone();
        let config = AsyncConnectionConfig::new().set_push_sender(move |push: PushInfo| {
            if push.kind == PushKind::Disconnection {
                closed.cancel();
            }
            Ok::<_, Infallible>(())
        });
        let pool = Self::pool_of(self.0.clone().set_redis_settings(settings), config);
        pool.get().await.map(Connection::take).map_err(|error| self.no_connection(error))
    }

    fn pool_of(server: ConnectionInfo, config: AsyncConnectionConfig) -> Pool {
        let config = config
            .set_connection_timeout(Some(CONNECT_TIME))
            .set_response_timeout(Some(STORE_CALL_TIME));
        let manager = Manager::new_with_config(server, config);
        Pool::builder(manager.expect("the URL was parsed already"))
            .runtime(Runtime::Tokio1)
            .max_size(2)
            .wait_timeout(Some(CONNECT_TIME))
            .create_timeout(Some(CONNECT_TIME))
            .recycle_timeout(Some(CONNECT_TIME))
            .build()
            .expect("the runtime is set")
    }

    pub fn no_connection(&self, error: PoolError) -> StoreError {
        match error {
            PoolError::Backend(error) => self.unusable(error),
            _ => self.silent(),
        }
    }

    pub fn silent(&self) -> StoreError {
        StoreError::Unavailable(format!("Redis at {self} does not answer"))
    }

    /// For an error before any script was sent.
    pub fn unusable(&self, error: RedisError) -> StoreError {
        let bad_login = error.kind() == ErrorKind::AuthenticationFailed;
        // A pipeline wraps the errors of its commands.
        let first = error.clone().into_server_errors().and_then(|all| all.first().cloned());
        match first.as_ref().map(|(_, error)| error.code()) {
            _ if error.kind() == ErrorKind::RESP3NotSupported => StoreError::Refused(format!(
                "Redis at {self} is older than version 6: upgrade to Redis 7.0 or later, or Valkey"
            )),
            Some("NOPERM") => StoreError::Refused(format!(
                "Redis at {self} denies this user a command: widen its ACL ({error})"
            )),
            code if bad_login || matches!(code, Some("NOAUTH" | "WRONGPASS")) => {
                StoreError::Refused(format!(
                    "Redis at {self} refused the login: put the right user and password in the \
                     URL, or in --redis-username and --redis-password"
                ))
            }
            _ if error.to_string().contains("certificate") => StoreError::Unavailable(format!(
                "cannot trust Redis at {self}: give its authority with --redis-ca, and use a host \
                 name that its certificate has ({error})"
            )),
            _ => StoreError::Unavailable(format!("cannot reach Redis at {self}: {error}")),
        }
    }
}
