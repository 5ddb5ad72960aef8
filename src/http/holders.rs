//! Lets one feature ask who holds a lock, without importing the locks. The router joins the two.

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::store::StoreError;

/// What a write needs to know of the hold that it is made under.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fenced {
    pub fence: u64,
    pub is_shared: bool,
}

pub trait Holders: Send + Sync {
    /// The hold that `token` has on `lock` now, in any mode. None if it has no hold.
    fn fence<'a>(
        &'a self,
        lock: &'a str,
        token: &'a str,
    ) -> BoxFuture<'a, Result<Option<Fenced>, StoreError>>;
}
