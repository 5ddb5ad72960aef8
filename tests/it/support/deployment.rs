//! One test body on both stores.

use super::{Client, Redis, Service};

/// Two ways in to one store. On Redis they are two instances; on the embedded store, the same one.
pub struct Deployment {
    pub a: Client,
    pub b: Client,
    pub services: Vec<Service>,
    pub redis: Option<Redis>,
}

impl Deployment {
    pub async fn embedded(flags: &[&str]) -> Self {
        let service = Service::launch().args(flags).start().await;
        Self { a: service.client(), b: service.client(), services: vec![service], redis: None }
    }

    pub async fn redis(flags: &[&str]) -> Self {
        let redis = Redis::start().await;
        // One of each scheduler, however many cores this machine has.
        let start =
            |threads| Service::launch().redis(&redis.url()).args(flags).args([threads]).start();
        let (first, second) = tokio::join!(start("--threads=1"), start("--threads=2"));
        Self {
            a: first.client(),
            b: second.client(),
            services: vec![first, second],
            redis: Some(redis),
        }
    }

    /// Spreads numbered callers over both ways in.
    pub fn via(&self, caller: usize) -> &Client {
        if caller.is_multiple_of(2) { &self.a } else { &self.b }
    }
}

/// Makes the tests `NAME::embedded` and `NAME::redis` from each `async fn NAME(&Deployment)` (or `&mut`) named.
/// The bodies stay ordinary functions, so rustfmt and editors see them.
///
/// ```ignore
/// on_both_stores!(a_lock_is_exclusive, a_lease_ends);
/// on_both_stores!(flags = ["--idempotency-window", "1s"]; a_record_is_forgotten);
/// ```
macro_rules! on_both_stores {
    (flags = $flags:expr; $($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn embedded() {
                let deployment = &mut $crate::support::Deployment::embedded(&$flags).await;
                super::$name(deployment).await;
            }

            #[tokio::test]
            async fn redis() {
                let deployment = &mut $crate::support::Deployment::redis(&$flags).await;
                super::$name(deployment).await;
            }
        }
    )+};
    ($($name:ident),+ $(,)?) => {
        $crate::support::on_both_stores!(flags = []; $($name),+);
    };
}
pub(crate) use on_both_stores;
