//! Several locks, all or none.

use std::cell::Cell;

use crate::api::steps::*;

on_every_store!(
    each_name_becomes_an_ordinary_hold,
    a_failure_gives_every_name_back,
    a_hang_up_gives_every_name_back,
    a_failure_leaves_earlier_holds_as_they_were,
    a_long_wait_keeps_what_it_has_and_starts_every_lease_last,
    a_name_lost_while_waiting_is_not_claimed,
    opposite_orders_do_not_deadlock,
    renew_and_release_serve_what_is_left,
    the_number_of_names_is_bounded,
);

fn multi(client: &Client, action: &str, fields: &str) -> Call {
    client.post(format!("/multi-locks{action}")).token("multi").form(fields)
}

/// `a` is free, `b` is held by `other`, and a multi-lock of both waits.
async fn blocked(d: &Deployment, fields: &str) -> (Lock, Lock, Pending) {
    let (a, b) = (Lock::new(d, "a"), Lock::new(d, "b"));
    b.hold("other", "").await;
    let pending = multi(&d.a, "", &format!("names=b&names=a&owner=multi&wait=1m&{fields}")).spawn();
    b.until_waiters(&["multi"]).await;
    (a, b, pending)
}

async fn each_name_becomes_an_ordinary_hold(d: &Deployment) {
    let fields =
        json!({"names": ["c", "a", "b", "a"], "ttl": "5m", "owner": "job", "mode": "shared"});
    let grants = d.a.post("/multi-locks").json(fields).await.ok();
    let token = grants.str("token");
    assert_eq!(grants.each("locks", "name"), ["a", "b", "c"]);
    for grant in grants["locks"].as_array().unwrap() {
        let lock = Lock::new(d, grant["name"].as_str().unwrap());
        let same = json!({"fence": grant["fence"], "token": grant["token"], "owner": "job", "mode": "shared", "count": 1});
        assert_lease(&lock.renew(token, "").await.ok().has(same), 300_000);
        lock.release(token, "").await.ok();
        lock.assert_free().await;
    }
}

async fn a_failure_gives_every_name_back(d: &Deployment) {
    Lock::new(d, "b").hold("other", "").await;
    for wait in ["0", "200ms"] {
        let refusal = multi(&d.a, "", &format!("names=a&names=b&names=c&wait={wait}")).await;
        refusal.problem(409, "lock_busy").has(json!({"lock": {"name": "b"}}));
        d.b.get("/locks").await.ok().has(json!({"items": [{"name": "b", "waiters": []}]}));
    }
}

async fn a_hang_up_gives_every_name_back(d: &Deployment) {
    let (a, b, pending) = blocked(d, "ttl=10m").await;
    a.acquire("third", "").await.problem(409, "lock_busy");
    pending.hang_up();
    a.until_free().await;
    b.until_waiters(&[]).await;
}

async fn a_failure_leaves_earlier_holds_as_they_were(d: &Deployment) {
    let a = Lock::new(d, "a");
    let before = a.hold("multi", "ttl=1m").await;
    Lock::new(d, "b").hold("other", "").await;
    for reenter in [false, true] {
        multi(&d.a, "", &format!("names=a&names=b&ttl=1h&reenter={reenter}"))
            .await
            .problem(409, "lock_busy");
        a.view().await.has(json!({"holders": [{"count": 1, "fence": before["fence"], "expires_at": before["expires_at"]}]}));
    }
    let grants = multi(&d.a, "", "names=a&names=c&reenter=true").await.ok();
    grants.has(json!({"locks": [{"count": 2, "fence": before["fence"]}, {"count": 1}]}));
}

async fn a_long_wait_keeps_what_it_has_and_starts_every_lease_last(d: &Deployment) {
    let (a, b, pending) = blocked(d, "ttl=3s").await;
    // Longer than the lease, and than a waiter may be silent.
    a.acquire("third", "wait=6500ms").await.problem(409, "lock_busy");
    let released_at = std::time::SystemTime::now();
    b.release("other", "").await.ok();
    for end in pending.await.ok().each("locks", "expires_at") {
        assert!(instant(&end).duration_since(released_at).unwrap().as_millis() >= 2990);
    }
    // The leases are the 3 s asked for.
    a.hold("third", "wait=20s").await;
}

async fn a_name_lost_while_waiting_is_not_claimed(d: &Deployment) {
    let (a, b, pending) = blocked(d, "ttl=10m").await;
    let view = a.view().await;
    let id =
        view.each("holders", "id").into_iter().chain(view.each("waiters", "id")).next().unwrap();
    a.evict(&format!("id={}", id.as_str().unwrap())).await.ok().has(json!({"evicted": 1}));
    a.hold("third", "").await;
    b.release("other", "").await.ok();
    within("the multi-lock fails", pending).await.problem(409, "evicted");
    b.assert_free().await;
    assert_eq!(a.holders().await, ["third"]);
}

async fn opposite_orders_do_not_deadlock(d: &Deployment) {
    let inside = Cell::new(false);
    let orders = [
        "names=a&names=b&names=c",
        "names=c&names=b&names=a",
        "names=b&names=a",
        "names=c&names=b",
    ];
    join_all(orders.into_iter().enumerate().map(async |(n, names)| {
        for _ in 0..40 {
            let grants =
                d.via(n).post("/multi-locks").form(format!("{names}&wait=20s&ttl=1m")).await.ok();
            assert!(!inside.replace(true), "two callers hold b");
            d.via(n).get("/healthz").await;
            inside.set(false);
            d.via(n).post("/multi-locks/release").token(grants.str("token")).form(names).await.ok();
        }
    }))
    .await;
}

async fn renew_and_release_serve_what_is_left(d: &Deployment) {
    let names = "names=a&names=b&names=c";
    multi(&d.a, "", names).await.ok();
    let renewed =
        multi(&d.b, "/renew", &format!("{names}&ttl=5m")).await.ok().has(json!({"token": "multi"}));
    assert_eq!(renewed.each("locks", "name"), ["a", "b", "c"]);

    Lock::new(d, "b").evict("all=true").await.ok();
    multi(&d.b, "/renew", &format!("{names}&ttl=1h"))
        .await
        .problem(410, "not_held")
        .has(json!({"lost": ["b"]}));
    for name in ["a", "c"] {
        assert_lease(&Lock::new(d, name).renew("multi", "").await.ok(), 3_600_000);
    }
    multi(&d.a, "/release", names).await.problem(410, "not_held").has(json!({"lost": ["b"]}));
    d.b.get("/locks").await.ok().has(json!({"items": []}));
}

async fn the_number_of_names_is_bounded(d: &Deployment) {
    let acquire = |count| {
        d.a.post("/multi-locks")
            .json(json!({"names": Vec::from_iter((0..count).map(|n: u8| n.to_string()))}))
    };
    acquire(0).await.invalid(&["names"]);
    acquire(65).await.invalid(&["names", "64"]);
    d.a.post("/multi-locks").await.invalid(&["names"]);
    assert_eq!(acquire(64).await.ok().each("locks", "name").len(), 64);
}
