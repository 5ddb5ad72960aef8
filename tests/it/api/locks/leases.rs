//! Deadlines and renewal.

use std::time::Duration;

use crate::api::steps::*;

on_every_store!(
    an_ended_hold_cannot_touch_its_successor,
    nothing_revives_an_ended_hold,
    nothing_shortens_a_lease,
    renewal_defaults_to_what_the_acquire_asked_for,
    a_lease_starts_at_the_grant,
);

async fn an_ended_hold_cannot_touch_its_successor(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let old = lock.hold("old", "ttl=200ms").await;
    let new = lock.hold("new", "wait=30s").await;
    assert!(
        instant(&lock.view().await["holders"][0]["acquired_at"]) >= instant(&old["expires_at"])
    );
    lock.renew("old", "ttl=1h").await.problem(410, "not_held");
    lock.release("old", "all=true").await.problem(410, "not_held");
    lock.acquire("old", "").await.problem(409, "lock_busy");
    lock.view().await.has(json!({"holders": [{"owner": "new", "expires_at": new["expires_at"]}]}));
}

async fn nothing_revives_an_ended_hold(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let first = lock.hold("t", "ttl=100ms").await;
    sleep_ms(110).await;
    lock.renew("t", "ttl=1m").await.problem(410, "not_held");
    let second = lock.hold("t", "reenter=true").await.has(json!({"count": 1}));
    assert!(second.int("fence") > first.int("fence"));
}

async fn nothing_shortens_a_lease(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let grant = lock.hold("t", "ttl=5m").await;
    let unchanged =
        json!({"expires_at": grant["expires_at"], "fence": grant["fence"], "token": "t"});
    lock.renew("t", "ttl=100ms").await.ok().has(unchanged.clone());
    lock.hold("t", "ttl=100ms&reenter=true").await.has(unchanged);
    assert_lease(&lock.renew("t", "ttl=1h").await.ok().has(json!({"count": 2})), 3_600_000);
}

async fn renewal_defaults_to_what_the_acquire_asked_for(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let grant = lock.hold("t", "ttl=5m").await;
    sleep_ms(20).await;
    let renewed = lock.renew("t", "").await.ok();
    assert_lease(&renewed, 300_000);
    assert!(instant(&renewed["expires_at"]) > instant(&grant["expires_at"]));

    // One long renewal does not become the default.
    let long = lock.renew("t", "ttl=1h").await.ok();
    sleep_ms(20).await;
    lock.renew("t", "").await.ok().has(json!({"expires_at": long["expires_at"]}));
}

async fn a_lease_starts_at_the_grant(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let first = lock.hold("first", "ttl=500ms").await;
    let second = lock.hold("second", "ttl=1m&wait=30s").await;
    assert!(
        instant(&second["expires_at"]) >= instant(&first["expires_at"]) + Duration::from_secs(60)
    );
}
