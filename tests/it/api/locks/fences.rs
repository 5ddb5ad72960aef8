//! A fence is greater than that of every earlier grant of its name.

use crate::api::steps::*;

on_every_store!(fences_rise_however_holds_end, fences_rise_after_the_data_is_lost);

async fn fences_rise_however_holds_end(d: &Deployment) {
    let lock = Lock::new(d, "a");
    let mut grants = vec![lock.hold("released", "").await];
    lock.release("released", "").await.ok();
    grants.push(lock.hold("expired", "ttl=100ms").await);
    grants.push(lock.hold("evicted", "wait=30s").await);
    lock.evict("all=true").await.ok();
    grants.push(lock.hold("reader-1", "mode=shared").await);
    grants.push(lock.hold("reader-2", "mode=shared").await);
    let fences: Vec<_> = grants.iter().map(|grant| grant.int("fence")).collect();
    assert!(
        fences.is_sorted_by(|earlier, later| earlier < later) && fences[4] < 1 << 53,
        "{fences:?}"
    );
}

async fn fences_rise_after_the_data_is_lost(d: &mut Deployment) {
    let before = d.a.post("/locks/a").await.ok();
    match (&d.redis, &d.postgres) {
        (Some(redis), _) => redis.run(&["FLUSHALL"]).await,
        (_, Some(server)) => {
            drop(server.query("TRUNCATE lockstock_shards, lockstock_entries").await)
        }
        _ => *d = Deployment::embedded(&[]).await,
    }
    assert!(d.b.post("/locks/a").await.ok().int("fence") > before.int("fence"));
}
