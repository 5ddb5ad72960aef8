//! One test body on every store.

use super::{Client, Database, Redis, Service};

/// Two ways in to one store. They are two instances, but on the embedded store the same one.
pub struct Deployment {
    pub a: Client,
    pub b: Client,
    pub services: Vec<Service>,
    pub redis: Option<Redis>,
    pub postgres: Option<Database>,
}

impl Deployment {
    pub async fn embedded(flags: &[&str]) -> Self {
        let service = Service::launch().args(flags).start().await;
        let (a, b) = (service.client(), service.client());
        Self { a, b, services: vec![service], redis: None, postgres: None }
    }

    pub async fn redis(flags: &[&str]) -> Self {
        let redis = Redis::start().await;
        let instances =
            Self::two_instances(&[&["--redis-url", &redis.url()], flags].concat()).await;
        Self { redis: Some(redis), ..instances }
    }

    pub async fn postgres(flags: &[&str]) -> Self {
        let postgres = Database::new().await;
        let url = postgres.url();
        let instances = Self::two_instances(&[&["--postgres-url", &url], flags].concat()).await;
        Self { postgres: Some(postgres), ..instances }
    }

    /// On the store that `flags` name, which the caller keeps running.
    pub async fn two_instances(flags: &[&str]) -> Self {
        // One of each scheduler, however many cores this machine has.
        let start = |threads| Service::launch().args(flags).args([threads]).start();
        let (first, second) = tokio::join!(start("--threads=1"), start("--threads=2"));
        let (a, b) = (first.client(), second.client());
        Self { a, b, services: vec![first, second], redis: None, postgres: None }
    }

    /// Spreads numbered callers over both ways in.
    pub fn via(&self, caller: usize) -> &Client {
        if caller.is_multiple_of(2) { &self.a } else { &self.b }
    }
}

/// Makes the tests `NAME::embedded`, `NAME::redis` and `NAME::postgres` from each `async fn NAME(&Deployment)`
/// (or `&mut`) named. The bodies stay ordinary functions, so rustfmt and editors see them.
///
/// ```ignore
/// on_every_store!(a_lock_is_exclusive, a_lease_ends);
/// on_every_store!(flags = ["--idempotency-window", "1s"]; a_record_is_forgotten);
/// ```
macro_rules! on_every_store {
    (flags = $flags:expr; $($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn embedded() {
                let deployment = &mut $crate::support::Deployment::embedded(&$flags).await;
                super::$name(deployment).await;
            }

            #[tokio::test]
            async fn postgres() {
                let deployment = &mut $crate::support::Deployment::postgres(&$flags).await;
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
        $crate::support::on_every_store!(flags = []; $($name),+);
    };
}
pub(crate) use on_every_store;
