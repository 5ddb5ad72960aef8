//! Tells a write under a lock whether its token holds that lock.

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;

use super::Locks;
use super::token::{Target, Token};
use crate::http::Holders;
use crate::store::{Script, StoreError};

static FENCE: Script = Script::new("lock/fence");

impl Holders for Locks {
    /// A majority of the stores must have the hold, with one fence. A single store is its own majority.
    fn fence<'a>(
        &'a self,
        lock: &'a str,
        token: &'a str,
    ) -> BoxFuture<'a, Result<Option<u64>, StoreError>> {
        Box::pin(async move {
            let Some(token) = Token::new(token) else { return Ok(None) };
            let (target, stores) = (Target::new(lock, Some(&token)), self.backend.stores());
            let mut replies = FuturesUnordered::new();
            for each in stores {
                replies.push(each.store.run(FENCE.call(target.shard(), &target)));
            }
            let (mut answers, mut failure) = (Vec::new(), None);
            while let Some(reply) = replies.next().await {
                match reply.and_then(|reply| reply.value::<Option<u64>>()) {
                    Ok(fence) => {
                        answers.push(fence);
                        if answers.iter().filter(|it| **it == fence).count() > stores.len() / 2 {
                            return Ok(fence);
                        }
                    }
                    Err(error) => failure = Some(error),
                }
            }
            failure.map_or(Ok(None), Err)
        })
    }
}
