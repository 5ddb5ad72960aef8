//! A store that goes back in time halts, and one that loses nothing does not.

use super::topology::{Options, Shape, Topology};
use super::*;

const ALARM: &str = "went back in time";

async fn metric(instance: &Client, name: &str) -> u64 {
    let page = instance.get("/metrics").await.ok().text;
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("lockstock_{name} ")));
    value.unwrap().parse().unwrap()
}

async fn rollbacks(instance: &Client) -> u64 {
    metric(instance, "store_rollbacks_total").await
}

/// The first answer that is not an outage.
async fn decided(request: impl Fn() -> Call) -> Reply {
    let is_outage = |reply: &Reply| reply.status == 504 || reply["code"] == "store_unavailable";
    eventually_some("the store decides", async || Some(request().await).filter(|it| !is_outage(it)))
        .await
}

async fn assert_halted(instance: &Client) {
    for path in ["/locks/door", "/locks/another?wait=10m", "/stock/mug/decrement"] {
        decided(|| instance.post(path)).await.problem(503, "store_halted");
    }
}

/// A Redis that keeps only what `SAVE` wrote.
async fn snapshotting() -> Redis {
    Redis::with_args(&["--appendonly", "no"]).await
}

fn checking(redis: &Redis) -> Launch {
    Service::launch().with_defaults().args(["--allow-volatile"]).redis(&redis.url())
}

#[tokio::test]
async fn a_restart_from_a_snapshot_halts_until_an_admin_resumes() {
    let mut redis = snapshotting().await;
    let mut service = Service::on(&redis).await;
    service.put("/stock/mug").form("quantity=3").await.expect(201);
    service.post("/locks/kept?ttl=1h").token("keeper").await.ok();
    service.post("/locks/evicted?ttl=1h").await.ok();
    let cart = json!({"items": [{"sku": "mug", "amount": 1}]});
    service.put("/reservations/cart").json(cart.clone()).await.expect(201);
    service.post("/stock/mug/decrement").idempotency_key("kept").await.ok();
    redis.run(&["SAVE"]).await;
    service.post("/locks/door?ttl=1m").await.ok();
    service.post("/stock/mug/decrement").idempotency_key("lost").await.ok();
    service.get("/halt").await.ok().has(json!({"halted": false}));
    redis.restart().await;

    assert_halted(&service).await;
    let refusal = service.post("/stock/mug/decrement").idempotency_key("lost").await;
    assert!(refusal.problem(503, "store_halted").text.contains("lockstock resume"));
    service.put("/reservations/new").json(cart).await.problem(503, "store_halted");
    service.post("/reservations/cart/commit").await.problem(503, "store_halted");
    service.post("/stock/mug/decrement").idempotency_key("kept").await.ok();
    service.get("/readyz").await.ok();
    assert_eq!((metric(&service, "store_halted").await, rollbacks(&service).await), (1, 1));
    assert!(service.logs().lines().any(|line| line.contains("ERROR") && line.contains(ALARM)));
    let halt = service.get("/halt").await.ok().has(json!({"halted": true, "ends_at": null}));
    assert!(halt["leases_end_at"].as_str() > halt["lost_until"].as_str(), "{halt:?}");

    service.restart().await;
    assert_halted(&service).await;
    service.post("/locks/kept/renew").token("keeper").await.ok();
    service.delete("/locks/kept").token("keeper").await.ok();
    service.post("/locks/evicted/evict?all=true").await.ok();
    service.put("/freezes/prod").form("ttl=1h&reason=recount").await.expect(201);
    service.post("/stock/mug/increment").await.ok();
    service.put("/stock/mug").form("quantity=1").await.ok();

    service.post("/resume").await.expect(204);
    service.post("/locks/door").await.ok();
    service.post("/reservations/cart/commit").await.ok();
    service.post("/stock/mug/decrement").await.problem(409, "insufficient_stock");
    assert_eq!(metric(&service, "store_halted").await, 0);
}

#[tokio::test]
async fn a_restart_that_loses_nothing_does_not_halt() {
    let mut redis = Redis::with_args(&["--appendfsync", "always"]).await;
    let service = Service::launch().with_defaults().redis(&redis.url()).start().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    service.post("/stock/mug/decrement").await.ok();
    redis.restart().await;
    decided(|| service.post("/stock/mug/decrement")).await.ok().has(json!({"quantity": 8}));
    assert_eq!(rollbacks(&service).await, 0);
}

#[tokio::test]
async fn an_instance_that_never_saw_the_write_waits_for_the_one_that_did() {
    let mut redis = snapshotting().await;
    let proxy = Proxy::to(redis.address()).await;
    let witness = Service::launch().redis(&proxy.redis_url()).start().await;
    witness.post("/locks/door?ttl=1h").await.ok();
    proxy.refuse();
    redis.restart_empty().await;
    let first = async { checking(&redis).start().await.post("/locks/door").await };
    let late = async {
        let is_reached = async || redis.query::<bool>(&["EXISTS", "lockstock:revision"]).await;
        eventually("the new instance reaches the store", is_reached).await;
        sleep_ms(1000).await;
        proxy.heal();
    };
    tokio::join!(first, late).0.problem(503, "store_halted");
}

#[tokio::test]
async fn later_writes_do_not_hide_a_loss() {
    let mut redis = snapshotting().await;
    let mut witness = Service::on(&redis).await;
    witness.put("/stock/mug").form("quantity=100").await.expect(201);
    redis.run(&["SAVE"]).await;
    witness.post("/stock/mug/decrement").await.ok();
    witness.signal(Signal::SIGSTOP);
    redis.restart().await;
    let other = Service::on(&redis).await;
    for _ in 0..20 {
        other.post("/stock/mug/decrement").await.ok();
    }
    redis.run(&["SAVE"]).await;
    redis.restart().await;
    witness.signal(Signal::SIGCONT);
    assert_halted(&witness).await;
    assert_halted(&other).await;
}

#[tokio::test]
async fn an_instance_knows_of_the_writes_of_one_that_has_died() {
    let mut redis = snapshotting().await;
    let (mut seller, other) = tokio::join!(Service::on(&redis), Service::on(&redis));
    seller.put("/stock/mug").form("quantity=1").await.expect(201);
    redis.run(&["SAVE"]).await;
    seller.post("/stock/mug/decrement").await.ok();
    seller.kill();
    other.get("/readyz").await.ok();
    redis.restart().await;
    assert_halted(&other).await;
}

#[tokio::test]
async fn a_resume_accepts_the_losses_that_were_known_and_no_later_one() {
    let mut redis = snapshotting().await;
    let on = || Service::on(&redis);
    let (mut knows_less, mut first, mut knows_more) = tokio::join!(on(), on(), on());
    for (number, instance) in [&mut knows_less, &mut first, &mut knows_more].into_iter().enumerate()
    {
        instance.put(format!("/stock/{number}")).form("quantity=1").await.expect(201);
        instance.signal(Signal::SIGSTOP);
    }
    redis.restart_empty().await;
    first.signal(Signal::SIGCONT);
    assert_halted(&first).await;
    first.post("/resume").await.expect(204);
    knows_less.signal(Signal::SIGCONT);
    decided(|| knows_less.post("/locks/free")).await.ok();
    knows_more.signal(Signal::SIGCONT);
    assert_halted(&knows_more).await;
}

#[tokio::test]
async fn a_resume_waits_until_every_instance_has_compared() {
    let mut redis = snapshotting().await;
    let service = checking(&redis).start().await;
    service.put("/stock/mug").form("quantity=1").await.expect(201);
    redis.restart_empty().await;
    assert_halted(&service).await;
    service.post("/resume").await.expect(204);
    service.post("/locks/door").await.ok();
}

#[tokio::test]
async fn a_loss_under_the_same_process_is_not_hidden_by_a_later_write() {
    let redis = snapshotting().await;
    let (mut witness, mut other) = tokio::join!(Service::on(&redis), Service::on(&redis));
    witness.put("/stock/mug").form("quantity=100").await.expect(201);
    other.signal(Signal::SIGSTOP);
    redis
        .run(&[
            "EVAL",
            "for _, k in ipairs(redis.call('KEYS', '*')) do redis.call('COPY', k, k, 'DB', 1) end",
            "0",
        ])
        .await;
    witness.post("/stock/mug/decrement").await.ok();
    witness.signal(Signal::SIGSTOP);
    // This is what a failover looks like through a proxy: a pause, and then older data.
    sleep_ms(500).await;
    redis.run(&["SWAPDB", "0", "1"]).await;
    other.signal(Signal::SIGCONT);
    settled(|| other.post("/stock/mug/decrement")).await.ok().has(json!({"quantity": 99}));
    witness.signal(Signal::SIGCONT);
    assert_halted(&witness).await;
}

#[tokio::test]
async fn a_halt_returns_if_the_store_loses_it() {
    let mut redis = snapshotting().await;
    let mut first = Service::on(&redis).await;
    first.put("/stock/mug").form("quantity=1").await.expect(201);
    redis.run(&["FLUSHALL"]).await;
    assert_halted(&first).await;
    first.kill();
    let second = Service::on(&redis).await;
    redis.restart_empty().await;
    assert_halted(&second).await;
}

#[tokio::test]
async fn a_halt_for_leases_ends_when_the_last_lost_one_would_have() {
    let mut redis = snapshotting().await;
    let service = Service::on(&redis).await;
    service.put("/stock/mug").form("quantity=1").await.expect(201);
    service.post("/locks/kept?ttl=20d").await.ok();
    service.post("/locks/door?ttl=1s").token("first").await.ok();
    redis.run(&["SAVE"]).await;
    let lost = service.post("/locks/door/renew?ttl=5s").token("first").await.ok();
    service.post("/locks/brief?ttl=2s").await.ok();
    redis.restart().await;
    decided(|| service.post("/stock/mug/decrement")).await.problem(503, "store_halted");
    service.get("/halt").await.ok().has(json!({"ends_at": lost["expires_at"]}));
    let granted = service.post("/locks/door?wait=1m").await.ok();
    assert!(granted["acquired_at"].as_str() >= lost["expires_at"].as_str(), "{granted:?}");
    assert_eq!(metric(&service, "store_halted").await, 0);
}

#[tokio::test]
async fn a_lost_sequence_or_reentry_outlasts_its_lease() {
    for lost in ["/locks/deploy?sequence=7&ttl=100ms", "/locks/held?reenter=true"] {
        let mut redis = snapshotting().await;
        let service = Service::on(&redis).await;
        service.post("/locks/held").token("job").await.ok();
        redis.run(&["SAVE"]).await;
        service.post(lost).token("job").await.ok();
        redis.restart().await;
        assert_halted(&service).await;
        service.get("/halt").await.ok().has(json!({"halted": true, "ends_at": null}));
    }
}

#[tokio::test]
async fn the_data_of_an_earlier_release_is_missed_too() {
    let mut redis = crate::format::restored_redis(2).await;
    let service = Service::on(&redis).await;
    redis.restart_empty().await;
    assert_halted(&service).await;
}

#[tokio::test]
async fn accepting_lost_writes_leaves_the_alarm() {
    let mut redis = snapshotting().await;
    let service = checking(&redis).args(["--accept-lost-writes"]).start().await;
    service.post("/locks/door?ttl=1h").await.ok();
    redis.restart_empty().await;
    decided(|| service.post("/locks/door")).await.ok();
    assert_eq!((metric(&service, "store_halted").await, rollbacks(&service).await), (0, 1));
}

#[tokio::test]
async fn a_cluster_halts_as_a_whole_when_one_primary_lacks_a_sale() {
    let topology = Topology::start(Shape::Cluster { replicas: 1 }).await;
    let service = topology.launch().start().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    topology.catch_up().await;
    let primary = topology.owner_of(topology.slot_of("{stock}").await).await;
    let replica = topology.replicas_of(primary).await[0];
    topology.nodes[replica].cut_replication().await;
    service.post("/stock/mug/decrement").await.ok();
    topology.fail_over_in_cluster(replica, &["TAKEOVER"]).await;
    eventually("the loss is found", async || rollbacks(&service).await > 0).await;
    let acquire = |number| service.post(format!("/locks/{number}"));
    for number in 0..32 {
        decided(|| acquire(number)).await.problem(503, "store_halted");
    }
    settled(|| service.post("/resume")).await.expect(204);
    for number in 0..32 {
        decided(|| acquire(number)).await.ok();
    }
}

#[tokio::test]
async fn a_redlock_node_that_loses_writes_halts_nothing() {
    let mut topology = Topology::with(Shape::RedLock { nodes: 3 }, &Options::default()).await;
    let service = topology.launch().start().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    // A node that answers late is left out of a grant, and then has nothing to lose.
    let is_on_the_node = async || !topology.nodes[1].lock_keys("door").await.is_empty();
    service.post("/locks/door?ttl=1h").token("t").await.ok();
    eventually("the node has renewed the hold", async || {
        let was_there = is_on_the_node().await;
        service.post("/locks/door/renew").token("t").await.ok();
        was_there && is_on_the_node().await
    })
    .await;
    topology.nodes[1].restart_empty().await;
    eventually("the loss is found", async || rollbacks(&service).await > 0).await;
    service.post("/locks/another").await.ok();
    service.post("/stock/mug/decrement").await.ok();
    topology.nodes[0].restart_empty().await;
    decided(|| service.post("/stock/mug/decrement")).await.problem(503, "store_halted");
}

#[tokio::test]
async fn postgres_halts_when_its_rows_go_back() {
    let d = Deployment::postgres(&[]).await;
    let database = d.postgres.as_ref().unwrap();
    d.a.put("/stock/mug").form("quantity=1").await.expect(201);
    database.query("CREATE TABLE snapshot AS TABLE lockstock_entries").await;
    d.a.post("/stock/mug/decrement").await.ok();
    let go_back = "LOCK lockstock_shards; DELETE FROM lockstock_entries;
        INSERT INTO lockstock_entries TABLE snapshot; UPDATE lockstock_shards SET version = 1";
    database.query(go_back).await;
    decided(|| d.a.post("/stock/mug/decrement")).await.problem(503, "store_halted");
    d.b.get("/halt").await.ok().has(json!({"halted": true}));
    assert_halted(&d.b).await;
    d.b.post("/resume").await.expect(204);
    d.a.post("/locks/door").await.ok();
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
    d.a.get("/halt").await.ok().has(json!({"halted": false, "detail": null}));
    d.b.post("/resume").await.expect(204);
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

#[tokio::test]
async fn a_waiter_whose_first_attempt_was_cut_off_hears_of_the_halt() {
    let redis = Redis::start().await;
    let proxy = Proxy::to(redis.address()).await;
    let service = Service::launch().redis(&proxy.redis_url()).start().await;
    service.put("/stock/mug").form("quantity=1").await.expect(201);
    proxy.drop_replies();
    let waiter = service.post("/locks/door?wait=10m").spawn();
    let is_granted =
        async || !redis.query::<Vec<String>>(&["KEYS", "*:lock:door"]).await.is_empty();
    eventually("the attempt has run", is_granted).await;
    redis.run(&["FLUSHALL"]).await;
    proxy.cut();
    proxy.heal();
    waiter.await.problem(503, "store_halted");
}
