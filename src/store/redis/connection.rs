//! Makes connections, with deadpool-redis, and says why one could not be made.

use std::convert::Infallible;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool_redis::{Connection, Manager, PoolError, Runtime};
use redis::aio::MultiplexedConnection;
use redis::io::AsyncDNSResolver;
use redis::{AsyncConnectionConfig, ErrorKind, PushInfo, PushKind, RedisError, RedisFuture};
use rustls::CertificateError::{NotValidForName, NotValidForNameContext};
use rustls::Error::InvalidCertificate;
use tokio_util::sync::CancellationToken;

use super::endpoint::Endpoint;
use crate::limits::STORE_CALL_TIME;
use crate::store::StoreError;

/// Leaves a call that waited for a new connection the time to use it.
pub const CONNECT_TIME: Duration = Duration::from_millis(1500);

/// Connections to one node. Only questions about the topology keep one of these.
pub struct Pool {
    pub node: Endpoint,
    as_announced: deadpool_redis::Pool,
    /// For a node that announces its IP address, while its certificate has only a host name.
    under_seed_host: Option<deadpool_redis::Pool>,
    needs_seed_host: AtomicBool,
}

impl Pool {
    pub fn new(node: Endpoint) -> Self {
        Self::with_config(node, AsyncConnectionConfig::new())
    }

    fn with_config(node: Endpoint, config: AsyncConnectionConfig) -> Self {
        let under_seed_host = node.under_seed_host().map(|(named, address)| {
            build(&named, config.clone().set_dns_resolver(FixedAddress(address)))
        });
        let as_announced = build(&node, config);
        Self { node, as_announced, under_seed_host, needs_seed_host: AtomicBool::new(false) }
    }

    pub async fn get(&self) -> Result<Connection, StoreError> {
        let got = match &self.under_seed_host {
            None => self.as_announced.get().await,
            Some(named) if self.needs_seed_host.load(Ordering::Relaxed) => named.get().await,
            Some(named) => match self.as_announced.get().await {
                Err(PoolError::Backend(error)) if is_for_another_name(&error) => {
                    self.needs_seed_host.store(true, Ordering::Relaxed);
                    named.get().await
                }
                got => got,
            },
        };
        got.map_err(|error| match error {
            PoolError::Backend(error) => explain(&self.node, error),
            _ => no_answer(&self.node),
        })
    }
}

/// Resolves every host name to one address.
struct FixedAddress(IpAddr);

impl AsyncDNSResolver for FixedAddress {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        _host: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        Box::pin(async move { Ok(Box::new(std::iter::once(SocketAddr::new(self.0, port))) as _) })
    }
}

/// A connection for requests to share. It leaves its pool, since a checkout costs a round trip.
///
/// Cancels `closed` when the server hangs up. Otherwise only the next run would find that out, and
/// its outcome would be unknown though it was never sent. The crate reports this only in RESP3.
pub async fn open(
    node: &Endpoint,
    closed: &CancellationToken,
) -> Result<MultiplexedConnection, StoreError> {
    open_with_listener(node, closed, |_| {}).await
}

/// Like [`open`], and calls `on_message` with each message of a channel that it subscribes to.
pub async fn open_with_listener(
    node: &Endpoint,
    closed: &CancellationToken,
    on_message: impl Fn(&[u8]) + Send + Sync + 'static,
) -> Result<MultiplexedConnection, StoreError> {
    let closed = closed.clone();
    let config = AsyncConnectionConfig::new().set_push_sender(move |push: PushInfo| {
        if push.kind == PushKind::Disconnection {
            closed.cancel();
        } else if let Some(message) = redis::Msg::from_push_info(push) {
            on_message(message.get_payload_bytes());
        }
        Ok::<_, Infallible>(())
    });
    Pool::with_config(node.with_resp3(), config).get().await.map(Connection::take)
}

fn build(node: &Endpoint, config: AsyncConnectionConfig) -> deadpool_redis::Pool {
    let config = config
        .set_connection_timeout(Some(CONNECT_TIME))
        .set_response_timeout(Some(STORE_CALL_TIME));
    let manager = Manager::new_with_config(node.info(), config);
    deadpool_redis::Pool::builder(manager.expect("the URL was parsed already"))
        .runtime(Runtime::Tokio1)
        .max_size(2)
        .wait_timeout(Some(CONNECT_TIME))
        .create_timeout(Some(CONNECT_TIME))
        .recycle_timeout(Some(CONNECT_TIME))
        .build()
        .expect("the runtime is set")
}

pub fn no_answer(node: &Endpoint) -> StoreError {
    StoreError::Unavailable(format!("Redis at {node} does not answer"))
}

/// Says what an operator can do about an error that came before any script was sent.
pub fn explain(node: &Endpoint, error: RedisError) -> StoreError {
    let bad_login = error.kind() == ErrorKind::AuthenticationFailed;
    match (code(&error).as_deref(), tls_error(&error)) {
        _ if error.kind() == ErrorKind::RESP3NotSupported => StoreError::Refused(format!(
            "Redis at {node} is older than version 6: upgrade to Redis 7.0 or later, or Valkey"
        )),
        (Some("NOPERM"), _) => StoreError::Refused(format!(
            "Redis at {node} denies this user a command: widen its ACL ({error})"
        )),
        (code, _) if bad_login || matches!(code, Some("NOAUTH" | "WRONGPASS")) => {
            StoreError::Refused(format!(
                "Redis at {node} refused the login: put the right user and password in the URL, \
                 or in --redis-username and --redis-password"
            ))
        }
        (_, Some(InvalidCertificate(_))) => StoreError::Unavailable(format!(
            "cannot trust Redis at {node}: give its authority with --redis-ca and use a host \
             name that its certificate has, or accept the risk with --redis-skip-verify ({error})"
        )),
        _ if error.kind() == ErrorKind::InvalidClientConfig && node.is_tls() => {
            StoreError::Refused(format!("cannot use --redis-cert with --redis-key: {error}"))
        }
        // In TLS 1.3 a server turns a client away after the handshake, so the cause may be lost.
        _ if node.is_tls() && error.is_io_error() && !error.is_connection_refusal() => {
            StoreError::Unavailable(format!(
                "cannot reach Redis at {node}: {error}. If it asks for a client certificate, give \
                 one that it trusts with --redis-cert and --redis-key"
            ))
        }
        _ => StoreError::Unavailable(format!("cannot reach Redis at {node}: {error}")),
    }
}

/// The code of an error that the server sent. For a pipeline, that of its first error.
pub fn code(error: &RedisError) -> Option<String> {
    Some(error.clone().into_server_errors()?.first()?.1.code().to_owned())
}

fn is_for_another_name(error: &RedisError) -> bool {
    matches!(
        tls_error(error),
        Some(InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
    )
}

/// The `redis` crate wraps an I/O error, which wraps the error of rustls.
fn tls_error(error: &RedisError) -> Option<&rustls::Error> {
    let wrapped = error.source()?.downcast_ref::<Arc<dyn Error + Send + Sync>>()?;
    wrapped.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref()
}
