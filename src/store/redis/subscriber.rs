//! The one subscription of an instance. A Cluster passes `PUBLISH` to every node, so any will do.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use rand::seq::IteratorRandom;
use tokio::time::timeout;

use super::Redis;
use super::endpoint::CONNECT_TIME;
use super::node::Node;

const PING_EVERY: Duration = Duration::from_secs(1);
const RESUBSCRIBE_PAUSE: Duration = Duration::from_millis(200);

pub async fn listen(redis: Arc<Redis>) {
    loop {
        let node = redis.routes.read().iter().flatten().choose(&mut rand::rng()).cloned();
        if let Some(node) = node
            && let Some(Err(error)) = node.retired.run_until_cancelled(subscribe(&node)).await
        {
            tracing::debug!(%error, "no subscription: waiters are found by polling meanwhile");
        }
        tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
    }
}

async fn subscribe(node: &Node) -> anyhow::Result<()> {
    let identity = &node.context.identity;
    let client = node.endpoint.client();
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
