//! Cluster: spreading, failover and resharding.

use super::topology::{Shape, Topology};
use super::*;

async fn hold_many(via: &Client, names: &[String]) {
    let fields = json!({"names": names, "ttl": "5m"});
    via.post("/multi-locks").token("t").json(fields).await.ok();
}

async fn assert_still_held(via: &Client, names: &[String]) {
    settled(|| via.post("/multi-locks/renew").token("t").json(json!({"names": names}))).await.ok();
}

/// Each has the same hash tag, which must not choose its slot.
fn names() -> Vec<String> {
    (0..60).map(|n| format!("{{tag}}{n}")).collect()
}

#[tokio::test]
async fn locks_spread_over_all_primaries_from_one_seed() {
    let topology = Topology::start(Shape::Cluster { replicas: 0 }).await;
    let service = Service::launch().args(["--cluster-url", &topology.nodes[1].url()]).start().await;
    hold_many(&service, &names()).await;
    for node in &topology.nodes {
        let share = node.lock_keys("*").await.len();
        assert!((10..=30).contains(&share), "one primary has {share} of 60 locks");
    }
}

#[tokio::test]
async fn a_killed_primary_is_replaced_even_if_it_was_the_only_seed() {
    let mut topology = Topology::start(Shape::Cluster { replicas: 1 }).await;
    let stock_owner = topology.owner_of(topology.slot_of("{stock}").await).await;
    let seed = topology.nodes[stock_owner].url();
    let service = Service::launch().args(["--cluster-url", &seed]).start().await;
    hold_many(&service, &names()).await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    let wait =
        |name: &String| service.post(format!("/locks/{}", encode(name))).form("wait=1m").spawn();
    let waiters: Vec<_> = names().iter().map(wait).collect();
    topology.catch_up().await;

    topology.nodes[stock_owner].kill();
    let sale = || service.post("/stock/mug/decrement").idempotency_key("k");
    settled(sale).await.ok().has(json!({"quantity": 9}));
    assert_still_held(&service, &names()).await;
    assert!(!waiters.iter().any(Pending::is_answered));
    let release = || service.post("/multi-locks/release").token("t").idempotency_key("k");
    settled(|| release().json(json!({"names": names()}))).await.ok();
    for waiter in waiters {
        waiter.await.ok();
    }
}

#[tokio::test]
async fn planned_failovers_under_load_lose_nothing() {
    let topology = Topology::start(Shape::Cluster { replicas: 1 }).await;
    let (a, b) = topology.instances(&[]).await;
    assert_nothing_lost_during([&a, &b], async {
        for primary in topology.primaries().await {
            topology.fail_over(primary).await;
            topology.settle().await;
        }
    })
    .await;
}

#[tokio::test]
async fn resharding_under_load_loses_nothing() {
    let topology = Topology::start(Shape::Cluster { replicas: 0 }).await;
    let (a, b) = topology.instances(&[]).await;
    hold_many(&a, &names()).await;
    assert_nothing_lost_during([&a, &b], async {
        for slot in topology.slots_in_use("lockstock:*").await {
            let migration = topology.migrate(slot).await;
            migration.move_keys(1).await;
            sleep_ms(10).await;
            migration.finish().await;
        }
    })
    .await;
    assert_still_held(&b, &names()).await;
}

#[tokio::test]
async fn a_half_moved_slot_is_an_outage_of_that_slot_alone() {
    let topology = Topology::start(Shape::Cluster { replicas: 0 }).await;
    let service = topology.launch().start().await;
    let items = json!([{"sku": "cap", "quantity": 5}, {"sku": "mug", "quantity": 5}]);
    service.put("/stock").json(json!({"items": items})).await.ok();
    let lines = json!([{"sku": "cap", "amount": 1}, {"sku": "mug", "amount": 1}]);
    let buy = || service.post("/reservations").json(json!({"items": lines, "commit": true}));

    let migration = topology.migrate(topology.slot_of("{stock}").await).await;
    migration.move_keys(2).await;
    buy().await.problem(503, "store_unavailable");
    service.post("/locks/door").await.ok();
    migration.finish().await;
    buy().await.expect(201);
    assert_eq!(service.get("/stock").await.ok().each("items", "quantity"), [4, 4]);
}
