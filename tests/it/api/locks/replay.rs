//! `Idempotency-Key` on locks.

use crate::api::steps::*;

on_every_store!(
    copies_of_a_reentry_count_once,
    a_replayed_reentry_claims_nothing_lost,
    a_key_on_a_first_entry_guards_its_copies,
    copies_of_a_release_take_one_off,
    a_late_release_or_evict_spares_a_later_hold,
    plain_acquires_and_renewals_run_afresh,
    a_key_is_scoped_to_the_token,
    a_multi_lock_key_covers_each_name,
    a_multi_lock_release_is_refused_whole,
);

fn reenter(lock: &Lock, key: &str) -> Call {
    lock.acquire("t", "reenter=true").idempotency_key(key)
}

async fn copies_of_a_reentry_count_once(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t", "").await;
    let replies = all((0..20).map(|_| reenter(&lock, "k"))).await;
    assert!(replies.iter().all(|reply| reply["count"] == 2), "{replies:?}");
    assert_eq!(replies.iter().filter(|reply| is_replay(reply)).count(), 19);
    lock.acquire("t", "reenter=true&mode=shared")
        .idempotency_key("k")
        .await
        .problem(422, "idempotency_mismatch");
}

async fn a_replayed_reentry_claims_nothing_lost(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t", "").await;
    reenter(&lock, "k").await.ok();
    reenter(&lock, "other").await.ok();
    reenter(&lock, "k").await.ok().has(json!({"count": 3}));
    lock.evict("all=true").await.ok();
    reenter(&lock, "k").await.problem(410, "not_held");
    lock.assert_free().await;

    // A later hold of the same token is not the one that was re-entered.
    lock.hold("t", "").await;
    reenter(&lock, "k").await.problem(410, "not_held");
}

async fn a_key_on_a_first_entry_guards_its_copies(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let enter = || lock.acquire("t", "reenter=true&wait=30s").idempotency_key("k");
    let first = enter().spawn();
    lock.until_waiters(&["t"]).await;
    lock.release("holder", "").await.ok();
    first.await.ok();
    assert!(is_replay(&enter().await.ok().has(json!({"count": 1}))));
}

async fn copies_of_a_release_take_one_off(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for _ in 0..3 {
        lock.hold("t", "reenter=true").await;
    }
    let replies = all((0..20).map(|_| lock.release("t", "").idempotency_key("k"))).await;
    assert!(replies.iter().all(|reply| reply["count"] == 2), "{replies:?}");
    lock.release("t", "all=true").idempotency_key("k").await.problem(422, "idempotency_mismatch");
    lock.view().await.has(json!({"holders": [{"count": 2}]}));
}

async fn a_late_release_or_evict_spares_a_later_hold(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for (method, rest) in [("DELETE", "?token=t"), ("POST", "/evict?all=true")] {
        lock.hold("t", "").await;
        let first = lock.call(method, rest).idempotency_key("k").await.ok();
        lock.hold("t", "").await;
        assert!(is_replay(
            &lock.call(method, rest).idempotency_key("k").await.ok().has(first.json)
        ));
        assert_eq!(lock.holders().await, ["t"]);
    }
}

async fn plain_acquires_and_renewals_run_afresh(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.call("POST", "").idempotency_key("k").await.invalid(&["token"]);
    d.a.post("/multi-locks?names=a").idempotency_key("k").await.invalid(&["token"]);

    let first = lock.acquire("t", "").idempotency_key("k").await.ok();
    lock.renew("t", "").idempotency_key("k").await.ok();
    assert_lease(&lock.renew("t", "ttl=1h").idempotency_key("k").await.ok(), 3_600_000);
    lock.release("t", "").await.ok();
    lock.renew("t", "").idempotency_key("k").await.problem(410, "not_held");
    let second = lock.acquire("t", "").idempotency_key("k").await.ok();
    assert!(!is_replay(&second) && second.int("fence") > first.int("fence"));
}

async fn a_key_is_scoped_to_the_token(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for token in ["one", "other"] {
        lock.hold(token, "").await;
        assert!(!is_replay(&lock.release(token, "").idempotency_key("k").await.ok()));
    }
    lock.assert_free().await;
}

async fn a_multi_lock_key_covers_each_name(d: &Deployment) {
    let enter = |key| {
        d.a.post("/multi-locks")
            .token("t")
            .form("names=a&names=b&reenter=true")
            .idempotency_key(key)
    };
    enter("1").await.ok();
    enter("2").await.ok();
    assert!(is_replay(&enter("2").await.ok().has(json!({"locks": [{"count": 2}, {"count": 2}]}))));

    Lock::new(d, "b").evict("all=true").await.ok();
    enter("2").await.problem(410, "not_held");
    for way_in in [&d.a, &d.b] {
        let release = way_in
            .post("/multi-locks/release")
            .token("t")
            .form("names=a&names=b")
            .idempotency_key("k");
        release.await.problem(410, "not_held").has(json!({"lost": ["b"]}));
    }
    d.a.get("/locks").await.ok().has(json!({"items": [{"name": "a", "holders": [{"count": 1}]}]}));
}

/// Only a 410 may follow a partial release.
async fn a_multi_lock_release_is_refused_whole(d: &Deployment) {
    let release = |names| d.a.post("/multi-locks/release").token("t").form(names);
    d.a.post("/multi-locks").token("t").form("names=a&names=b&names=c").await.ok();
    Lock::new(d, "b").hold("t", "mode=shared&reenter=true").await;
    release("names=a&names=b").await.invalid(&["mode"]);

    release("names=c").idempotency_key("k").await.ok();
    release("names=a&names=c").idempotency_key("k").await.problem(422, "idempotency_mismatch");
    assert_eq!(Lock::new(d, "a").holders().await.len(), 1);
}
