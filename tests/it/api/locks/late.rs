//! Requests and answers that come late.

use std::cell::Cell;

use crate::api::steps::*;

on_every_store!(
    a_fence_spares_the_tokens_next_hold,
    fences_spare_the_next_holds_of_a_multi_lock,
    a_keyed_release_that_was_refused_stays_refused,
    an_eviction_removes_only_what_it_names,
    a_refused_multi_lock_keeps_nothing_that_a_view_showed,
);

async fn a_fence_spares_the_tokens_next_hold(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let old = format!("fence={}", lock.hold("t", "").await.int("fence"));
    lock.call("POST", "/release").token("t").form(&old).await.ok().has(json!({"count": 0}));
    let new = format!("fence={}", lock.hold("t", "").await.int("fence"));
    let routes = [("DELETE", ""), ("POST", "/release"), ("POST", "/renew"), ("POST", "/keepalive")];
    for (method, rest) in routes {
        lock.call(method, rest).token("t").form(&old).await.problem(410, "not_held");
    }
    let _waiter = lock.queue("waiter", "").await;
    lock.release("waiter", &old).await.problem(410, "not_held");
    assert_eq!(lock.waiters().await, ["waiter"]);
    lock.renew("t", &new).await.ok();
    lock.release("t", &new).await.ok();
}

async fn fences_spare_the_next_holds_of_a_multi_lock(d: &Deployment) {
    let call = |rest: &str| d.a.post(format!("/multi-locks{rest}?names=a&names=b")).token("t");
    let old = call("").await.ok().each("locks", "fence");
    let b = Lock::new(d, "b");
    b.release("t", "").await.ok();
    b.hold("t", "").await;
    let fences = json!({"a": old[0], "b": old[1]});
    let lost = json!({"lost": ["b"]});
    call("/renew")
        .form(format!("fences={fences}"))
        .await
        .problem(410, "not_held")
        .has(lost.clone());
    call("/release").json(json!({"fences": {"c": 1}})).await.invalid(&["fences", "\"c\""]);
    call("/release").json(json!({"fences": [1, 2]})).await.invalid(&["fences"]);
    call("/release").json(json!({"fences": fences})).await.problem(410, "not_held").has(lost);
    Lock::new(d, "a").assert_free().await;
    assert_eq!(b.holders().await, ["t"]);
}

async fn a_keyed_release_that_was_refused_stays_refused(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for path in ["/locks/a/release", "/multi-locks/release?names=a"] {
        let release = || d.a.post(path).token("t").idempotency_key("k");
        release().await.problem(410, "not_held");
        lock.hold("t", "").await;
        release().await.problem(410, "not_held");
        lock.release("t", "").await.ok();
    }
}

async fn an_eviction_removes_only_what_it_names(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let first = lock.hold("r1", "mode=shared").await.int("fence");
    let second = lock.hold("r2", "mode=shared").await.int("fence");
    let writer = lock.queue("writer", "").await;
    let (holder, waiter) =
        (lock.id_of("holders", "r1").await, lock.id_of("waiters", "writer").await);
    for (fields, evicted) in [
        (format!("id={holder}&only=waiter"), 0),
        (format!("id={holder}&fence={second}"), 0),
        (format!("id={waiter}&only=holder"), 0),
        (format!("id={waiter}&fence={first}"), 0),
        (format!("all=true&fence={}", first - 1), 0),
        ("all=true&only=waiter".into(), 0),
        (format!("id={waiter}&only=waiter"), 1),
        (format!("all=true&fence={second}"), 1),
        (format!("id={holder}&only=holder&fence={first}"), 1),
    ] {
        assert_eq!(lock.evict(&fields).await.ok()["evicted"], evicted, "{fields}");
    }
    writer.await.problem(409, "evicted");
    lock.assert_free().await;
}

/// The eviction must come between the request's two rounds, and the view before its undo. So both
/// are sent without a pause.
async fn a_refused_multi_lock_keeps_nothing_that_a_view_showed(d: &Deployment) {
    let (first, second) = (Lock::new(d, "a"), Lock::new(d, "b"));
    second.hold("t", "").await;
    let evict = format!("id={}", second.id_of("holders", "t").await);
    let is_done = Cell::new(false);
    let meddle = async |call: &dyn Fn() -> Call| {
        while !is_done.get() {
            call().await.ok();
        }
    };
    let acquire = async {
        let mut refusals = 0;
        while refusals < 25 {
            let answer = d.a.post("/multi-locks?names=a&names=b&ttl=10m").token("t").await;
            if answer.status == 200 {
                first.release("t", "").await.ok();
            } else {
                answer.problem(409, "evicted");
                first.assert_free().await;
                refusals += 1;
            }
        }
        is_done.set(true);
    };
    let (evict, view) = (|| second.evict(&evict), || first.call("GET", "").token("t"));
    let all = async { tokio::join!(acquire, meddle(&evict), meddle(&view), meddle(&view)) };
    within("25 requests are evicted", all).await;
}

/// The service cannot tell a call that ran late from an answer that came late, so a frozen Redis will do.
#[tokio::test]
async fn a_slow_answer_shows_what_is_left_and_never_an_ended_lease() {
    let mut redis = Redis::start().await;
    let service = Service::on(&redis).await;
    let acquire = |name: &str| service.post(format!("/locks/{name}")).token("t");
    let reenter = || acquire("reentered").form("ttl=500ms&reenter=true").idempotency_key("k");
    let multi = |rest: &str| service.post(format!("/multi-locks{rest}")).token("t");
    reenter().await.ok();
    acquire("renewed").form("ttl=500ms").await.ok();
    redis.freeze();
    let lasting = acquire("lasting").form("ttl=1m").spawn();
    let waiting = acquire("waiting").form("ttl=500ms&wait=20s").spawn();
    let brief = [
        acquire("brief").form("ttl=500ms"),
        reenter(),
        acquire("renewed/renew"),
        multi("/renew").form("names=renewed"),
    ]
    .map(Call::spawn);
    sleep_ms(700).await;
    redis.thaw();
    assert!(lasting.await.ok().int("ttl_ms") < 59_800);
    assert!(waiting.await.ok().int("ttl_ms") > 0);
    for answer in brief {
        let answer = answer.await;
        assert!(matches!(answer.status, 410 | 503 | 504), "{answer:?}");
    }
}
