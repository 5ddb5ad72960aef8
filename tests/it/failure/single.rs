//! Faults of one Redis, of the way to it, and of an instance.

use futures_util::future::join_all;

use super::*;

/// An instance that reaches Redis through a proxy, and one that reaches it directly.
async fn behind_proxy() -> (Redis, Proxy, Service, Service) {
    let redis = Redis::start().await;
    let proxy = Proxy::to(redis.address()).await;
    let (far, near) =
        tokio::join!(Service::launch().redis(&proxy.redis_url()).start(), Service::on(&redis));
    (redis, proxy, far, near)
}

async fn one_instance() -> (Redis, Service) {
    let redis = Redis::start().await;
    let service = Service::on(&redis).await;
    (redis, service)
}

#[tokio::test]
async fn the_hundred_waiters_of_a_killed_instance_go_together() {
    let Deployment { a, b, mut services, redis: _redis, .. } = Deployment::redis(&[]).await;
    b.post("/locks/door").token("holder").form("ttl=5m").await.ok();
    let _doomed: Vec<_> = (0..100).map(|_| a.post("/locks/door").form("wait=5m").spawn()).collect();
    until_waiting(&b, "door", 100).await;
    // Too short if each dead waiter cost so much as a quarter of a second.
    let survivor = b.post("/locks/door").form("wait=25s").spawn();
    until_waiting(&b, "door", 101).await;
    services[0].kill();
    b.delete("/locks/door").token("holder").await.ok();
    survivor.await.ok();
    b.get("/locks/door").await.has(json!({"holder_count": 1, "waiter_count": 0}));
}

#[tokio::test]
async fn a_restart_with_data_keeps_holds_stock_replays_and_waiters() {
    let (mut redis, service) = one_instance().await;
    let grant = service.post("/locks/door").token("t").form("ttl=5m").await.ok();
    let waiter = service.post("/locks/door").form("wait=1m").spawn();
    until_waiting(&service, "door", 1).await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    let sale = || service.post("/stock/mug/decrement").idempotency_key("k");
    sale().await.ok();

    redis.kill();
    until_unready(&service).await;
    service.get("/healthz").await.ok();
    let outage = service.post("/stock/mug/decrement").await.problem(503, "store_unavailable");
    assert!(outage.header("retry-after").is_some());
    service.post("/locks/door").form("wait=200ms").await.problem(503, "store_unavailable");

    redis.restart().await;
    assert_eq!(settled(sale).await.ok().header("idempotent-replayed"), Some("true"));
    assert_eq!(quantity(&service, "mug").await, 9);
    service.post("/locks/door/renew").token("t").await.ok().has(json!({"fence": grant["fence"]}));
    service.delete("/locks/door").token("t").await.ok();
    waiter.await.ok();
}

#[tokio::test]
async fn after_an_empty_restart_fences_and_versions_still_rise() {
    let (mut redis, service) = one_instance().await;
    let grant = service.post("/locks/door").token("t").form("ttl=5m").await.ok();
    let mut watchdog = service.post("/locks/door/keepalive").token("t").events().await;
    let waiter = service.post("/locks/door").form("wait=1m").spawn();
    until_waiting(&service, "door", 1).await;
    let stock = service.put("/stock/mug").form("quantity=10").await.expect(201);

    redis.restart_empty().await;
    waiter.await.problem(503, "store_halted");
    assert_eq!(watchdog.until("ended").await["reason"], "not_held");
    service.post("/resume").await.expect(204);
    assert!(service.post("/locks/door").await.ok().int("fence") > grant.int("fence"));
    service.delete("/locks/door").token("t").await.problem(410, "not_held");
    service.post("/stock/mug/decrement").await.problem(404, "unknown_sku");
    let anew = service.put("/stock/mug").form("quantity=10").await.expect(201);
    assert!(anew.int("version") > stock.int("version"));
}

#[tokio::test]
async fn a_flushed_script_cache_fails_no_request() {
    let (redis, service) = one_instance().await;
    service.put("/stock/mug").form("quantity=100").await.expect(201);
    for _ in 0..5 {
        let sales = (0..10).map(|_| service.post("/stock/mug/decrement").into_future());
        let (sales, ()) = tokio::join!(join_all(sales), redis.run(&["SCRIPT", "FLUSH"]));
        sales.into_iter().for_each(|sale| drop(sale.ok()));
    }
    assert_eq!(quantity(&service, "mug").await, 50);
}

#[tokio::test]
async fn a_waiter_is_served_though_its_wake_up_is_lost() {
    let Deployment { a, b, services: _services, redis, .. } = Deployment::redis(&[]).await;
    let redis = redis.unwrap();
    let subscribers =
        async || redis.query::<String>(&["CLIENT", "LIST", "TYPE", "pubsub"]).await.lines().count();
    a.post("/locks/door").token("t").form("ttl=5m").await.ok();
    let waiter = b.post("/locks/door").form("wait=5m").spawn();
    until_waiting(&a, "door", 1).await;
    eventually("both subscribe", async || subscribers().await == 2).await;

    redis.run(&["ACL", "SETUSER", "default", "-subscribe"]).await;
    redis.run(&["CLIENT", "KILL", "TYPE", "pubsub"]).await;
    a.delete("/locks/door").token("t").await.ok();
    within("the waiter is served", waiter).await.ok();
    assert_eq!(subscribers().await, 0);

    redis.run(&["ACL", "SETUSER", "default", "+subscribe"]).await;
    eventually("both subscribe again", async || subscribers().await == 2).await;
}

#[tokio::test]
async fn a_script_whose_reply_is_dropped_runs_once() {
    let (_redis, proxy, far, near) = behind_proxy().await;
    far.put("/stock/mug").form("quantity=10").await.expect(201);
    let lose_reply = async |request: &dyn Fn() -> Call, has_run: &dyn Fn(&Reply) -> bool, view| {
        // A request that is still queued behind the instance's own calls gets a 503, and is sent again.
        eventually("a reply is lost", async || {
            until_ready(&[&far]).await;
            proxy.drop_replies();
            let answer = request().await;
            proxy.heal();
            assert_eq!(has_run(&near.get(view).await), answer.status == 504, "{answer:?}");
            answer.status == 504
        })
        .await;
    };

    let unkeyed = || far.post("/stock/mug/decrement");
    lose_reply(&unkeyed, &|stock| stock["quantity"] == 9, "/stock/mug").await;
    let keyed = || unkeyed().idempotency_key("k");
    lose_reply(&keyed, &|stock| stock["quantity"] == 8, "/stock/mug").await;
    assert_eq!(settled(keyed).await.ok().header("idempotent-replayed"), Some("true"));
    assert_eq!(quantity(&far, "mug").await, 8);
}

#[tokio::test]
async fn an_acquire_whose_reply_is_dropped_can_be_repeated() {
    let (_redis, proxy, far, near) = behind_proxy().await;
    let acquire = || far.post("/locks/door").token("t").form("ttl=5m");
    proxy.drop_replies();
    let lost = acquire().await;
    assert!(matches!(lost.status, 503 | 504), "{lost:?}");
    proxy.heal();
    settled(acquire).await.ok().has(json!({"count": 1}));
    near.post("/locks/door").await.problem(409, "lock_busy");
    far.delete("/locks/door").token("t").await.ok().has(json!({"count": 0}));
}

#[tokio::test]
async fn a_grant_that_nobody_heard_of_is_taken_back_after_a_long_outage() {
    let (_redis, proxy, far, near) = behind_proxy().await;
    eventually("a grant's reply is lost", async || {
        until_ready(&[&far]).await;
        proxy.drop_replies();
        let lost = far.post("/locks/door").form("ttl=1h").spawn();
        sleep_ms(200).await;
        proxy.refuse();
        assert!(matches!(lost.await.status, 503 | 504));
        let is_held = near.get("/locks/door").await["locked"] == true;
        // The outage itself.
        sleep_ms(if is_held { 12_000 } else { 0 }).await;
        proxy.heal();
        is_held
    })
    .await;
    near.post("/locks/door").form("wait=20s").await.ok();
}

#[tokio::test]
async fn a_frozen_redis_is_an_outage_and_applies_nothing_late() {
    let (mut redis, service) = one_instance().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    service.post("/locks/door").token("t").form("ttl=5m").await.ok();
    let waiter = service.post("/locks/door").form("wait=1m").spawn();
    until_waiting(&service, "door", 1).await;

    redis.freeze();
    let requests = [service.post("/stock/mug/decrement"), service.delete("/locks/door").token("t")];
    for answer in within("they are answered", join_all(requests.map(Call::into_future))).await {
        assert!(matches!(answer.status, 503 | 504), "{answer:?}");
    }
    service.get("/readyz").await.problem(503, "store_unavailable");

    redis.thaw();
    assert_eq!(quantity(&service, "mug").await, 10);
    service.delete("/locks/door").token("t").await.ok();
    waiter.await.ok();
}

#[tokio::test]
async fn a_release_held_up_in_the_network_cannot_free_a_later_hold() {
    let (_redis, proxy, far, near) = behind_proxy().await;
    far.post("/locks/door").token("t").form("ttl=5m").await.ok();
    // So that Redis has the script, and only its deadline stands in its way.
    far.delete("/locks/other").token("t").await.expect(410);
    proxy.black_hole();
    assert!(matches!(far.delete("/locks/door").token("t").await.status, 503 | 504));
    near.delete("/locks/door").token("t").await.ok();
    let later = near.post("/locks/door").token("t").form("ttl=5m").await.ok();
    proxy.heal();
    let renewal = settled(|| far.post("/locks/door/renew").token("t")).await;
    renewal.ok().has(json!({"fence": later["fence"]}));
}

#[tokio::test]
async fn nothing_is_lost_or_doubled_while_connections_are_cut() {
    let (_redis, proxy, far, near) = behind_proxy().await;
    assert_nothing_lost_during([&far, &near], async {
        for _ in 0..5 {
            proxy.cut();
            until_ready(&[&far]).await;
            sleep_ms(100).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_full_redis_refuses_new_work_whole_and_lets_old_work_finish() {
    let (redis, service) = one_instance().await;
    service.post("/locks/door").token("t").form("ttl=5m").await.ok();
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    let basket = json!({"items": [{"sku": "mug", "amount": 2}]});
    let held = service.post("/reservations").json(basket.clone()).await.expect(201);
    let keys = async || {
        let mut keys = redis.query::<Vec<String>>(&["KEYS", "*"]).await;
        // An instance's heartbeat comes and goes.
        keys.retain(|key| !key.ends_with(":instances") && !key.contains(":parked:"));
        keys.sort();
        keys
    };

    redis.run(&["CONFIG", "SET", "maxmemory", "1"]).await;
    let before = keys().await;
    for refused in [
        service.post("/locks/new"),
        service.post("/multi-locks").form("names=x&names=y"),
        service.put("/stock/new").form("quantity=1"),
        service.post("/reservations").json(basket).idempotency_key("k"),
        service.put("/latches/new").form("count=1"),
    ] {
        let refusal = refused.await.problem(503, "store_unavailable");
        assert!(refusal.str("detail").contains("maxmemory"), "{refusal:?}");
    }
    assert_eq!(keys().await, before);
    service.get("/readyz").await.ok();
    eventually("the log says why", async || service.logs().contains("Redis is full")).await;
    assert!(service.logs().matches("Redis is full").count() <= 3);
    service.get("/stock/mug").await.ok().has(json!({"quantity": 10, "reserved": 2}));
    service.post("/locks/door/renew").token("t").await.ok();
    service.delete("/locks/door").token("t").await.ok();
    service.get("/locks/door").await.ok().has(json!({"locked": false}));
    service.delete(format!("/reservations/{}", held.str("id"))).await.ok();

    redis.run(&["CONFIG", "SET", "maxmemory", "0"]).await;
    service.post("/locks/new").await.ok();
}

#[tokio::test]
async fn a_lock_whose_key_was_overwritten_fails_alone() {
    let (redis, service) = one_instance().await;
    let key = eventually_some("the key is there", async || {
        service.post("/locks/spoilt").token("t").form("ttl=100ms").await.ok();
        redis.query::<Vec<String>>(&["KEYS", "*:lock:spoilt"]).await.pop()
    })
    .await;
    redis.run(&["SET", &key, "not a hash"]).await;

    // Enough names that some share its shard, sent at once so that some share its run of the script.
    let acquire = |name: String| service.post(format!("/locks/{name}")).form("ttl=100ms").spawn();
    let names = (0..300).map(|n| if n % 30 == 0 { "spoilt".into() } else { format!("sound-{n}") });
    for (n, answer) in names.map(acquire).collect::<Vec<_>>().into_iter().enumerate() {
        answer.await.expect(if n % 30 == 0 { 503 } else { 200 });
    }
    service.get("/readyz").await.ok();
    service.get("/locks").await.ok();
    eventually("the sweep gets past it", async || {
        redis.query::<Vec<String>>(&["KEYS", "*:lock:sound-*"]).await.is_empty()
    })
    .await;

    redis.run(&["DEL", &key]).await;
    service.post("/locks/spoilt").await.ok();
}

#[tokio::test]
async fn a_connection_that_redis_closed_while_idle_fails_no_request() {
    let (redis, service) = one_instance().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    let mut answers = Vec::new();
    for _ in 0..10 {
        redis.run(&["CLIENT", "KILL", "TYPE", "normal"]).await;
        // Far less than the time between the instance's own calls, which would find it out too.
        sleep_ms(20).await;
        answers.push(service.post("/stock/mug/decrement").await.status);
    }
    // An instance that gets no processor in that pause can still send before it has heard.
    assert!(answers.iter().filter(|&&status| status == 200).count() >= 7, "{answers:?}");
}

#[tokio::test]
async fn a_redis_that_cannot_write_its_disk_is_not_ready() {
    let redis = Redis::with_args(&["--save", "3600 1"]).await;
    let (service, snapshot) = (Service::on(&redis).await, redis.folder().join("dump.rdb"));
    std::fs::create_dir(&snapshot).unwrap();
    redis.run(&["BGSAVE"]).await;
    until_unready(&service).await;
    service.post("/locks/door").await.problem(503, "store_unavailable");
    std::fs::remove_dir(snapshot).unwrap();
    redis.run(&["BGSAVE"]).await;
    until_ready(&[&service]).await;
}

#[tokio::test]
async fn a_stream_that_resumes_in_an_outage_is_told_to_come_back() {
    let (mut redis, service) = one_instance().await;
    service.post("/locks/door").await.ok();
    let event_id = service.get("/events").await.ok()["items"][0]["id"].as_str().unwrap().to_owned();
    redis.kill();
    until_unready(&service).await;
    for (route, id) in [("/events", &*event_id), ("/movements", "1")] {
        let mut stream = service.get(route).header("last-event-id", id).events().await;
        let block = stream.next_block().await.unwrap();
        assert_eq!(block, format!(": store_unavailable\nid: {id}\nretry: 1000\n\n"));
        assert!(stream.next_block().await.is_none());
        // A first connection has nothing to resume, and its caller is told of the outage.
        let first = service.get(route).header("accept", "text/event-stream");
        first.await.problem(503, "store_unavailable");
    }
}
