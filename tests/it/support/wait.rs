//! Waiting for conditions, with a limit that only a real fault reaches.

use std::time::Duration;

/// Long enough for a loaded machine. It only decides how soon a broken test fails.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Polls until `condition` holds: `eventually("the lock is free", async || …).await`.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    eventually_some(what, async || condition().await.then_some(())).await;
}

/// Polls until `probe` finds something, and returns that.
pub async fn eventually_some<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            if let Some(found) = probe().await {
                return found;
            }
            sleep_ms(15).await;
        }
    })
    .await
}

/// Awaits `future`, and fails the test if it hangs.
pub async fn within<T>(what: &str, future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting until {what}"))
}

/// For tests about the passing of time itself. Anything else waits for a condition.
pub async fn sleep_ms(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}
