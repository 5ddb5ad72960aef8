//! Freeing a lock by force.

use crate::api::steps::*;

on_every_store!(
    evicting_a_holder_hands_over,
    evicting_all_spares_the_waiters,
    an_evicted_waiter_is_told,
    a_waiter_that_is_evicted_between_two_requests_is_told,
    evict_needs_one_target,
);

async fn evicting_a_holder_hands_over(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    lock.hold("holder", "reenter=true").await;
    let waiter = lock.queue("waiter", "").await;
    let target = format!("id={}", lock.id_of("holders", "holder").await);
    lock.evict(&target).await.ok().has(json!({"name": "a", "evicted": 1}));
    waiter.await.ok();
    lock.renew("holder", "").await.problem(410, "not_held");
    lock.evict(&target).await.ok().has(json!({"evicted": 0}));
    assert_eq!(lock.holders().await, ["waiter"]);
}

async fn evicting_all_spares_the_waiters(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.evict("all=true").await.ok().has(json!({"evicted": 0}));
    all((0..300).map(|n| lock.acquire(&format!("r{n}"), "mode=shared"))).await;
    let writer = lock.queue("writer", "").await;
    lock.evict("all=true").await.ok().has(json!({"evicted": 300}));
    writer.await.ok();
    assert_eq!(lock.holders().await, ["writer"]);
}

async fn an_evicted_waiter_is_told(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("r1", "mode=shared").await;
    let writer = lock.queue("writer", "keep_place=1m").await;
    let r2 = lock.queue("r2", "mode=shared").await;
    lock.evict(&format!("id={}", lock.id_of("waiters", "writer").await))
        .await
        .ok()
        .has(json!({"evicted": 1}));
    writer.await.problem(409, "evicted");
    r2.await.ok();

    // It may ask again.
    lock.acquire("writer", "wait=100ms").await.problem(409, "lock_busy");
}

async fn evict_needs_one_target(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t", "").await;
    for fields in ["", "all=false", "all=true&id=x"] {
        lock.evict(fields).await.invalid(&["id", "all"]);
    }
    assert_eq!(lock.holders().await, ["t"]);
}

async fn a_waiter_that_is_evicted_between_two_requests_is_told(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    lock.acquire("poller", "keep_place=1m").await.problem(409, "lock_busy");
    lock.evict(&format!("id={}", lock.id_of("waiters", "poller").await)).await.ok();
    lock.release("holder", "").await.ok();
    lock.acquire("poller", "keep_place=1m").await.problem(409, "evicted");
    lock.hold("poller", "keep_place=1m").await;
}
