//! Reads of a store that is too large for one step, and sales among very many expired carts.

use std::time::Instant;

use super::steps::*;

on_every_store!(
    a_large_store_has_true_totals_that_follow_it,
    the_totals_follow_a_lock_through_all_its_states,
    pages_that_take_several_steps_have_each_lock_once,
);

async fn hold_many(d: &Deployment, number: usize) -> Vec<String> {
    let names = Vec::from_iter((0..number).map(|n| format!("job-{n:05}")));
    for names in names.chunks(50) {
        let calls = names.iter().map(|name| d.a.post(format!("/locks/{name}?ttl=1h")));
        assert_eq!(count(&all(calls).await, 200), names.len());
    }
    names
}

/// A busy machine may take longer for a first count than a request waits.
async fn until_totals(d: &Deployment, path: &str, expected: Value) -> Reply {
    eventually_some(&format!("{path} has {expected}"), async || {
        let totals = d.b.get(path).await;
        let mut fields = expected.as_object().unwrap().iter();
        fields.all(|(name, value)| totals[name.as_str()] == *value).then_some(totals)
    })
    .await
}

async fn a_large_store_has_true_totals_that_follow_it(d: &Deployment) {
    let began = Instant::now();
    Lock::new(d, "oldest").hold("first", "").await;
    let oldest = Instant::now();
    hold_many(d, 5120).await;
    for start in (0..9000).step_by(1000) {
        let item = |n| json!({"sku": format!("sku-{n}"), "quantity": n % 2});
        d.a.put("/stock")
            .json(json!({"items": Value::from_iter((start..start + 1000).map(item))}))
            .await
            .ok();
    }
    reserve(d, &[("sku-1", 1)], json!({})).await;

    let at_least = oldest.elapsed().as_millis() as i64;
    let locks = until_totals(d, "/lock-totals", json!({"locks": 5121, "holders": 5121})).await;
    assert!(
        (at_least - 1..=began.elapsed().as_millis() as i64).contains(&locks.int("oldest_hold_ms"))
    );
    let stock = json!({"skus": 9000, "sold_out": 4501, "with_reserved_units": 1});
    until_totals(d, "/stock-totals", stock).await;

    // The count is shared, so its age grows between two requests.
    eventually("a count is used again", async || {
        let first = d.b.get("/lock-totals").await.ok();
        sleep_ms(20).await;
        let second = d.b.get("/lock-totals").await.ok();
        second.int("age_ms") > first.int("age_ms")
            && second["oldest_hold_ms"] == first["oldest_hold_ms"]
    })
    .await;
    Lock::new(d, "oldest").release("first", "").await.ok();
    d.a.delete("/stock/sku-0").await.expect(204);
    until_totals(d, "/lock-totals", json!({"locks": 5120})).await;
    until_totals(d, "/stock-totals", json!({"skus": 8999, "sold_out": 4500})).await;
}

async fn the_totals_follow_a_lock_through_all_its_states(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let check = async |holders: u64, waiters: u64| {
        let locks = u64::from(holders + waiters > 0);
        let expected = json!({"locks": locks, "holders": holders, "waiters": waiters});
        d.b.get("/lock-totals").await.ok().has(expected);
        assert_eq!(d.b.get("/locks").await.ok().each("items", "name").len() as u64, locks);
        let awaited = d.b.get("/locks?sort=waiters").await.ok().each("items", "name");
        assert_eq!(awaited.is_empty(), waiters == 0);
    };
    lock.hold("ann", "mode=shared").await;
    check(1, 0).await;
    lock.hold("bob", "mode=shared").await;
    check(2, 0).await;
    let cyd = lock.queue("cyd", "").await;
    check(2, 1).await;
    lock.release("ann", "").await.ok();
    sleep_ms(300).await;
    let handed_over = Instant::now();
    lock.release("bob", "").await.ok();
    cyd.outcome().await.unwrap().ok();
    check(1, 0).await;
    let oldest_ms = d.b.get("/lock-totals").await.ok().int("oldest_hold_ms");
    assert!(oldest_ms <= handed_over.elapsed().as_millis() as i64 + 1);
    lock.release("cyd", "").await.ok();
    check(0, 0).await;
}

async fn pages_that_take_several_steps_have_each_lock_once(d: &Deployment) {
    let mut names = hold_many(d, 1920).await;
    // These sort right behind the entry of a name that they start with.
    for name in ["job-00999 a", "job-00999!"] {
        Lock::new(d, name).hold("other", "").await;
        names.push(name.into());
    }
    names.sort();
    for (query, text) in [("limit=1000", ""), ("limit=333", ""), ("search=99&limit=7", "99")] {
        let (mut listed, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = d.b.get(format!("/locks?{query}{cursor}")).await.ok();
            listed.extend(page.each("items", "name"));
            let Some(next) = page["next_cursor"].as_str() else { break };
            cursor = format!("&cursor={next}");
        }
        assert_eq!(
            listed,
            Vec::from_iter(names.iter().map(String::as_str).filter(|it| it.contains(text)))
        );
    }
}

#[tokio::test]
async fn a_lock_that_was_deleted_by_hand_and_taken_again_is_counted_once() {
    let d = &Deployment::redis(&[]).await;
    let (lock, redis) = (Lock::new(d, "a"), d.redis.as_ref().unwrap());
    lock.hold("ann", "").await;
    let keys: Vec<String> = redis.query(&["KEYS", "lockstock:*:lock:a"]).await;
    redis.run(&["DEL", &keys[0]]).await;
    sleep_ms(2).await;
    lock.hold("bob", "").await;
    d.b.get("/lock-totals").await.ok().has(json!({"locks": 1, "holders": 1}));
}

/// The lines are written straight into Redis, since so many would take minutes to make and then to clear.
#[tokio::test]
async fn a_sale_does_not_wait_until_all_expired_carts_are_cleared() {
    const CARTS: i64 = 300_000;
    let d = &Deployment::redis(&[]).await;
    create_sku(d, "mug", &format!("quantity={CARTS}")).await;
    let redis = d.redis.as_ref().unwrap();
    let add_lines = "for n = ARGV[1] + 1, ARGV[1] + 10000 do
        redis.call('ZADD', 'lockstock:{stock}:lines:mug', 1, 'cart-' .. n .. ' 1 1 ') end";
    for start in (0..CARTS).step_by(10_000) {
        redis.run(&["EVAL", add_lines, "0", &start.to_string()]).await;
    }
    let make_due = "local sku = cmsgpack.unpack(redis.call('GET', KEYS[1]))
        sku[2], sku[7] = ARGV[1] + 0, 1
        redis.call('SET', KEYS[1], cmsgpack.pack(sku))";
    redis.run(&["EVAL", make_due, "1", "lockstock:{stock}:sku:mug", &CARTS.to_string()]).await;

    let sold = d.a.post("/stock/mug/decrement").await.ok();
    assert!(sold.int("reserved") > 0 && sold.int("quantity") == CARTS - 1, "{sold:?}");
    // This needs them all. It may run out of time, but must never be told that they are sold out.
    let rest = format!("/stock/mug/decrement?amount={}", CARTS - 1);
    let mut last = d.a.post(&rest).await;
    for _ in 0..40 {
        if last.status == 503 {
            last = d.a.post(&rest).await;
        }
    }
    assert!([200, 504].contains(&last.status), "{last:?}");
}
