//! Locks whose keys another program has changed.

use crate::api::steps::*;
use crate::operate::{logged, metric};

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

#[tokio::test]
async fn waiters_that_leave_a_damaged_lock_try_once_and_log_little() {
    const WAITERS: u64 = 200;
    let redis = Redis::start().await;
    let service = Service::on(&redis).await;
    service.post("/locks/door?ttl=10m").await.ok();
    let wait = |_| service.post("/locks/door?ttl=10m&wait=60s").spawn();
    let waiters = Vec::from_iter((0..WAITERS).map(wait));
    eventually("they queue", async || service.get("/locks/door").await["waiter_count"] == WAITERS)
        .await;
    let key = &redis.query::<Vec<String>>(&["KEYS", "*:lock:door"]).await[0];
    redis.run(&["SET", key, "not a hash"]).await;
    drop(waiters);

    let tries = async || metric(&service, "lockstock_lock_damage_total").await;
    eventually("all have tried to leave", async || tries().await >= WAITERS).await;
    sleep_ms(1500).await;
    assert!(tries().await < 2 * WAITERS, "{} tries", tries().await);
    let lines = service.logs().matches("a lock is damaged: clear").count();
    assert!((1..=6).contains(&lines), "{lines} lines");
}

#[tokio::test]
async fn a_sweep_that_fails_without_damage_is_logged_and_counted() {
    let redis = Redis::start().await;
    let service = Service::on(&redis).await;
    service.post("/locks/door?ttl=2s").await.ok();
    // The sweep cannot read the lock, though nothing is wrong with its keys.
    redis.run(&["ACL", "SETUSER", "default", "-hget", "-hmget"]).await;
    logged(&service, "the upkeep of a lock failed").await;
    assert_ne!(metric(&service, "lockstock_upkeep_failures_total").await, 0);
}
