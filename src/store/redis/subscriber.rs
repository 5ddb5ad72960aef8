//! The one subscription of an instance. A Cluster passes `PUBLISH` to every node, so any will do.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use rand::seq::IteratorRandom;
use tokio::time::timeout;

use super::connection::CONNECT_TIME;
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

async fn subscribe(node: &Endpoint, identity: &Identity) -> anyhow::Result<()> {
    let client = node.client();
    let (mut sink, mut messages) = timeout(CONNECT_TIME, client.get_async_pubsub()).await??.split();
    for audience in [&identity.instance, "all"] {
        let channel = format!("{}:to:{audience}", identity.key_prefix);
        timeout(CONNECT_TIME, sink.subscribe(channel)).await??;
    }
    let deliver = async {
        while let Some(message) = messages.next().await {
            identity.listeners.deliver(message.get_payload_bytes());
        }
    };
    // A connection that has silently died would otherwise look like a quiet one.
    let ping = async {
        loop {
            tokio::time::sleep(PING_EVERY).await;
            timeout(CONNECT_TIME, sink.ping::<redis::Value>()).await??;
        }
    };
    tokio::select! {
        () = deliver => Ok(()),
        failure = ping => failure,
    }
}
