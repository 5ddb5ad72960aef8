//! Taking, repeating, re-entering and releasing an exclusive lock.

use std::time::Duration;

use crate::api::steps::*;

on_every_store!(
    a_grant_and_its_view_agree,
    only_the_token_counts,
    a_token_is_never_shown_to_others,
    a_repeat_is_a_retry,
    reentry_counts_up_and_release_counts_down,
    a_holder_passes_the_queue,
);

async fn a_grant_and_its_view_agree(d: &Deployment) {
    let lock = Lock::new(d, "deploy");
    let free = json!({"name": "deploy", "locked": false, "mode": null, "slots": null,
        "holder_count": 0, "waiter_count": 0, "holders": [], "waiters": []});
    lock.view().await.has(free.clone());

    let grant = d.a.post("/locks/deploy").form("owner=job 42").await.ok();
    let grant = grant.has(
        json!({"name": "deploy", "owner": "job 42", "mode": "exclusive", "count": 1, "slot": null}),
    );
    assert!(grant.str("token").len() >= 22, "128 bits do not fit in {grant:?}");
    assert_eq!(grant.header("lock-token"), Some(grant.str("token")));
    assert_eq!(grant.header("lock-fence"), Some(&*grant.int("fence").to_string()));

    let holder = json!({"owner": "job 42", "mode": "exclusive", "count": 1, "slot": null, "mine": false,
        "fence": grant["fence"], "expires_at": grant["expires_at"]});
    let held = json!({"locked": true, "mode": "exclusive", "slots": null, "holder_count": 1, "holders": [holder]});
    let view = lock.view().await.has(held.clone());
    assert_eq!(
        instant(&view["holders"][0]["acquired_at"]) + Duration::from_secs(30),
        instant(&grant["expires_at"])
    );
    d.b.get("/locks/deploy")
        .token(grant.str("token"))
        .await
        .ok()
        .has(json!({"holders": [{"mine": true}]}));
    d.b.post("/locks/deploy").await.problem(409, "lock_busy").has(json!({"lock": held}));

    lock.release(grant.str("token"), "").await.ok().has(json!({"name": "deploy", "count": 0}));
    lock.view().await.has(free);
    assert_ne!(d.a.post("/locks/deploy").await.ok()["token"], grant["token"]);
}

async fn only_the_token_counts(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.release("mine", "").await.problem(410, "not_held");
    lock.hold("mine", "owner=job").await;
    lock.acquire("other", "owner=job").await.problem(409, "lock_busy");
    for stranger in ["other", "MINE", "job", &lock.id_of("holders", "job").await] {
        lock.release(stranger, "").await.problem(410, "not_held");
        lock.renew(stranger, "").await.problem(410, "not_held");
    }
    for (method, rest) in [("DELETE", ""), ("POST", "/renew"), ("POST", "/keepalive")] {
        lock.call(method, rest).await.invalid(&["token"]);
    }
    lock.call("POST", "/renew").json(json!({"token": "mine"})).await.ok();
    lock.call("DELETE", "?token=mine").await.ok();
}

async fn a_token_is_never_shown_to_others(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.acquire("secret-1", "owner=holder&reenter=true").idempotency_key("k").await.ok();
    let _waiter = lock.acquire("secret-2", "owner=waiter&wait=30s").spawn();
    lock.until_waiters(&["waiter"]).await;
    lock.call("POST", "/renew?token=secret-1").await.ok();

    let mut seen = vec![lock.acquire("third", "").await.text];
    for path in ["/locks/a", "/locks", "/events", "/metrics"] {
        seen.push(d.b.get(path).await.text);
    }
    seen.extend(d.services.iter().map(Service::logs));
    if let Some(database) = &d.postgres {
        let row = "encode(key || member || coalesce(value, ''), 'escape')";
        seen.extend(database.query(&format!("SELECT {row} FROM lockstock_entries")).await);
    }
    let mut places = vec![d.redis.as_ref().map_or(d.services[0].home(), Redis::folder).to_owned()];
    while let Some(place) = places.pop() {
        if place.is_dir() {
            places.extend(place.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else {
            seen.push(String::from_utf8_lossy(&std::fs::read(place).unwrap()).into_owned());
        }
    }
    assert!(
        seen.iter().rev().any(|text| !text.starts_with('{') && text.contains("holder")),
        "the store was not read"
    );
    assert_eq!(seen.iter().find(|text| text.contains("secret-")), None);
}

async fn a_repeat_is_a_retry(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let grant = lock.hold("t", "ttl=1m").await;
    let same = json!({"fence": grant["fence"], "count": 1, "mode": "exclusive"});
    assert_lease(&lock.hold("t", "ttl=5m").await.has(same.clone()), 300_000);
    assert_lease(&lock.hold("t", "ttl=1s&mode=shared").await.has(same), 300_000);
    lock.release("t", "").await.ok().has(json!({"count": 0}));
    lock.assert_free().await;
}

async fn reentry_counts_up_and_release_counts_down(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let grant = lock.hold("t", "reenter=true").await.has(json!({"count": 1}));
    for count in 2..=4 {
        lock.hold("t", "reenter=true").await.has(json!({"count": count, "fence": grant["fence"]}));
    }
    lock.acquire("other", "reenter=true").await.problem(409, "lock_busy");
    lock.release("t", "").await.ok().has(json!({"count": 3}));
    lock.view().await.has(json!({"holder_count": 1, "holders": [{"count": 3}]}));
    lock.release("t", "all=true").await.ok().has(json!({"count": 0}));
    lock.release("t", "").await.problem(410, "not_held");
    lock.assert_free().await;
}

async fn a_holder_passes_the_queue(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let waiter = lock.queue("waiter", "").await;
    lock.hold("holder", "").await;
    lock.hold("holder", "reenter=true").await;
    lock.release("holder", "").await.ok();
    assert_eq!(lock.waiters().await, ["waiter"]);
    lock.release("holder", "").await.ok();
    waiter.await.ok();
}
