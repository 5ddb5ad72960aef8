//! Time limits for requests of several store calls, which must still end in the time that callers are promised.

use std::time::Duration;

use super::StoreError;
use crate::limits::{REQUEST_OVERTIME, STORE_CALL_TIME};

/// For a request that only reads.
pub async fn read_in_time<T>(reads: impl Future<Output = T>) -> Result<T, StoreError> {
    within(REQUEST_OVERTIME, reads).await
}

/// Leaves the change its whole time: one that is cut short could still be applied after the answer.
pub async fn read_before_change<T>(reads: impl Future<Output = T>) -> Result<T, StoreError> {
    within(REQUEST_OVERTIME - STORE_CALL_TIME, reads).await
}

async fn within<T>(limit: Duration, reads: impl Future<Output = T>) -> Result<T, StoreError> {
    tokio::time::timeout(limit, reads).await.map_err(|_| StoreError::too_slow())
}
