//! Freezes.

use crate::api::steps::*;

on_every_store!(
    a_freeze_keeps_new_holders_out_of_every_shard,
    waiters_keep_their_order_and_an_override_passes,
    an_override_passes_a_multi_lock_that_a_freeze_holds_up,
    a_freeze_runs_out_and_the_longest_counts,
    freezes_are_limited_and_replayed,
);

async fn freeze(d: &Deployment, prefix: &str, ttl: &str) -> Reply {
    d.a.put(format!("/freezes/{prefix}")).json(json!({"reason": "Black Friday", "ttl": ttl})).await
}

async fn a_freeze_keeps_new_holders_out_of_every_shard(d: &Deployment) {
    let held = Lock::new(d, "prod:held");
    held.hold("t", "mode=shared").await;
    freeze(d, "prod:", "1m").await.expect(201);
    let shown = freeze(d, "prod:", "1h").await.ok().json;
    for refusal in all((0..64).map(|n| d.via(n).post(format!("/locks/prod:{n}")))).await {
        let members = json!({"reason": "Black Friday", "expires_at": shown["expires_at"]});
        refusal.problem(409, "frozen").has(members);
    }
    d.b.post("/multi-locks?names=a&names=prod:b&wait=100ms").await.problem(409, "frozen");
    d.b.post("/locks/a").await.ok();
    d.b.post("/locks/prod").await.ok();
    held.acquire("reader", "mode=shared").await.problem(409, "frozen");
    held.hold("t", "mode=shared&reenter=true").await.has(json!({"count": 2}));
    held.renew("t", "").await.ok();
    held.release("t", "all=true").await.ok();
    held.view().await.has(json!({"locked": false, "freeze": shown}));
    d.b.get("/freezes").await.ok().has(json!({"items": [shown], "next_cursor": null}));

    d.b.delete("/freezes/prod:").await.expect(204);
    d.a.get("/freezes").await.ok().has(json!({"items": []}));
    let grants = all((0..64).map(|n| d.via(n).post(format!("/locks/prod:{n}")))).await;
    assert_eq!(count(&grants, 200), 64);
}

async fn waiters_keep_their_order_and_an_override_passes(d: &Deployment) {
    let lock = Lock::new(d, "prod:a");
    lock.hold("holder", "").await;
    lock.acquire("kept", "keep_place=1m").await.problem(409, "lock_busy");
    lock.release("holder", "").await.ok();
    let next = lock.queue("next", "priority=9").await;
    freeze(d, "prod:", "1h").await.expect(201);

    // The first has its turn already, but has not started its lease.
    lock.acquire("kept", "keep_place=1m").await.problem(409, "frozen");
    lock.hold("hotfix", "override_freeze=true").await;
    let second = lock.queue("second-hotfix", "override_freeze=true").await;
    lock.release("hotfix", "").await.ok();
    second.await.ok();
    lock.release("second-hotfix", "").await.ok();
    let kept = lock.acquire("kept", "wait=20s").spawn();
    lock.view()
        .await
        .has(json!({"locked": false, "waiters": [{"owner": "kept"}, {"owner": "next"}]}));

    d.b.delete("/freezes/prod:").await.expect(204);
    eventually("the end of the freeze serves it", async || kept.is_answered()).await;
    kept.await.ok();
    lock.release("kept", "").await.ok();
    next.await.ok();
}

async fn an_override_passes_a_multi_lock_that_a_freeze_holds_up(d: &Deployment) {
    freeze(d, "prod:", "1h").await.expect(201);
    let multi = d.a.post("/multi-locks?names=db&names=prod:a&owner=both&wait=30s").spawn();
    Lock::new(d, "prod:a").until_waiters(&["both"]).await;
    let db = Lock::new(d, "db");
    db.hold("hotfix", "override_freeze=true&wait=10s").await;
    db.release("hotfix", "").await.ok();
    d.b.delete("/freezes/prod:").await.expect(204);
    multi.await.ok();
}

async fn a_freeze_runs_out_and_the_longest_counts(d: &Deployment) {
    let lock = Lock::new(d, "prod:a");
    let end = freeze(d, "prod", "1s").await.expect(201);
    freeze(d, "prod:", "100ms").await.expect(201);
    let grant = lock.hold("t", "wait=20s").await;
    let late = instant(&grant["acquired_at"]).duration_since(instant(&end["expires_at"]));
    assert!(late.expect("granted during the freeze").as_secs() < 15);
    freeze(d, "prod", "1s").await.expect(201);
}

async fn freezes_are_limited_and_replayed(d: &Deployment) {
    d.a.put("/freezes/a").form("reason=x").await.invalid(&["ttl"]);
    d.a.put("/freezes/a").form("ttl=1h").await.invalid(&["reason"]);
    let put = || d.a.put("/freezes/a").form("reason=x&ttl=1h").idempotency_key("k");
    let first = put().await.expect(201);
    d.b.delete("/freezes/a").await.expect(204);
    assert!(is_replay(&put().await.expect(201).has(first.json)));
    d.b.post("/locks/a").await.ok();

    let hundred = (100..200).map(|n| d.a.put(format!("/freezes/{n}")).form("reason=x&ttl=1h"));
    assert_eq!(count(&in_tens(hundred).await, 201), 100);
    freeze(d, "one-more", "1h").await.invalid(&["100 freezes"]);
    d.a.put("/freezes/100").form("reason=x&ttl=2h").await.ok();
    let page = d.a.get("/freezes?prefix=15&limit=9").await.ok();
    let rest = d.b.get(format!("/freezes?prefix=15&cursor={}", page.str("next_cursor"))).await;
    assert_eq!(rest.ok().each("items", "prefix"), ["159"]);
}
