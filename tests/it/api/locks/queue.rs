//! First come, first served, and the ways to leave.

use std::time::Instant;

use crate::api::steps::*;

on_every_store!(
    ten_waiters_are_served_in_arrival_order,
    a_try_never_passes_a_waiter,
    a_waiter_that_hangs_up_costs_the_next_nothing,
    a_waiter_that_times_out_has_left,
    a_waiter_outlasts_the_limit_on_silence,
    expiry_hands_over_down_the_queue,
    a_hang_up_around_a_grant_strands_no_lease,
    a_view_shows_the_first_hundred,
);

async fn ten_waiters_are_served_in_arrival_order(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let mut grant = lock.hold("holder", "").await;
    let tokens: Vec<_> = (0..10).map(|n| format!("w{n}")).collect();
    let mut waiters = Vec::new();
    for (n, token) in tokens.iter().enumerate() {
        waiters.push(lock.through(d.via(n)).queue(token, "").await);
    }
    let view = lock.call("GET", "").token("w3").await.ok().has(json!({"waiter_count": 10}));
    assert_eq!(view.each("waiters", "mine").iter().position(|mine| mine == true), Some(3));
    assert!(view.each("waiters", "since").iter().map(instant).is_sorted());

    for (n, waiter) in waiters.into_iter().enumerate() {
        assert_eq!(lock.waiters().await, tokens[n..]);
        lock.release(grant.str("token"), "").await.ok();
        let next = waiter.await.ok();
        assert!(next.int("fence") > grant.int("fence"));
        grant = next;
    }
}

async fn a_try_never_passes_a_waiter(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t0", "").await;
    for n in 0..20 {
        let waiter = lock.queue(&format!("t{}", n + 1), "").await;
        let tries = all((0..4).map(|_| lock.acquire("barger", "")));
        let (released, tries) =
            tokio::join!(lock.release(&format!("t{n}"), "").into_future(), tries);
        assert_eq!((released.status, count(&tries, 409)), (200, 4));
        waiter.await.ok();
    }
}

async fn a_waiter_that_hangs_up_costs_the_next_nothing(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let gone = lock.queue("gone", "wait=10m").await;
    let next = lock.queue("next", "").await;
    gone.hang_up();
    lock.until_waiters(&["next"]).await;
    lock.release("holder", "").await.ok();
    next.await.ok();
}

async fn a_waiter_that_times_out_has_left(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let start = Instant::now();
    let refusal = lock.acquire("waiter", "wait=300ms").await.problem(409, "lock_busy");
    assert!(start.elapsed().as_millis() >= 300);
    refusal.has(json!({"lock": {"holders": [{"owner": "holder"}], "waiters": []}}));
    lock.release("holder", "").await.ok();
    lock.assert_free().await;
}

/// A waiter that is unheard for 5 s is dropped, so this one must be heard.
async fn a_waiter_outlasts_the_limit_on_silence(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let (first, second) = (lock.queue("first", "").await, lock.queue("second", "").await);
    let before = lock.view().await;
    sleep_ms(7000).await;
    lock.view().await.has(json!({"waiters": before["waiters"]}));
    lock.release("holder", "").await.ok();
    first.await.ok();
    lock.release("first", "").await.ok();
    second.await.ok();
}

async fn expiry_hands_over_down_the_queue(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let mut waiters = Vec::new();
    for n in 0..4 {
        waiters.push(lock.queue(&format!("w{n}"), "ttl=100ms").await);
    }
    lock.release("holder", "").await.ok();
    let grants = join_all(waiters.into_iter().map(async |waiter| waiter.await.ok())).await;
    assert!(grants.is_sorted_by_key(|grant| grant.int("fence")), "{grants:?}");
}

/// The waiter hangs up first, so its grant can reach nobody, whichever the service hears of first.
async fn a_hang_up_around_a_grant_strands_no_lease(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t0", "").await;
    for n in 0..30 {
        let gone = lock.queue("gone", "wait=10m").await;
        let next = lock.queue(&format!("t{}", n + 1), "").await;
        gone.hang_up();
        tokio::task::yield_now().await;
        lock.release(&format!("t{n}"), "").await.ok();
        next.await.ok();
    }
}

async fn a_view_shows_the_first_hundred(d: &Deployment) {
    let lock = Lock::new(d, "a");
    all((0..105).map(|n| lock.acquire(&format!("r{n}"), "mode=shared"))).await;
    let _first = lock.queue("first", "").await;
    let _rest: Vec<_> =
        (0..104).map(|n| lock.acquire(&format!("w{n}"), "wait=30s").spawn()).collect();
    eventually("all wait", async || lock.view().await["waiter_count"] == 105).await;
    let view = lock.view().await.has(json!({"holder_count": 105}));
    assert_eq!((view.each("holders", "id").len(), view.each("waiters", "id").len()), (100, 100));
    assert_eq!(view["waiters"][0]["owner"], "first");
}
