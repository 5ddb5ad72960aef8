//! Locks whose keys another program has changed.

use crate::api::steps::*;

#[tokio::test]
async fn a_damaged_lock_is_shown_counted_and_cleared() {
    let d = &Deployment::redis(&[]).await;
    let redis = d.redis.as_ref().unwrap();
    for name in ["header", "holder", "waiter", "missing", "type"] {
        let lock = Lock::new(d, name);
        let old_fence = lock.hold("holder", "").await.int("fence");
        let waiter = lock.queue("waiter", "").await;
        let holder_id = lock.id_of("holders", "holder").await;
        let waiter_id = lock.id_of("waiters", "waiter").await;
        let key = &redis.query::<Vec<String>>(&["KEYS", &format!("*:lock:{name}")]).await[0];
        match name {
            "header" => redis.run(&["HSET", key, "", "junk"]).await,
            "holder" => redis.run(&["HSET", key, &holder_id, "é"]).await,
            "waiter" => redis.run(&["HSET", key, &waiter_id, ""]).await,
            "missing" => redis.run(&["HDEL", key, &holder_id]).await,
            _ => redis.run(&["SET", key, "not a hash"]).await,
        }

        let refusal = lock.acquire("other", "").await.problem(503, "store_unavailable");
        assert!(refusal.str("detail").contains("all=true"), "{refusal:?}");
        let page = d.a.get(format!("/locks?prefix={name}")).await.ok();
        page.has(json!({"items": [{"name": name, "locked": true, "damaged": true}]}));
        lock.call("GET", "/wait?timeout=0s&until=released").await.problem(409, "lock_busy");

        lock.evict("all=true").await.ok().has(json!({"evicted": 1}));
        assert!(waiter.await.ok().int("fence") > old_fence);
        lock.view().await.has(json!({"damaged": false, "holders": [{"owner": "waiter"}]}));
    }
    let metrics = d.a.get("/metrics").await.ok().text;
    let counted = metrics.lines().find_map(|it| it.strip_prefix("lockstock_lock_damage_total "));
    assert_ne!(counted.unwrap(), "0");
    eventually("it is logged", async || d.services[0].logs().contains("a lock is damaged")).await;
}
