//! Waiters whose instance dies or stalls.

use crate::api::steps::*;

/// The first instance is the one to break; the lock is reached through the second.
async fn two_instances(name: &str) -> (Deployment, Lock) {
    let d = Deployment::redis(&[]).await;
    let lock = Lock::new(&d, name).through(&d.b);
    lock.hold("holder", "").await;
    (d, lock)
}

/// At 5 s for each, these would outlast the survivor's wait.
#[tokio::test]
async fn the_waiters_of_a_killed_instance_are_dropped_together() {
    let (mut d, lock) = two_instances("a").await;
    let _doomed: Vec<_> =
        (0..20).map(|_| d.a.post("/locks/a").form("wait=10m&ttl=10m").spawn()).collect();
    eventually("all wait", async || lock.view().await["waiter_count"] == 20).await;
    let survivor = lock.queue("survivor", "wait=15s").await;
    d.services[0].kill();
    lock.release("holder", "").await.ok();
    survivor.await.ok();
    lock.view().await.has(json!({"waiters": []}));
}

#[tokio::test]
async fn a_waiter_that_was_unheard_rejoins_at_the_back() {
    let (mut d, lock) = two_instances("a").await;
    let stalled = lock.through(&d.a).queue("stalled", "wait=1m").await;
    let next = lock.queue("next", "wait=1m").await;
    d.services[0].signal(Signal::SIGSTOP);
    lock.until_waiters(&["next"]).await;
    d.services[0].signal(Signal::SIGCONT);
    lock.until_waiters(&["next", "stalled"]).await;
    lock.release("holder", "").await.ok();
    next.await.ok();
    lock.release("next", "").await.ok();
    stalled.await.ok();
}

#[tokio::test]
async fn a_kept_place_outlives_its_instance() {
    let (mut d, lock) = two_instances("a").await;
    let _cut = lock.through(&d.a).queue("kept", "keep_place=1m").await;
    let _plain = lock.through(&d.a).queue("plain", "").await;
    let _next = lock.queue("next", "").await;
    d.services[0].kill();
    lock.until_waiters(&["kept", "next"]).await;
    lock.release("holder", "").await.ok();
    lock.hold("kept", "").await;
}

#[tokio::test]
async fn a_multi_lock_of_a_killed_instance_frees_what_it_occupied() {
    let (mut d, busy) = two_instances("b").await;
    let _multi =
        d.a.post("/multi-locks").form("names=a&names=b&ttl=10m&wait=10m&owner=multi").spawn();
    busy.until_waiters(&["multi"]).await;
    d.services[0].kill();
    d.b.post("/locks/a").form("wait=15s").await.ok();
}
