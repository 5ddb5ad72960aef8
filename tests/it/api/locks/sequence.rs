//! An older pipeline never follows a newer one.

use crate::api::steps::*;

on_every_store!(
    only_the_newest_waits,
    an_older_one_is_refused_until_an_admin_forgets,
    a_crowd_of_older_places_is_removed,
    an_outdated_multi_lock_removes_nobody,
);

async fn only_the_newest_waits(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "sequence=1").await;
    let _plain = lock.queue("plain", "").await;
    let older = lock.queue("older", "sequence=2").await;
    // One that only tries removes nobody.
    lock.acquire("newer", "sequence=3").await.problem(409, "lock_busy");
    assert_eq!(lock.waiters().await, ["plain", "older"]);

    let _newer = lock.queue("newer", "sequence=3").await;
    older.await.problem(409, "outdated").has(json!({"latest": 3}));
    let _rerun = lock.queue("rerun", "sequence=3").await;
    let multi = d.a.post("/multi-locks?names=a&names=0&sequence=2&wait=30s");
    multi.await.problem(409, "outdated").has(json!({"latest": 3}));
    Lock::new(d, "0").assert_free().await;
    let waiters = json!([{"sequence": null}, {"sequence": 3}, {"sequence": 3}]);
    lock.view().await.has(json!({"sequence": 1, "waiters": waiters}));
    lock.hold("holder", "sequence=1").await;
}

async fn an_older_one_is_refused_until_an_admin_forgets(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for (token, fields) in [("new", "sequence=7"), ("plain", ""), ("rerun", "sequence=7")] {
        lock.hold(token, fields).await;
        lock.release(token, "").await.ok();
        lock.acquire("old", "sequence=0").await.problem(409, "outdated").has(json!({"latest": 7}));
    }
    lock.view().await.has(json!({"locked": false, "sequence": 7}));
    let forget = || lock.call("DELETE", "/sequence").idempotency_key("k");
    forget().await.expect(204);
    lock.view().await.has(json!({"sequence": null}));
    lock.hold("old", "sequence=0").await;
    assert!(is_replay(&forget().await.expect(204)));
    lock.view().await.has(json!({"sequence": 0}));
}

/// They are more than one run may remove.
async fn a_crowd_of_older_places_is_removed(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    in_tens((0..250).map(|n| lock.acquire(&format!("w{n}"), "sequence=1&keep_place=1m"))).await;
    lock.view().await.has(json!({"waiter_count": 250}));
    lock.acquire("newest", "sequence=2&keep_place=1m").await.problem(409, "lock_busy");
    assert_eq!(lock.waiters().await, ["newest"]);
}

async fn an_outdated_multi_lock_removes_nobody(d: &Deployment) {
    let first = Lock::new(d, "a");
    first.hold("holder", "").await;
    let _older = first.queue("older", "sequence=1").await;
    Lock::new(d, "b").hold("newest", "sequence=3").await;
    d.a.post("/multi-locks?names=a&names=b&sequence=2&wait=30s").await.problem(409, "outdated");
    assert_eq!(first.waiters().await, ["older"]);
}
