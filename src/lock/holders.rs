//! Tells a write under a lock whether its token holds that lock.

use futures_util::future::BoxFuture;

use super::Locks;
use super::token::{Target, Token};
use crate::http::{Fenced, Holders};
use crate::store::{Script, StoreError};

static FENCE: Script = Script::new("lock/fence");

impl Holders for Locks {
    fn fence<'a>(
        &'a self,
        lock: &'a str,
        token: &'a str,
    ) -> BoxFuture<'a, Result<Option<Fenced>, StoreError>> {
        Box::pin(async move {
            let Some(token) = Token::new(token) else { return Ok(None) };
            let target = &Target::new(lock, Some(&token));
            let fence = self.backend.agreed(|each| async move {
                each.store.run(FENCE.call(target.shard(), target)).await?.value::<Option<Fenced>>()
            });
            Ok(fence.await?.flatten())
        })
    }
}
