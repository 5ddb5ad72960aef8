//! Tells a write under a lock whether its token holds that lock.

use futures_util::future::BoxFuture;

use super::Locks;
use super::token::{Target, Token};
use crate::http::Holders;
use crate::store::{Script, StoreError};

static FENCE: Script = Script::new("lock/fence");

impl Holders for Locks {
    fn fence<'a>(
        &'a self,
        lock: &'a str,
        token: &'a str,
    ) -> BoxFuture<'a, Result<Option<u64>, StoreError>> {
        Box::pin(async move {
            let Some(token) = Token::new(token) else { return Ok(None) };
            let target = &Target::new(lock, Some(&token));
            let fence = self.backend.agreed(|each| async move {
                each.store.run(FENCE.call(target.shard(), target)).await?.value::<Option<u64>>()
            });
            Ok(fence.await?.flatten())
        })
    }
}
