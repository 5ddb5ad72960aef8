//! Following a Sentinel failover.

use super::topology::{Shape, Topology};
use super::*;

/// A primary with a hold, a waiter and stock, all of which its replicas have.
async fn busy(replicas: usize, flags: &[&str]) -> (Topology, Service, Service, Pending) {
    let topology = Topology::start(Shape::Sentinel { replicas }).await;
    let (a, b) = topology.instances(flags).await;
    a.post("/locks/door").token("t").form("ttl=5m").await.ok();
    a.put("/stock/mug").form("quantity=10").await.expect(201);
    let waiter = b.post("/locks/door").form("wait=1m").spawn();
    until_waiting(&a, "door", 1).await;
    topology.catch_up().await;
    (topology, a, b, waiter)
}

async fn assert_work_goes_on(a: &Client, b: &Client, waiter: Pending) {
    let sale = || b.post("/stock/mug/decrement").idempotency_key("k");
    settled(sale).await.ok().has(json!({"quantity": 9}));
    let grant = settled(|| a.post("/locks/door/renew").token("t")).await.ok();
    assert!(!waiter.is_answered());
    settled(|| a.delete("/locks/door").token("t").idempotency_key("k")).await.ok();
    assert!(waiter.await.ok().int("fence") > grant.int("fence"));
}

#[tokio::test]
async fn a_killed_primary_is_replaced() {
    let (mut topology, a, b, waiter) = busy(2, &["--min-replicas=1"]).await;
    topology.nodes[0].kill();
    assert_work_goes_on(&a, &b, waiter).await;
}

#[tokio::test]
async fn a_frozen_primary_is_replaced_and_not_used_when_it_wakes() {
    let (mut topology, a, b, waiter) = busy(1, &[]).await;
    topology.nodes[0].freeze();
    assert_work_goes_on(&a, &b, waiter).await;
    topology.nodes[0].thaw();
    settled(|| a.post("/stock/mug/decrement").idempotency_key("woken")).await.ok();
    topology.settle().await;
    assert_eq!(quantity(&b, "mug").await, 8);
}

#[tokio::test]
async fn a_planned_failover_is_followed_while_the_old_primary_still_takes_writes() {
    let (topology, a, b, waiter) = busy(1, &[]).await;
    // Sentinel cannot demote it now, so nothing but following Sentinel moves the instances.
    topology.nodes[0].run(&["ACL", "SETUSER", "default", "-slaveof", "-replicaof"]).await;
    topology.fail_over(0).await;
    for (name, via) in [("by-a", &a), ("by-b", &b)] {
        settled(|| via.post(format!("/locks/{name}")).token("t")).await.ok();
    }
    assert_work_goes_on(&a, &b, waiter).await;
    assert_eq!(topology.primaries().await, [0, 1]);
    assert_eq!(topology.nodes[0].lock_keys("by-*").await.len(), 0);
    assert_eq!(topology.nodes[1].lock_keys("by-*").await.len(), 2);
}

#[tokio::test]
async fn with_acknowledged_replicas_planned_failovers_under_load_lose_nothing() {
    let topology = Topology::start(Shape::Sentinel { replicas: 1 }).await;
    let (a, b) = topology.instances(&["--min-replicas=1"]).await;
    assert_nothing_lost_during([&a, &b], async {
        for primary in [0, 1] {
            topology.fail_over(primary).await;
            topology.settle().await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_sentinel_that_missed_the_failover_does_not_lead_back() {
    let (mut topology, a, b, waiter) = busy(1, &[]).await;
    topology.nodes[0].run(&["ACL", "SETUSER", "default", "-slaveof", "-replicaof"]).await;
    let mut stale = topology.sentinels.pop().unwrap();
    // It hears of failovers through the data nodes and its peers. Let it hear neither.
    stale.run(&["SENTINEL", "SET", "main", "rename-command", "SUBSCRIBE", "ECHO"]).await;
    stale.run(&["ACL", "SETUSER", "default", "-publish"]).await;
    for node in &topology.nodes {
        node.run(&["CLIENT", "KILL", "TYPE", "pubsub"]).await;
    }
    topology.fail_over(0).await;
    until_ready(&[&a, &b]).await;
    topology.sentinels.iter_mut().for_each(|sentinel| sentinel.kill());

    assert_work_goes_on(&a, &b, waiter).await;
    a.post("/locks/after").await.ok();
    assert_eq!(topology.nodes[1].lock_keys("after").await.len(), 1);
    let named: (String, u16) = stale.query(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"]).await;
    assert_eq!(named.1, topology.nodes[0].port(), "that Sentinel was meant to be stale");
    stale.kill();
    a.post("/locks/with-no-sentinel-left").await.ok();
}

#[tokio::test]
async fn the_number_in_a_sentinels_url_chooses_the_primarys_database() {
    let topology = Topology::start(Shape::Sentinel { replicas: 0 }).await;
    let flags = topology.flags_by(|sentinel| format!("{}/3", sentinel.url()));
    Service::launch().args(flags).start().await.post("/locks/door").await.ok();
    let databases = topology.nodes[0].query::<String>(&["INFO", "keyspace"]).await;
    assert!(databases.contains("db3:") && !databases.contains("db0:"), "{databases}");

    let other = format!("--sentinel-url={}/4", topology.sentinels[0].url());
    let flags = topology.flags_by(|sentinel| format!("{}/3", sentinel.url()));
    let launch = Service::launch().args(flags).args([other]);
    super::connecting::assert_refused(launch, &["different databases"]).await;
}
