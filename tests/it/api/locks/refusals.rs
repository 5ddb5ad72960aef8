//! A refusal changes nothing, and neither does a grant that is taken back.

use std::cell::Cell;

use crate::api::steps::*;

on_every_store!(
    a_refused_acquire_starts_no_history,
    a_refused_multi_lock_outdates_nobody,
    a_multi_lock_that_a_later_name_refuses_does_not_wait,
    a_multi_lock_refused_at_its_last_step_leaves_nothing,
    a_grant_outdates_those_that_it_passed,
);

/// Only a name with a history notes a waiter that did not ask for one.
async fn has_history(d: &Deployment, name: &str) -> bool {
    let queued = async || {
        d.a.get(format!("/events?name={name}&type=queued")).await.ok().each("items", "type").len()
    };
    let before = queued().await;
    Lock::new(d, name).acquire("probe", "wait=20ms").await.problem(409, "lock_busy");
    queued().await > before
}

async fn a_refused_acquire_starts_no_history(d: &Deployment) {
    let lock = Lock::new(d, "b");
    lock.hold("holder", "sequence=2").await;
    for (fields, code) in
        [("", "lock_busy"), ("&wait=20ms", "lock_busy"), ("&sequence=1", "outdated")]
    {
        lock.acquire("refused", &format!("history=400d{fields}")).await.problem(409, code);
    }
    d.a.post("/multi-locks?names=a&names=b&history=400d").await.problem(409, "lock_busy");
    Lock::new(d, "a").hold("holder", "").await;
    assert!(!has_history(d, "a").await && !has_history(d, "b").await);
    lock.hold("holder", "history=1h").await;
    assert!(has_history(d, "b").await);
}

/// The multi-lock passes the older waiter at `a`, and so has its turn there at once.
async fn a_refused_multi_lock_outdates_nobody(d: &Deployment) {
    let first = Lock::new(d, "a");
    first.hold("reader", "mode=shared").await;
    let older = first.queue("older", "sequence=1").await;
    Lock::new(d, "b").hold("writer", "").await;
    for wait in ["0", "50ms"] {
        let multi = d.a.post("/multi-locks?names=a&names=b&sequence=2&mode=shared&priority=1");
        multi.form(format!("wait={wait}")).await.problem(409, "lock_busy");
    }
    first.release("reader", "").await.ok();
    older.await.ok();
}

async fn a_multi_lock_that_a_later_name_refuses_does_not_wait(d: &Deployment) {
    let first = Lock::new(d, "a");
    first.hold("holder", "").await;
    let _older = first.queue("older", "sequence=1").await;
    Lock::new(d, "b").hold("t", "mode=shared").await;
    let multi = d.a.post("/multi-locks?names=a&names=b&sequence=2&wait=1s").token("t");
    multi.await.problem(409, "upgrade_refused");
    assert_eq!(first.waiters().await, ["older"]);
}

/// The eviction must come between the request's two rounds, so it is sent without a pause.
async fn a_multi_lock_refused_at_its_last_step_leaves_nothing(d: &Deployment) {
    let last = Lock::new(d, "z");
    last.hold("t", "").await;
    let evict = format!("id={}", last.id_of("holders", "t").await);
    let is_done = Cell::new(false);
    let meddle = async || {
        while !is_done.get() {
            last.evict(&evict).await.ok();
        }
    };
    let acquire = async {
        let (mut refusals, mut round) = (0, 0);
        while refusals < 5 {
            round += 1;
            let (free, held) = (format!("free-{round}"), format!("held-{round}"));
            let before = Lock::new(d, &held).hold("t", "ttl=1m&sequence=1").await;
            let multi = d.a.post(format!("/multi-locks?names={free}&names={held}&names=z"));
            let answer = multi.token("t").form("ttl=1h&sequence=2&history=400d").await;
            if answer.status != 200 {
                answer.problem(409, "evicted");
                let holders = json!([{"expires_at": before["expires_at"]}]);
                Lock::new(d, &held).view().await.has(json!({"sequence": 1, "holders": holders}));
                Lock::new(d, &free).hold("older", "sequence=1").await;
                assert!(!has_history(d, &free).await && !has_history(d, &held).await);
                refusals += 1;
            }
        }
        is_done.set(true);
    };
    within("5 requests are evicted", async { tokio::join!(acquire, meddle(), meddle()) }).await;
}

async fn a_grant_outdates_those_that_it_passed(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("reader", "mode=shared").await;
    let older = lock.queue("older", "sequence=1&keep_place=1m").await;
    lock.acquire("kept", "sequence=1&keep_place=1m").await.problem(409, "lock_busy");
    lock.hold("newer", "sequence=2&mode=shared&priority=1").await;
    older.await.problem(409, "outdated").has(json!({"latest": 2}));
    lock.until_waiters(&[]).await;
}

#[tokio::test]
async fn a_grant_whose_reply_was_lost_leaves_no_sequence_and_no_history() {
    let redis = Redis::start().await;
    let proxy = Proxy::to(redis.address()).await;
    let cut_off = Service::launch().args(["--redis-url", &proxy.redis_url()]).start().await;
    let d = &Deployment::two_instances(&["--redis-url", &redis.url()]).await;
    let lock = Lock::new(d, "a");
    // The acquire is not sent at all if an earlier call is waiting for its lost reply.
    eventually("the reply to a grant is lost", async || {
        eventually("it serves", async || cut_off.post("/locks/b").token("t").await.status == 200)
            .await;
        proxy.drop_replies();
        let lost = cut_off.post("/locks/a?ttl=10m&sequence=7&history=400d").await;
        assert!(matches!(lost.status, 503 | 504), "{lost:?}");
        proxy.heal();
        !d.a.get("/events?name=a").await.ok().each("items", "type").is_empty()
    })
    .await;
    lock.until_free().await;
    lock.hold("older", "sequence=6").await;
    assert!(!has_history(d, "a").await);
}

/// A read after the grant could fail, and leave the pool held under a token that nobody got.
#[tokio::test]
async fn the_grant_of_a_whole_pool_is_answered_although_the_pool_cannot_be_read() {
    let d = &Deployment::redis(&[]).await;
    let (lock, redis) = (Lock::new(d, "sites"), d.redis.as_ref().unwrap());
    d.a.put("/pools/sites").form("members=a&members=b").await.expect(201);
    lock.hold("holder", "").await;
    let whole = d.a.post("/pools/sites/acquire?mode=exclusive&wait=20s&owner=whole").spawn();
    lock.until_waiters(&["whole"]).await;
    // The pool's view needs this field, and an exclusive grant does not.
    let hash: Vec<String> = redis.query(&["KEYS", "*:lock:sites"]).await;
    redis.run(&["HSET", &hash[0], "members", "1"]).await;
    lock.release("holder", "").await.ok();
    whole.await.ok().has(json!({"members": ["a", "b"]}));
}
