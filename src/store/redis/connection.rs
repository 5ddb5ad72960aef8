//! Makes connections, with deadpool-redis, and says why one could not be made.

use std::convert::Infallible;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use deadpool_redis::{Connection, Manager, Pool, PoolError, Runtime};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, ErrorKind, PushInfo, PushKind, RedisError};
use tokio_util::sync::CancellationToken;

use super::endpoint::Endpoint;
use crate::limits::STORE_CALL_TIME;
use crate::store::StoreError;

/// Leaves a call that waited for a new connection the time to use it.
pub const CONNECT_TIME: Duration = Duration::from_millis(1500);

/// A pool for questions about the topology.
pub fn pool(node: &Endpoint) -> Pool {
    pool_with(node, AsyncConnectionConfig::new())
}

/// A connection for requests to share. It leaves its pool, since a checkout costs a round trip.
///
/// Cancels `closed` when the server hangs up. Otherwise only the next run would find that out, and
/// its outcome would be unknown though it was never sent. The crate reports this only in RESP3.
pub async fn open(
    node: &Endpoint,
    closed: &CancellationToken,
) -> Result<MultiplexedConnection, StoreError> {
    let closed = closed.clone();
    let config = AsyncConnectionConfig::new().set_push_sender(move |push: PushInfo| {
        if push.kind == PushKind::Disconnection {
            closed.cancel();
        }
        Ok::<_, Infallible>(())
    });
    checkout(&pool_with(&node.with_resp3(), config), node).await.map(Connection::take)
}

pub async fn checkout(pool: &Pool, node: &Endpoint) -> Result<Connection, StoreError> {
    pool.get().await.map_err(|error| match error {
        PoolError::Backend(error) => explain(node, error),
        _ => no_answer(node),
    })
}

fn pool_with(node: &Endpoint, config: AsyncConnectionConfig) -> Pool {
    let config = config
        .set_connection_timeout(Some(CONNECT_TIME))
        .set_response_timeout(Some(STORE_CALL_TIME));
    let manager = Manager::new_with_config(node.info(), config);
    Pool::builder(manager.expect("the URL was parsed already"))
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
        (_, Some(rustls::Error::InvalidCertificate(_))) => StoreError::Unavailable(format!(
            "cannot trust Redis at {node}: give its authority with --redis-ca, and use a host \
             name that its certificate has ({error})"
        )),
        _ => StoreError::Unavailable(format!("cannot reach Redis at {node}: {error}")),
    }
}

/// The code of an error that the server sent. For a pipeline, that of its first error.
pub fn code(error: &RedisError) -> Option<String> {
    Some(error.clone().into_server_errors()?.first()?.1.code().to_owned())
}

/// The `redis` crate wraps an I/O error, which wraps the error of rustls.
fn tls_error(error: &RedisError) -> Option<&rustls::Error> {
    let wrapped = error.source()?.downcast_ref::<Arc<dyn Error + Send + Sync>>()?;
    wrapped.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref()
}
