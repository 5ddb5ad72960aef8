//! Waiting across several requests.

use crate::api::steps::*;

on_every_store!(
    a_kept_place_is_resumed,
    a_kept_turn_holds_the_others_back,
    a_kept_place_ends,
    a_hang_up_keeps_the_place,
    another_mode_goes_to_the_back,
    a_newer_request_supersedes_the_older,
    release_gives_a_place_up,
    keeping_a_place_needs_a_token,
);

/// `holder` holds; `kept` has a place and no request; `next` waits behind it.
async fn line_up(d: &Deployment, keep_place: &str) -> (Lock, Pending) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    lock.acquire("kept", &format!("wait=50ms&keep_place={keep_place}"))
        .await
        .problem(409, "lock_busy");
    let next = lock.queue("next", "").await;
    (lock, next)
}

async fn a_kept_place_is_resumed(d: &Deployment) {
    let (lock, _next) = line_up(d, "1m").await;
    let before = lock.view().await;
    for _ in 0..2 {
        lock.acquire("kept", "wait=50ms&keep_place=1m").await.problem(409, "lock_busy");
    }
    lock.view().await.has(json!({"waiters": before["waiters"]}));
    let resumed = lock.acquire("kept", "wait=30s").spawn();
    lock.release("holder", "").await.ok();
    resumed.await.ok();
    assert_eq!(lock.waiters().await, ["next"]);
}

async fn a_kept_turn_holds_the_others_back(d: &Deployment) {
    let (lock, next) = line_up(d, "1m").await;
    lock.release("holder", "").await.ok();
    // Longer than a waiter may be silent.
    sleep_ms(6500).await;
    lock.view().await.has(
        json!({"locked": true, "holders": [], "waiters": [{"owner": "kept"}, {"owner": "next"}]}),
    );
    lock.renew("kept", "").await.problem(410, "not_held");
    assert_eq!(d.a.get("/events?name=a").await.ok().each("items", "owner"), ["holder", "holder"]);

    assert_lease(&lock.hold("kept", "ttl=5m").await, 300_000);
    lock.release("kept", "").await.ok();
    next.await.ok();
}

async fn a_kept_place_ends(d: &Deployment) {
    let (lock, next) = line_up(d, "700ms").await;
    lock.release("holder", "").await.ok();
    next.await.ok();
    lock.acquire("kept", "").await.problem(409, "lock_busy");
}

async fn a_hang_up_keeps_the_place(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    lock.queue("kept", "keep_place=1m").await.hang_up();
    let _next = lock.queue("next", "").await;
    lock.acquire("third", "wait=200ms").await.problem(409, "lock_busy");
    lock.release("holder", "").await.ok();
    lock.hold("kept", "").await;
}

async fn another_mode_goes_to_the_back(d: &Deployment) {
    let (lock, _next) = line_up(d, "1m").await;
    let _reader = lock.acquire("kept", "mode=shared&wait=30s").spawn();
    lock.until_waiters(&["next", "kept"]).await;
}

async fn a_newer_request_supersedes_the_older(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let mut older = lock.queue("t", "").await;
    let _next = lock.queue("next", "").await;
    for way_in in [&d.a, &d.a, &d.b] {
        let newer = lock.through(way_in).acquire("t", "wait=30s").spawn();
        older.await.problem(409, "superseded");
        assert_eq!(lock.waiters().await, ["t", "next"]);
        older = newer;
    }
    lock.release("holder", "").await.ok();
    older.await.ok().has(json!({"count": 1}));
}

async fn release_gives_a_place_up(d: &Deployment) {
    let (lock, next) = line_up(d, "1m").await;
    lock.release("holder", "").await.ok();
    lock.release("kept", "").await.ok().has(json!({"count": 0}));
    next.await.ok();

    // A request that still waits ends too, and does not come back.
    let waiting = lock.queue("waiting", "wait=10m").await;
    lock.release("waiting", "").await.ok().has(json!({"count": 0}));
    within("the request ends", waiting).await.expect(409);
    lock.view().await.has(json!({"waiters": []}));
}

async fn keeping_a_place_needs_a_token(d: &Deployment) {
    d.a.post("/locks/a").form("wait=1s&keep_place=10s").await.invalid(&["keep_place", "token"]);
}
