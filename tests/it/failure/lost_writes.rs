//! A store that goes back in time.

use super::topology::{Shape, Topology};
use super::*;

const ALARM: &str = "went back in time";

async fn rollbacks(instance: &Client) -> u64 {
    let page = instance.get("/metrics").await.ok().text;
    let count = page.lines().find_map(|line| line.strip_prefix("lockstock_store_rollbacks_total "));
    count.unwrap().parse().unwrap()
}

async fn until_alarmed(service: &Service) {
    eventually("the loss is counted", async || rollbacks(service).await > 0).await;
    let is_alarm = |line: &str| line.contains("ERROR") && line.contains(ALARM);
    eventually("the loss is logged", async || service.logs().lines().any(is_alarm)).await;
}

#[tokio::test]
async fn an_empty_restart_is_reported_once_and_a_whole_one_is_not() {
    let mut redis = Redis::start().await;
    let service = Service::on(&redis).await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    redis.restart().await;
    assert_eq!((quantity(&service, "mug").await, rollbacks(&service).await), (10, 0));

    redis.restart_empty().await;
    until_alarmed(&service).await;
    settled(|| service.put("/stock/mug").form("quantity=10")).await.expect(201);
    assert_eq!(rollbacks(&service).await, 1);
}

#[tokio::test]
async fn a_failover_to_a_replica_that_lacks_one_sale_is_reported() {
    let topology = Topology::start(Shape::Cluster { replicas: 1 }).await;
    let service = topology.launch().start().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    topology.catch_up().await;
    let primary = topology.owner_of(topology.slot_of("{stock}").await).await;
    let replica = topology.replicas_of(primary).await[0];
    topology.nodes[replica].cut_replication().await;
    service.post("/stock/mug/decrement").await.ok();
    topology.fail_over_in_cluster(replica, &["TAKEOVER"]).await;
    until_alarmed(&service).await;
    assert_eq!(quantity(&service, "mug").await, 10);
}

async fn busy_instances_raise_no_alarm(d: &Deployment) {
    d.a.put("/stock/mug").form("quantity=1000").await.expect(201);
    join_all((0..32).map(async |caller| {
        for round in 0..10 {
            d.via(caller).post("/stock/mug/decrement").await.ok();
            d.via(caller).post(format!("/locks/{caller}-{round}")).await.ok();
            d.via(caller).get("/stock/mug").await.ok();
        }
    }))
    .await;
    assert_eq!((rollbacks(&d.a).await, rollbacks(&d.b).await), (0, 0));
}

on_every_store!(busy_instances_raise_no_alarm);

#[tokio::test]
async fn reads_and_refusals_write_nothing() {
    let redis = Redis::start().await;
    let service = Service::on(&redis).await;
    service.put("/stock/mug").form("quantity=0").await.expect(201);
    let changes = async || {
        let info = redis.query::<redis::InfoDict>(&["INFO"]).await;
        info.get::<u64>("rdb_changes_since_last_save").unwrap()
    };
    let before = changes().await;
    for route in ["/readyz", "/stock/mug", "/locks", "/locks/door"] {
        service.get(route).await.ok();
    }
    service.post("/stock/mug/decrement").await.problem(409, "insufficient_stock");
    assert_eq!(changes().await, before);
}
