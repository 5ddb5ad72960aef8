//! Removes the waiters with a lower sequence, once a grant can no longer be taken back.

use std::sync::Arc;

use super::request::Acquire;
use super::scripts::LockStore;
use super::service::Locks;
use crate::store::{Script, StoreError};

static OUTDATE: Script = Script::new("lock/outdate").urgent();

impl LockStore {
    pub async fn outdate_waiters(&self, acquire: &Acquire) -> Result<(), StoreError> {
        self.store.run(OUTDATE.call(acquire.target.shard(), acquire)).await.map(drop)
    }
}

impl Locks {
    /// The grant's answer does not wait for this. None of those waiters can be granted meanwhile.
    pub(super) fn outdate_waiters(&self, acquire: Arc<Acquire>) {
        // Only a single store has sequences.
        let store = self.backend.stores()[0].clone();
        self.lifecycle.clean_up(async move {
            if let Err(error) = store.outdate_waiters(&acquire).await {
                let lock = &acquire.target.name;
                tracing::warn!(%error, lock, "outdated waiters will be told only when they next ask");
            }
        });
    }
}
