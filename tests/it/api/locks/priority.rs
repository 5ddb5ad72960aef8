//! Waiting ahead of others.

use crate::api::steps::*;

on_every_store!(
    higher_waits_ahead_and_equals_in_order,
    a_turn_is_not_taken_away,
    a_wait_is_counted_across_kept_places,
    the_gates_fields_have_limits,
);

async fn higher_waits_ahead_and_equals_in_order(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let low = lock.queue("low", "priority=-100").await;
    let plain = lock.queue("plain", "").await;
    let first = lock.queue("first", "priority=5").await;
    let second = d.b.post("/multi-locks?names=a&names=b&priority=5&wait=30s&owner=second");
    let second = second.token("second").spawn();
    lock.until_waiters(&["first", "second", "plain", "low"]).await;
    assert_eq!(lock.view().await.each("waiters", "priority"), [5, 5, 0, -100]);
    for (holder, next) in [("holder", first), ("first", second), ("second", plain), ("plain", low)]
    {
        lock.release(holder, "").await.ok();
        next.await.ok();
    }
}

async fn a_turn_is_not_taken_away(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let kept = "keep_place=1m&priority=-1";
    lock.acquire("kept", kept).await.problem(409, "lock_busy");
    lock.release("holder", "").await.ok();
    let _hotfix = lock.queue("hotfix", "priority=100").await;
    assert_eq!(lock.waiters().await, ["kept", "hotfix"]);
    lock.hold("kept", kept).await;
}

async fn a_wait_is_counted_across_kept_places(d: &Deployment) {
    let lock = Lock::new(d, "a").through(&d.a);
    lock.hold("holder", "").await;
    lock.acquire("kept", "wait=500ms&keep_place=1m").await.problem(409, "lock_busy");
    lock.release("holder", "").await.ok();
    lock.hold("kept", "").await;
    let metrics = d.a.get("/metrics").await.ok().text;
    let sum = metrics.lines().find_map(|it| it.strip_prefix("lockstock_lock_wait_seconds_sum "));
    assert!(sum.unwrap().parse::<f64>().unwrap() >= 0.4, "{sum:?}");
}

async fn the_gates_fields_have_limits(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for (field, value) in [
        ("priority", "101"),
        ("priority", "-101"),
        ("priority", "high"),
        ("sequence", "-1"),
        ("sequence", "9007199254740992"),
        ("history", "59m"),
        ("history", "401d"),
    ] {
        lock.acquire("t", &format!("{field}={value}")).await.invalid(&[field]);
    }
    for fields in ["history=0", "history=1h", "history=400d", "sequence=9007199254740991"] {
        lock.hold("t", fields).await;
    }
    lock.view().await.has(json!({"sequence": 9007199254740991u64}));
}
