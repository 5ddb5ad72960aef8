//! Waiting for replicas, by default and with `--min-replicas`.

use super::topology::{Shape, Topology};
use super::*;

async fn start(replicas: usize, wanted: &str) -> (Topology, Service) {
    let topology = Topology::start(Shape::Primary { replicas }).await;
    let service = topology.launch().args(["--min-replicas", wanted]).start().await;
    service.put("/stock/mug").form("quantity=1000").await.expect(201);
    (topology, service)
}

async fn until_logged(service: &Service, words: &str, times: usize) {
    eventually(words, async || service.logs().matches(words).count() == times).await;
}

/// With the replica frozen, a sale succeeds only once the wait for that has run out.
async fn assert_a_sale_waits(topology: &mut Topology, service: &Service) {
    let before = quantity(service, "mug").await;
    topology.nodes[1].freeze();
    let began = std::time::Instant::now();
    service.post("/stock/mug/decrement").await.ok().has(json!({"quantity": before - 1}));
    let waited = began.elapsed();
    assert!(waited.as_millis() >= 500, "answered after {waited:?}");
}

#[tokio::test]
async fn by_default_a_success_waits_for_the_replicas_that_keep_up() {
    let mut topology = Topology::start(Shape::Primary { replicas: 1 }).await;
    let service = topology.launch().start().await;
    service.put("/stock/mug").form("quantity=1000").await.expect(201);
    for round in 1..=2 {
        assert_a_sale_waits(&mut topology, &service).await;
        until_logged(&service, "left out until it has caught up", round).await;
        service.get("/readyz").await.ok();
        for _ in 0..100 {
            service.post("/stock/mug/decrement").await.ok();
        }
        topology.nodes[1].thaw();
        until_logged(&service, "has caught up: successes wait for it", round).await;
    }
}

#[tokio::test]
async fn with_0_no_success_waits() {
    let (topology, service) = start(1, "0").await;
    service.post("/stock/mug/decrement").await.ok();
    let statistics = topology.nodes[0].query::<String>(&["INFO", "commandstats"]).await;
    assert!(!statistics.contains("cmdstat_wait"), "{statistics}");
}

#[tokio::test]
async fn by_default_a_server_that_forbids_waiting_still_serves() {
    let topology = Topology::start(Shape::Primary { replicas: 1 }).await;
    topology.nodes[0].run(&["ACL", "SETUSER", "default", "-wait"]).await;
    let service = topology.launch().start().await;
    service.put("/stock/mug").form("quantity=1").await.expect(201);
    until_logged(&service, "does not allow WAIT", 1).await;
}

#[tokio::test]
async fn losing_a_write_that_was_never_acknowledged_halts_nothing() {
    let topology = Topology::start(Shape::Cluster { replicas: 1 }).await;
    let service = topology.launch().args(["--min-replicas=1"]).start().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    let primary = topology.owner_of(topology.slot_of("{stock}").await).await;
    let replica = topology.replicas_of(primary).await[0];
    topology.nodes[replica].cut_replication().await;
    service.post("/stock/mug/decrement").await.problem(504, "outcome_unknown");
    assert_eq!(quantity(&service, "mug").await, 9);
    topology.fail_over_in_cluster(replica, &["TAKEOVER"]).await;
    eventually("the sale is lost", async || quantity(&service, "mug").await == 10).await;
    settled(|| service.get("/halt")).await.ok().has(json!({"halted": false}));
}

#[tokio::test]
async fn with_a_replica_frozen_no_write_or_repeat_succeeds() {
    let (mut topology, service) = start(1, "1").await;
    service.post("/locks/held").token("t").form("ttl=5m").await.ok();
    service.post("/locks/freed").token("t").form("ttl=5m").await.ok();
    service.post("/locks/evicted").form("ttl=5m").await.ok();
    service.put("/latches/done").form("count=5").await.expect(201);
    let basket = json!({"items": [{"sku": "mug", "amount": 1}]});
    let held = service.post("/reservations").json(basket.clone()).await.expect(201);
    let writes = || {
        [
            service.post("/locks/door").token("t").form("ttl=5m"),
            service.post("/multi-locks").token("t").form("names=x&names=y&ttl=5m"),
            service.post("/locks/held/renew").token("t"),
            service.delete("/locks/freed").token("t").idempotency_key("k"),
            service.post("/locks/evicted/evict").form("all=true"),
            service.post("/stock/mug/decrement").idempotency_key("k"),
            service.put("/stock/cap").form("quantity=1"),
            service.post("/reservations").json(basket.clone()).idempotency_key("k"),
            service.post(format!("/reservations/{}/commit", held.str("id"))),
            service.post("/latches/done/count-down").form("party=one"),
        ]
    };
    let send_all = async || join_all(writes().map(Call::into_future)).await;

    topology.nodes[1].freeze();
    // A write is applied, with a 504, only until the service has seen that the replica is gone.
    let (first, second) = (send_all().await, send_all().await);
    assert!(
        first.iter().chain(&second).all(|it| matches!(it.status, 503 | 504)),
        "{first:?} {second:?}"
    );
    for keyed in [3, 5, 7] {
        assert_eq!(second[keyed].status, first[keyed].status, "{:?}", second[keyed]);
    }
    topology.nodes[1].thaw();
    topology.catch_up().await;
    until_ready(&[&service]).await;
    for answer in send_all().await {
        assert!(answer.status < 300, "{answer:?}");
    }
    service.get("/stock/mug").await.has(json!({"quantity": 998, "reserved": 1}));
}

#[tokio::test]
async fn waiting_for_replicas_stalls_neither_reads_nor_other_writes() {
    let (mut topology, service) = start(1, "1").await;
    topology.nodes[1].freeze();
    topology.nodes[0].run(&["CONFIG", "RESETSTAT"]).await;
    let sales: Vec<_> = (0..100).map(|_| service.post("/stock/mug/decrement").spawn()).collect();
    // Writes have run, and a read has been answered, while Redis still holds a `WAIT` open.
    eventually("a read passes the writes", async || quantity(&service, "mug").await < 1000).await;
    let is_waiting = async || topology.nodes[0].info("blocked_clients").await == "1";
    eventually("one connection waits", is_waiting).await;
    let mut applied = 0;
    for sale in sales {
        let status = sale.await.status;
        assert!(matches!(status, 503 | 504), "{status}");
        applied += i64::from(status == 504);
    }
    assert_eq!(quantity(&service, "mug").await, 1000 - applied);
    let statistics = topology.nodes[0].query::<String>(&["INFO", "commandstats"]).await;
    let waits = statistics.split_once("cmdstat_wait:calls=").unwrap().1.split(',').next().unwrap();
    assert!(waits.parse::<u32>().unwrap() < 10, "{waits} WAITs for 100 writes");
}

#[tokio::test]
async fn enough_replicas_are_enough() {
    let (mut topology, service) = start(2, "1").await;
    topology.nodes[1].freeze();
    service.post("/locks/door").await.ok();
    topology.nodes[0].kill();
    assert_eq!(topology.nodes[2].lock_keys("door").await.len(), 1);
}

#[tokio::test]
async fn a_waiter_is_not_told_of_a_grant_that_replicas_lack() {
    let (topology, service) = start(1, "1").await;
    service.post("/locks/door").token("t").form("ttl=5m").await.ok();
    let waiter = service.post("/locks/door").form("wait=3s").spawn();
    until_waiting(&service, "door", 1).await;
    topology.nodes[1].cut_replication().await;
    service.delete("/locks/door").token("t").await.problem(504, "outcome_unknown");
    let answer = waiter.await;
    assert!(matches!(answer.status, 503 | 504), "{answer:?}");
}

#[tokio::test]
async fn with_the_replica_gone_new_work_is_refused_unapplied() {
    let (mut topology, service) = start(1, "1").await;
    let sale = |via: &Client, key| via.post("/stock/mug/decrement").idempotency_key(key);
    sale(&service, "applied").await.ok();
    topology.nodes[1].kill();
    // No write is needed to find that out, on this instance or on one that starts now.
    until_unready(&service).await;
    let later = topology.launch().args(["--min-replicas=1"]).unready().start().await;
    for via in [&service, &later] {
        via.get("/readyz").await.problem(503, "store_unavailable");
        let refusal = sale(via, "new").await.problem(503, "store_unavailable");
        assert!(refusal.str("detail").contains("--min-replicas"), "{refusal:?}");
        via.post("/stock/mug/decrement").await.problem(503, "store_unavailable");
        via.post("/locks/door").await.problem(503, "store_unavailable");
        assert_eq!(quantity(via, "mug").await, 999);
        via.get("/locks/door").await.ok().has(json!({"locked": false}));
        sale(via, "applied").await.problem(504, "outcome_unknown");
    }

    topology.nodes[1].restart().await;
    until_ready(&[&service, &later]).await;
    settled(|| sale(&later, "new")).await.ok().has(json!({"quantity": 998}));
}
