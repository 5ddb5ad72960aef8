//! The one subscription of an instance. A Cluster passes `PUBLISH` to every node, so any will do.

use std::sync::Arc;
use std::time::Duration;

use rand::seq::IteratorRandom;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connection::{self, CONNECT_TIME};
use super::endpoint::Endpoint;
use super::routes::Routes;
use crate::store::Identity;

const PING_EVERY: Duration = Duration::from_secs(1);
const RESUBSCRIBE_PAUSE: Duration = Duration::from_millis(200);

pub async fn listen(routes: Arc<Routes>) {
    let identity = &routes.context.identity;
    loop {
        let node = routes.nodes().into_iter().choose(&mut rand::rng());
        if let Some(node) = node
            && let Some(Err(error)) =
                node.replaced.run_until_cancelled(subscribe(&node.endpoint, identity)).await
        {
            tracing::debug!(%error, "no subscription: waiters are found by polling meanwhile");
        }
        tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
    }
}

async fn subscribe(node: &Endpoint, identity: &Arc<Identity>) -> anyhow::Result<()> {
    let (closed, listening) = (CancellationToken::new(), identity.clone());
    let deliver = move |message: &[u8]| listening.listeners.deliver(message);
    let mut connection = connection::open_with_listener(node, &closed, deliver).await?;
    for audience in [&identity.instance, "all"] {
        connection.subscribe(format!("{}:to:{audience}", identity.key_prefix)).await?;
    }
    // A connection that has silently died would otherwise look like a quiet one.
    while timeout(PING_EVERY, closed.cancelled()).await.is_err() {
        timeout(CONNECT_TIME, redis::cmd("PING").exec_async(&mut connection)).await??;
    }
    Ok(())
}
