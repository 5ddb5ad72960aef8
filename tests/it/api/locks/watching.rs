//! `GET /locks/{name}/wait`.

use crate::api::steps::*;

on_every_store!(
    a_free_lock_answers_at_once,
    a_watcher_joins_no_queue,
    expiry_ends_a_watch,
    until_released_ignores_later_holds,
);

/// Starts a watch, and gives it the time of a short one to arrive, since nothing shows a watcher.
async fn watch(lock: &Lock, until: &str) -> Pending {
    let pending = lock.call("GET", &format!("/wait?until={until}")).spawn();
    lock.call("GET", &format!("/wait?until={until}&timeout=500ms")).await.problem(409, "lock_busy");
    pending
}

async fn a_free_lock_answers_at_once(d: &Deployment) {
    for query in ["", "?timeout=0", "?until=released&timeout=24h"] {
        d.a.get(format!("/locks/a/wait{query}"))
            .await
            .ok()
            .has(json!({"name": "a", "locked": false}));
    }
    d.a.get("/locks/a/wait?until=never").await.invalid(&["until", "free", "released"]);
    d.a.get("/locks/a/wait?timeout=25h").await.invalid(&["timeout"]);
}

async fn a_watcher_joins_no_queue(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let watcher = watch(&lock, "free").await;
    let busy = lock.call("GET", "/wait?timeout=0").await.problem(409, "lock_busy");
    busy.has(json!({"lock": {"locked": true, "waiters": []}}));

    // A hand-over leaves no free moment.
    let next = lock.queue("next", "").await;
    lock.release("holder", "").await.ok();
    next.await.ok();
    assert!(!watcher.is_answered());
    lock.release("next", "").await.ok();
    watcher.await.ok().has(json!({"locked": false}));
    lock.assert_free().await;
}

async fn expiry_ends_a_watch(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for until in ["free", "released"] {
        lock.hold("holder", "ttl=300ms").await;
        lock.call("GET", &format!("/wait?until={until}")).await.ok().has(json!({"locked": false}));
    }
}

async fn until_released_ignores_later_holds(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("r1", "mode=shared").await;
    lock.hold("r2", "mode=shared").await;
    let watcher = watch(&lock, "released").await;
    lock.hold("later", "mode=shared").await;
    lock.release("r2", "").await.ok();
    lock.hold("r2", "mode=shared").await;
    lock.call("GET", "/wait?timeout=200ms").await.problem(409, "lock_busy");
    assert!(!watcher.is_answered());
    lock.release("r1", "").await.ok();
    watcher.await.ok().has(json!({"locked": true, "holder_count": 2}));
}
