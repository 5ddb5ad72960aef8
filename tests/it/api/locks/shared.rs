//! Readers and writers.

use crate::api::steps::*;

on_every_store!(
    adjacent_readers_enter_together,
    readers_do_not_starve_a_writer,
    a_writer_that_leaves_lets_the_readers_behind_it_in,
    each_reader_has_its_own_deadline,
    a_writer_can_downgrade,
    a_reader_cannot_upgrade,
    a_long_run_of_readers_all_enter,
);

async fn adjacent_readers_enter_together(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("holder", "").await;
    let (r1, r2) = (lock.queue("r1", "mode=shared").await, lock.queue("r2", "mode=shared").await);
    let (writer, r3) = (lock.queue("writer", "").await, lock.queue("r3", "mode=shared").await);
    lock.release("holder", "").await.ok();
    r1.await.ok();
    r2.await.ok();
    let waiters =
        json!([{"owner": "writer", "mode": "exclusive"}, {"owner": "r3", "mode": "shared"}]);
    lock.view().await.has(json!({"mode": "shared", "holder_count": 2, "waiters": waiters}));

    lock.release("r1", "").await.ok();
    assert_eq!(lock.holders().await, ["r2"]);
    lock.release("r2", "").await.ok();
    writer.await.ok();
    assert_eq!(lock.waiters().await, ["r3"]);
    lock.release("writer", "").await.ok();
    r3.await.ok();
}

async fn readers_do_not_starve_a_writer(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("r1", "mode=shared").await;
    let writer = lock.queue("writer", "").await;
    lock.acquire("r2", "mode=shared").await.problem(409, "lock_busy");
    lock.acquire("r2", "mode=shared&wait=100ms").await.problem(409, "lock_busy");
    lock.hold("r1", "mode=shared&reenter=true").await;
    lock.release("r1", "all=true").await.ok();
    writer.await.ok();
}

async fn a_writer_that_leaves_lets_the_readers_behind_it_in(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("r1", "mode=shared").await;
    let writer = lock.queue("writer", "").await;
    let r2 = lock.queue("r2", "mode=shared").await;
    writer.hang_up();
    r2.await.ok();
    assert_eq!(lock.holders().await, ["r1", "r2"]);
}

async fn each_reader_has_its_own_deadline(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let long = lock.hold("long", "mode=shared").await;
    lock.hold("short", "mode=shared&ttl=100ms").await;
    lock.until_holders(&["long"]).await;
    lock.view().await.has(json!({"holders": [{"expires_at": long["expires_at"]}]}));

    // A reader that keeps renewing does not keep a dead one alive.
    lock.hold("dead", "mode=shared&ttl=300ms").await;
    eventually("the dead reader is gone", async || {
        lock.renew("long", "").await.ok();
        lock.holders().await == ["long"]
    })
    .await;
    lock.release("long", "").await.ok();
    lock.hold("writer", "").await;
}

async fn a_writer_can_downgrade(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let fence = lock.hold("t", "").await["fence"].clone();
    lock.release("t", "mode=shared").await.problem(410, "not_held");
    let (reader, writer) =
        (lock.queue("reader", "mode=shared").await, lock.queue("writer", "").await);

    let both = json!({"mode": "exclusive", "count": 2, "fence": fence});
    lock.hold("t", "mode=shared&reenter=true").await.has(both.clone());
    lock.release("t", "").await.invalid(&["mode", "all"]);
    lock.view().await.has(json!({"mode": "exclusive", "holders": [both], "waiter_count": 2}));

    lock.release("t", "mode=exclusive").await.ok().has(json!({"count": 1}));
    reader.await.ok();
    lock.renew("t", "").await.ok().has(json!({"mode": "shared", "count": 1, "fence": fence}));
    lock.acquire("t", "reenter=true").await.problem(409, "upgrade_refused");
    lock.release("reader", "").await.ok();
    assert_eq!(lock.waiters().await, ["writer"]);
    lock.release("t", "").await.ok();
    writer.await.ok();
}

async fn a_reader_cannot_upgrade(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let grant = lock.hold("t", "mode=shared&ttl=1m").await;
    for fields in ["wait=10m", "wait=10m&reenter=true"] {
        within("the refusal comes", lock.acquire("t", fields))
            .await
            .problem(409, "upgrade_refused");
    }
    lock.release("t", "mode=exclusive").await.problem(410, "not_held");
    let holder = json!({"mode": "shared", "count": 1, "expires_at": grant["expires_at"]});
    lock.view().await.has(json!({"holders": [holder], "waiters": []}));
}

/// More than one script hands over at a time.
async fn a_long_run_of_readers_all_enter(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("writer", "").await;
    let readers: Vec<_> =
        (0..300).map(|n| lock.acquire(&format!("r{n}"), "mode=shared&wait=1m").spawn()).collect();
    eventually("all wait", async || lock.view().await["waiter_count"] == 300).await;
    lock.release("writer", "").await.ok();
    for reader in readers {
        reader.await.ok();
    }
    lock.view().await.has(json!({"holder_count": 300, "waiter_count": 0}));
}
