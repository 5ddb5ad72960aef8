//! Seeded changes, snapshots and restarts: the halt says just what a simple model says was lost.

use rand::RngExt;

use super::*;
use seeded::{Seed, seeds};

#[allow(dead_code)]
#[path = "../../model/seeded.rs"]
mod seeded;

/// What has been acknowledged since the last snapshot.
#[derive(Default)]
struct Unsaved {
    has_sale: bool,
    /// The end of each lease. Such instants sort as text.
    lease_ends: Vec<String>,
}

async fn assert_halt(instances: &[Service], lost: &Unsaved) {
    for instance in instances {
        settled(|| instance.get("/halt")).await.ok();
    }
    let halt = instances[0].get("/halt").await.ok();
    let last_end = lost.lease_ends.iter().max();
    let halted = lost.has_sale || last_end.is_some();
    let ends_at = last_end.filter(|_| !lost.has_sale);
    halt.has(json!({"halted": halted, "leases_end_at": last_end, "ends_at": ends_at}));
}

#[tokio::test]
async fn a_halt_covers_what_was_lost_and_no_more() {
    for Seed { mut random, _report } in seeds(3) {
        let mut redis = Redis::with_args(&["--appendonly", "no"]).await;
        let instances = join_all([Service::on(&redis), Service::on(&redis)]).await;
        instances[0].put("/stock/mug").form("quantity=1000").await.expect(201);
        redis.run(&["SAVE"]).await;
        let mut unsaved = Unsaved::default();
        for step in 0..60 {
            let via = &instances[random.random_range(0..instances.len())];
            match random.random_range(0..10) {
                0 => {
                    settled(|| via.post("/stock/mug/decrement")).await.ok();
                    unsaved.has_sale = true;
                }
                1..=5 => {
                    // The store tells only so many lengths apart, and beyond that a halt may last longer.
                    let acquire = format!("/locks/{step}?ttl={}h", random.random_range(1..=5));
                    let grant = settled(|| via.post(&acquire).token("t")).await.ok();
                    unsaved.lease_ends.push(grant.str("expires_at").to_owned());
                }
                6 => drop(via.post("/stock/mug/decrement?amount=2000").await),
                kind => {
                    if kind > 7 {
                        redis.restart().await;
                        assert_halt(&instances, &unsaved).await;
                        via.post("/resume").await.expect(204);
                    }
                    redis.run(&["SAVE"]).await;
                    unsaved = Unsaved::default();
                }
            }
        }
    }
}
