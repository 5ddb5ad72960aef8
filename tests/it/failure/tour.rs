//! Every route once, across two instances. What each route means is tested in `api`; here it is whether it works on
//! this store.

use super::topology::{Shape, Topology};
use super::until_waiting;
use crate::support::*;

/// Enough names for every primary of a Cluster.
const NAMES: [&str; 8] = ["m1", "m2", "m3", "m4", "m5", "m6", "m7", "m8"];

pub async fn tour(a: &Client, b: &Client, shape: Shape) {
    for route in ["/healthz", "/readyz", "/openapi.json", "/metrics", "/"] {
        a.get(route).await.ok();
    }
    one_lock(a, b).await;
    several_locks(a, b).await;
    if !matches!(shape, Shape::RedLock { .. }) {
        queue(a, b).await;
    }
    stock(a, b).await;
    reservations(a, b).await;
    latch(a, b).await;
}

async fn one_lock(a: &Client, b: &Client) {
    let mut live = b.get("/events?name=door").events().await;
    let first = a.post("/locks/door").token("t1").form("ttl=1m&owner=first").await.ok();
    let same_hold = json!({"fence": first["fence"], "count": 1});
    b.post("/locks/door").token("t1").form("ttl=1m").await.ok().has(same_hold.clone());
    b.post("/locks/door/renew").token("t1").form("ttl=2m").await.ok().has(same_hold);
    b.post("/locks/door/renew").token("t2").await.problem(410, "not_held");
    b.post("/locks/door").await.problem(409, "lock_busy").has(json!({"lock": {"locked": true}}));
    let holder = json!({"owner": "first", "mine": true, "fence": first["fence"]});
    b.get("/locks/door").token("t1").await.ok().has(json!({"holders": [holder]}));
    b.get("/locks/door/wait?timeout=50ms").await.problem(409, "lock_busy");
    assert_eq!(live.until("message").await["type"], "granted");

    let mut watchdog = b.post("/locks/door/keepalive").token("t1").events().await;
    watchdog.until("renewed").await;
    let waiter = b.post("/locks/door").token("t2").form("ttl=1m&wait=30s").spawn();
    let release = || a.delete("/locks/door").token("t1").idempotency_key("k");
    release().await.ok().has(json!({"count": 0}));
    assert_eq!(release().await.ok().header("idempotent-replayed"), Some("true"));
    assert!(waiter.await.ok().int("fence") > first.int("fence"));
    assert_eq!(watchdog.until("ended").await["reason"], "not_held");

    let watcher = a.get("/locks/door/wait?until=released").spawn();
    let id = a.get("/locks/door").await.ok().each("holders", "id").remove(0);
    a.post("/locks/door/evict").json(json!({"id": id})).await.ok().has(json!({"evicted": 1}));
    watcher.await.ok().has(json!({"locked": false}));
    b.delete("/locks/door").token("t2").await.problem(410, "not_held");
    let history = a.get("/events?name=door").await.ok().each("items", "type");
    assert_eq!(history, ["evicted", "granted", "released", "granted"]);

    for (via, token) in [(a, "r1"), (b, "r2")] {
        via.post("/locks/book").token(token).form("mode=shared&ttl=1m").await.ok();
    }
    a.post("/locks/book").token("r1").await.problem(409, "upgrade_refused");
    a.post("/locks/book").await.problem(409, "lock_busy");
    b.post("/locks/book/evict").form("all=true").await.ok().has(json!({"evicted": 2}));
}

async fn several_locks(a: &Client, b: &Client) {
    let names = || json!({"names": NAMES});
    a.post("/locks/m8").token("other").form("ttl=1m").await.ok();
    b.post("/multi-locks").token("m").json(names()).await.problem(409, "lock_busy");
    eventually("the names are given back", async || {
        a.get("/locks?prefix=m").await.ok().each("items", "name") == ["m8"]
    })
    .await;
    a.delete("/locks/m8").token("other").await.ok();

    let fields = json!({"names": NAMES, "ttl": "1m", "wait": "10s"});
    assert_eq!(
        a.post("/multi-locks").token("m").json(fields).await.ok().each("locks", "name"),
        NAMES
    );
    b.post("/multi-locks/renew").token("m").json(names()).await.ok();
    let page = b.get("/locks?prefix=m&limit=5").await.ok();
    let cursor = encode(page.str("next_cursor"));
    let rest = a.get(format!("/locks?prefix=m&cursor={cursor}")).await.ok();
    assert_eq!([page.each("items", "name"), rest.each("items", "name")].concat(), NAMES);
    b.post("/multi-locks/release").token("m").json(names()).await.ok();
    a.post("/multi-locks/renew").token("m").json(names()).await.problem(410, "not_held");
}

async fn queue(a: &Client, b: &Client) {
    a.post("/locks/line").token("t1").form("ttl=1m").await.ok();
    b.post("/locks/line").token("t1").form("reenter=true").await.ok().has(json!({"count": 2}));
    b.post("/locks/line").token("t2").form("wait=50ms&keep_place=1m").await.expect(409);
    let last = a.post("/locks/line").token("t3").form("wait=30s").spawn();
    until_waiting(b, "line", 2).await;
    a.delete("/locks/line?all=true").token("t1").await.ok();
    a.post("/locks/line").token("t2").await.ok();
    b.delete("/locks/line").token("t2").await.ok();
    last.await.ok();
    for (slot, via) in [a, b].into_iter().enumerate() {
        via.post("/locks/pool").form("slots=2").await.ok().has(json!({"slot": slot}));
    }
}

async fn stock(a: &Client, b: &Client) {
    a.put("/stock/mug").form("quantity=10").await.expect(201);
    for via in [a, b] {
        let sale = via.post("/stock/mug/decrement").idempotency_key("k").form("amount=3");
        sale.await.ok().has(json!({"quantity": 7}));
    }
    b.post("/stock/mug/increment").await.ok().has(json!({"quantity": 8}));
    a.post("/stock/mug/decrement").form("amount=9").await.problem(409, "insufficient_stock");
    let items =
        json!([{"sku": "cap", "quantity": 5, "per_buyer": 2}, {"sku": "pen", "quantity": 1}]);
    a.put("/stock").json(json!({"items": items})).await.ok();
    b.delete("/stock/pen").await.expect(204);
    assert_eq!(b.get("/stock").await.ok().each("items", "sku"), ["cap", "mug"]);
}

async fn reservations(a: &Client, b: &Client) {
    let reserve = async || {
        let items = json!([{"sku": "cap", "amount": 2}, {"sku": "mug", "amount": 1}]);
        let held = a.post("/reservations").json(json!({"items": items, "buyer": "ann"}));
        format!("/reservations/{}", held.await.expect(201).str("id"))
    };
    let cancelled = reserve().await;
    b.post("/stock/cap/decrement").form("buyer=ann").await.problem(409, "buyer_limit");
    b.delete(&cancelled).await.ok().has(json!({"state": "cancelled"}));
    let paid = reserve().await;
    b.post(format!("{paid}/renew")).form("ttl=1h").await.ok();
    b.post(format!("{paid}/commit")).await.ok();
    a.get(&paid).await.ok().has(json!({"state": "committed"}));
    a.get("/stock/cap").await.ok().has(json!({"quantity": 3, "reserved": 0}));
}

async fn latch(a: &Client, b: &Client) {
    a.put("/latches/shards").form("count=2").await.expect(201);
    let waiter = b.get("/latches/shards/wait").spawn();
    a.post("/latches/shards/count-down").form("party=one").await.ok();
    b.get("/latches/shards").await.ok().has(json!({"remaining": 1}));
    a.post("/latches/shards/count-down").await.ok();
    waiter.await.ok().has(json!({"open": true}));
    b.delete("/latches/shards").await.expect(204);
}

async fn tour_on(shape: Shape, flags: &[&str]) {
    let topology = Topology::start(shape).await;
    let (a, b) = topology.instances(flags).await;
    tour(&a, &b, shape).await;
}

#[tokio::test]
async fn on_a_primary_with_acknowledged_replicas() {
    tour_on(Shape::Primary { replicas: 2 }, &["--min-replicas=2"]).await;
}

#[tokio::test]
async fn on_sentinel() {
    tour_on(Shape::Sentinel { replicas: 1 }, &["--min-replicas=1"]).await;
}

#[tokio::test]
async fn on_cluster() {
    tour_on(Shape::Cluster { replicas: 1 }, &["--min-replicas=1"]).await;
}

#[tokio::test]
async fn on_redlock() {
    tour_on(Shape::RedLock { nodes: 3 }, &[]).await;
}

#[tokio::test]
async fn on_redlock_with_two_of_five_nodes_failed() {
    let shape = Shape::RedLock { nodes: 5 };
    let mut topology = Topology::start(shape).await;
    topology.nodes[1].kill();
    topology.nodes[2].freeze();
    let (a, b) = topology.instances(&[]).await;
    tour(&a, &b, shape).await;
}
