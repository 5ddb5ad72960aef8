//! What stays in Redis.

use crate::api::steps::*;

/// Keys other than each shard's fixed few. The record of an ended freeze stays for some minutes.
async fn leftovers(redis: &Redis) -> Vec<String> {
    let mut keys: Vec<String> = redis.query(&["KEYS", "*"]).await;
    keys.retain(|key| {
        ![
            ":format",
            ":revision",
            ":history",
            ":freezes",
            ":audit-events",
            ":audit:locks",
            ":audit:pools",
            ":audit:store",
        ]
        .iter()
        .any(|fixed| key.ends_with(fixed))
    });
    keys
}

#[tokio::test]
async fn locks_that_have_ended_leave_nothing_behind() {
    let d = &Deployment::redis(&[]).await;
    join_all((0..20).map(async |n| {
        let lock = Lock::new(d, &n.to_string());
        lock.hold("first", "slots=2").await;
        lock.hold("second", "slots=2").await;
        lock.acquire("kept", "wait=50ms&keep_place=1s").await.problem(409, "lock_busy");
        let (evicted, gone) = (lock.queue("evicted", "").await, lock.queue("gone", "").await);
        let last = lock.queue("last", "mode=shared&slots=2&ttl=200ms").await;
        gone.hang_up();
        lock.evict(&format!("id={}", lock.id_of("waiters", "evicted").await)).await.ok();
        evicted.await.problem(409, "evicted");
        lock.release("first", "").await.ok();
        lock.evict("all=true").await.ok();
        last.await.ok();
    }))
    .await;
    d.a.put("/pools/sites").form("size=1").await.expect(201);
    d.a.put("/freezes/frozen").form("reason=x&ttl=300ms").await.expect(201);
    d.a.post("/locks/frozen").form("wait=20s&priority=1&ttl=100ms").await.ok();
    for _ in 0..2 {
        d.b.post("/pools/sites/acquire").form("member=0&wait=20s&ttl=200ms").await.ok();
    }
    eventually("it is unused", async || d.a.delete("/pools/sites").await.status == 204).await;
    d.a.put("/latches/a").form("count=2&ttl=1s").await.expect(201);
    d.a.post("/latches/a/count-down").form("party=p").await;

    // No request comes after this.
    let redis = d.redis.as_ref().unwrap();
    eventually("nothing is left", async || leftovers(redis).await.is_empty()).await;
}

#[tokio::test]
async fn a_lock_that_was_deleted_by_hand_starts_afresh() {
    let d = &Deployment::redis(&[]).await;
    let (lock, redis) = (Lock::new(d, "a"), d.redis.as_ref().unwrap());
    for token in ["old-0", "old-1"] {
        lock.hold(token, "slots=2").await;
    }
    lock.acquire("old-writer", "keep_place=1m").await.problem(409, "lock_busy");
    lock.release("old-0", "").await.ok();
    let hash: Vec<String> = redis.query(&["KEYS", "*:lock:a"]).await;
    redis.run(&["DEL", &hash[0]]).await;

    for slot in 0..2 {
        lock.hold(&format!("new-{slot}"), "slots=2").await.has(json!({"slot": slot}));
    }
    let writer = lock.queue("writer", "").await;
    lock.evict("all=true").await.ok().has(json!({"evicted": 2}));
    writer.await.ok();
}
