//! Semaphores with numbered permits.

use crate::api::steps::*;

on_every_store!(
    each_holder_gets_the_lowest_free_slot,
    a_waiter_gets_the_slot_that_was_freed,
    a_second_release_makes_no_extra_permit,
    slots_must_agree,
    a_rush_fills_each_slot_once,
);

async fn each_holder_gets_the_lowest_free_slot(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for slot in 0..4 {
        lock.hold(&format!("t{slot}"), "slots=4")
            .await
            .has(json!({"slot": slot, "mode": "shared"}));
    }
    lock.hold("t1", "slots=4&reenter=true").await.has(json!({"slot": 1, "count": 2}));
    lock.acquire("late", "slots=4")
        .await
        .problem(409, "lock_busy")
        .has(json!({"lock": {"slots": 4}}));
    for token in ["t3", "t0", "t2"] {
        lock.release(token, "").await.ok();
    }
    for slot in [0, 2, 3] {
        lock.hold(&format!("u{slot}"), "slots=4").await.has(json!({"slot": slot}));
    }
}

async fn a_waiter_gets_the_slot_that_was_freed(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t0", "slots=2").await;
    lock.hold("t1", "slots=2").await;
    let (first, second) =
        (lock.queue("first", "slots=2&ttl=200ms").await, lock.queue("second", "slots=2").await);
    lock.release("t1", "").await.ok();
    first.await.ok().has(json!({"slot": 1}));
    second.await.ok().has(json!({"slot": 1}));
    assert_eq!(lock.holders().await, ["second", "t0"]);
}

async fn a_second_release_makes_no_extra_permit(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t0", "slots=2").await;
    lock.hold("t1", "slots=2").await;
    assert_eq!(count(&all((0..8).map(|_| lock.release("t0", ""))).await, 200), 1);
    lock.hold("t2", "slots=2").await;
    lock.acquire("t3", "slots=2").await.problem(409, "lock_busy");
}

async fn slots_must_agree(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.acquire("t", "slots=2&mode=exclusive").await.invalid(&["slots"]);
    for (present, others) in
        [("slots=2", ["slots=3", "mode=shared"]), ("mode=shared", ["slots=1", "slots=2&wait=1m"])]
    {
        lock.hold("holder", present).await;
        for other in others {
            lock.acquire("other", other).await.problem(409, "slots_mismatch");
        }
        lock.release("holder", "").await.ok();
    }

    // Waiters count too, and the number goes with the last of them.
    lock.hold("writer", "").await;
    let waiter = lock.queue("waiter", "slots=2").await;
    lock.acquire("other", "slots=3").await.problem(409, "slots_mismatch");
    waiter.hang_up();
    lock.until_waiters(&[]).await;
    lock.acquire("other", "slots=3").await.problem(409, "lock_busy");
}

async fn a_rush_fills_each_slot_once(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let replies = all((0..60).map(|n| lock.acquire(&format!("t{n}"), "slots=25"))).await;
    let mut slots: Vec<_> = replies.iter().filter_map(|reply| reply["slot"].as_i64()).collect();
    slots.sort_unstable();
    assert_eq!((slots, count(&replies, 409)), (Vec::from_iter(0..25), 35));
}
