//! Lets one feature ask who holds a lock, without importing the locks. The router joins the two.

use futures_util::future::BoxFuture;

use crate::store::StoreError;

pub trait Holders: Send + Sync {
    /// The fence of the hold that `token` has on `lock` now, in any mode. None if it has no hold.
    fn fence<'a>(
        &'a self,
        lock: &'a str,
        token: &'a str,
    ) -> BoxFuture<'a, Result<Option<u64>, StoreError>>;
}
