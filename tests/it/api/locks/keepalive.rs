//! The watchdog.

use std::time::SystemTime;

use crate::api::steps::*;

on_every_store!(
    a_stream_renews_until_it_closes,
    a_stream_ends_with_its_hold,
    a_stream_ends_at_its_max,
    a_downgraded_hold_is_still_renewed,
    a_stream_does_not_adopt_a_later_hold,
    a_stream_is_not_silent_on_a_long_lease,
);

async fn keep_alive(lock: &Lock, fields: &str) -> Events {
    lock.call("POST", "/keepalive").token("t").form(fields).events().await
}

async fn assert_ends(mut stream: Events, reason: &str) {
    assert_eq!(stream.until("ended").await["reason"], reason);
    assert!(stream.next().await.is_none());
}

async fn a_stream_renews_until_it_closes(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.call("POST", "/keepalive").token("t").await.problem(410, "not_held");
    let grant = lock.hold("t", "ttl=2s").await;
    let mut stream = keep_alive(&lock, "").await;
    while SystemTime::now() < instant(&grant["expires_at"]) {
        stream.until("renewed").await;
    }
    let last = lock.view().await.has(json!({"holders": [{"fence": grant["fence"]}]}));
    drop(stream);

    // The lease runs out. It is not released early.
    lock.hold("next", "wait=30s").await;
    assert!(
        instant(&lock.view().await["holders"][0]["acquired_at"])
            >= instant(&last["holders"][0]["expires_at"])
    );
}

async fn a_stream_ends_with_its_hold(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for end in [lock.release("t", ""), lock.evict("all=true")] {
        lock.hold("t", "ttl=1h").await;
        let stream = keep_alive(&lock, "").await;
        end.await.ok();
        assert_ends(stream, "not_held").await;
        lock.assert_free().await;
    }
}

async fn a_stream_ends_at_its_max(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t", "").await;
    lock.call("POST", "/keepalive?max=25h").token("t").await.invalid(&["max"]);
    assert_ends(keep_alive(&lock, "max=300ms").await, "max").await;
    assert_eq!(lock.holders().await, ["t"]);
}

async fn a_downgraded_hold_is_still_renewed(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t", "ttl=2s").await;
    let mut stream = keep_alive(&lock, "").await;
    let both = lock.hold("t", "ttl=2s&mode=shared&reenter=true").await;
    lock.release("t", "mode=exclusive").await.ok();
    while SystemTime::now() < instant(&both["expires_at"]) {
        stream.until("renewed").await;
    }
    lock.view().await.has(json!({"holders": [{"mode": "shared", "fence": both["fence"]}]}));
}

/// Else a renewal that races a release goes on for ever, for a job that brings the same token again.
async fn a_stream_does_not_adopt_a_later_hold(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t", "ttl=3s").await;
    let stream = keep_alive(&lock, "").await;
    lock.release("t", "").await.ok();
    lock.hold("t", "ttl=2s").await;
    assert_ends(stream, "not_held").await;
    lock.until_free().await;
}

async fn a_stream_is_not_silent_on_a_long_lease(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t", "ttl=1h").await;
    let mut stream = keep_alive(&lock, "").await;
    for _ in 0..2 {
        assert!(within("the stream speaks", stream.next_block()).await.is_some());
    }
}

async fn behind_proxy(ttl: &str) -> (Redis, Proxy, Service, Events) {
    let redis = Redis::start().await;
    let proxy = Proxy::to(redis.address()).await;
    let service = Service::launch().redis(&proxy.redis_url()).start().await;
    service.post("/locks/a").token("t").form(format!("ttl={ttl}")).await.ok();
    let stream = service.post("/locks/a/keepalive").token("t").events().await;
    (redis, proxy, service, stream)
}

#[tokio::test]
async fn a_failed_renewal_does_not_stop_later_ones() {
    let (_redis, proxy, service, mut stream) = behind_proxy("9s").await;
    let first = stream.until("renewed").await;
    proxy.refuse();
    // Past the next renewal, which is due after a third of the lease.
    sleep_ms(3300).await;
    proxy.heal();
    assert!(instant(&stream.until("renewed").await["expires_at"]) > instant(&first["expires_at"]));
    service.post("/locks/a/renew").token("t").await.ok();
}

#[tokio::test]
async fn a_job_that_is_cut_off_is_told_before_another_has_the_lock() {
    let (redis, proxy, _service, stream) = behind_proxy("4s").await;
    let other = Service::on(&redis).await;
    proxy.black_hole();
    let successor = other.post("/locks/a").form("wait=30s").spawn();
    assert_ends(stream, "store_unavailable").await;
    assert!(!successor.is_answered());
    successor.await.ok();
}
