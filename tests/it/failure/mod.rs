//! Each store and topology, and the faults that it must survive.

mod cluster;
mod connecting;
#[cfg(target_os = "linux")]
mod disk;
mod lost_writes;
mod lost_writes_model;
mod managed;
mod postgres;
mod redlock;
mod replicas;
pub mod security;
mod sentinel;
mod single;
pub mod topology;
mod tour;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::support::*;

/// Repeats a request, as a caller should, until the answer is neither 503 nor 504.
async fn settled(request: impl Fn() -> Call) -> Reply {
    let answer = async || Some(request().await).filter(|reply| !matches!(reply.status, 503 | 504));
    eventually_some("the store answers", answer).await
}

async fn until_ready(instances: &[&Client]) {
    for instance in instances {
        eventually("it is ready", async || instance.get("/readyz").await.status == 200).await;
    }
}

async fn until_unready(instance: &Client) {
    eventually("it is not ready", async || instance.get("/readyz").await.status == 503).await;
}

async fn until_waiting(instance: &Client, lock: &str, waiters: usize) {
    let view = async || instance.get(format!("/locks/{lock}")).await;
    eventually("the waiters are queued", async || view().await["waiter_count"] == waiters).await;
}

async fn quantity(instance: &Client, sku: &str) -> i64 {
    settled(|| instance.get(format!("/stock/{sku}"))).await.ok().int("quantity")
}

/// Sells and locks through both instances, before, while and after `fault` runs. Every request is repeated until it
/// is answered. Asserts that each sale counted once, and that no hold was forgotten or shared.
async fn assert_nothing_lost_during(instances: [&Client; 2], fault: impl Future<Output = ()>) {
    const STOCK: i64 = 1_000_000;
    settled(|| instances[0].put("/stock/load").form(format!("quantity={STOCK}"))).await;
    let over = CancellationToken::new();
    let work = async |caller: usize| {
        let (via, other) = (instances[caller % 2], instances[1 - caller % 2]);
        let lock = format!("/locks/load-{caller}");
        let (mut sold, mut last_fence) = (0, 0);
        loop {
            let (is_last, id) = (over.is_cancelled(), format!("{caller}-{sold}"));
            let grant = settled(|| via.post(&lock).token(&id).form("ttl=5m")).await.ok();
            assert!(grant.int("fence") > last_fence, "{grant:?} after {last_fence}");
            last_fence = grant.int("fence");
            settled(|| via.post("/stock/load/decrement").idempotency_key(&id)).await.ok();
            sold += 1;
            settled(|| other.post(&lock).token("rival")).await.problem(409, "lock_busy");
            settled(|| other.delete(&lock).token(&id).idempotency_key(&id)).await.ok();
            if is_last {
                return sold;
            }
            sleep_ms(10).await;
        }
    };
    let (sold, ()) = tokio::join!(join_all((0..4).map(work)), async {
        eventually("sales begin", async || quantity(instances[0], "load").await < STOCK - 8).await;
        fault.await;
        over.cancel();
    });
    assert_eq!(quantity(instances[1], "load").await, STOCK - sold.iter().sum::<i64>());
}
