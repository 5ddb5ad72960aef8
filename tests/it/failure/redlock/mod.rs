//! RedLock over three nodes. Node 0 is the store for stock.

mod counts;

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use super::topology::{Node, Shape, Topology};
use super::*;

async fn start() -> (Topology, Service, Service) {
    let topology = Topology::start(Shape::RedLock { nodes: 3 }).await;
    let (a, b) = topology.instances(&[]).await;
    (topology, a, b)
}

/// An instance with a link of its own to each of the three nodes.
async fn behind_proxies(topology: &Topology) -> (Service, [Proxy; 3]) {
    let to = |node: usize| Proxy::to(topology.nodes[node].address());
    let proxies = [to(1).await, to(2).await, to(3).await];
    let url = |node: &Node| {
        let index = topology.nodes[1..].iter().position(|it| it.address() == node.address());
        index.map_or(node.public_url(), |index| proxies[index].redis_url())
    };
    (Service::launch().args(topology.flags_by(url)).start().await, proxies)
}

/// Takes the lock, shows that it excludes and renews, releases it, and returns its fence.
async fn cycle(a: &Client, b: &Client, last_fence: i64) -> i64 {
    let token = format!("after-{last_fence}");
    let grant = a.post("/locks/door").token(&token).form("ttl=1m&wait=20s").await.ok();
    assert!(grant.int("fence") > last_fence, "{grant:?} after {last_fence}");
    settled(|| b.post("/locks/door")).await.problem(409, "lock_busy");
    let renewal = settled(|| b.post("/locks/door/renew").token(&token)).await;
    renewal.ok().has(json!({"fence": grant["fence"]}));
    settled(|| a.delete("/locks/door").token(&token)).await.ok();
    grant.int("fence")
}

async fn until_held_on(nodes: &[Node], lock: &str, copies: usize) {
    eventually("so many nodes have the lock", async || {
        join_all(nodes.iter().map(|node| node.lock_keys(lock))).await.concat().len() == copies
    })
    .await;
}

/// A node that answers an acquire late is left out of the hold, and a renewal copies it there.
/// A copy that is late too is undone, unless the next renewal has found it.
async fn copy_to_every_node(topology: &Topology, via: &Client, lock: &str) {
    let is_on_every_node = async || {
        join_all(topology.nodes.iter().map(|node| node.lock_keys(lock))).await.concat().len() == 3
    };
    eventually("every node has the hold", async || {
        let was_there = is_on_every_node().await;
        settled(|| via.post(format!("/locks/{lock}/renew")).token("t")).await.ok();
        was_there && is_on_every_node().await
    })
    .await;
}

#[tokio::test]
async fn a_refused_acquire_starts_no_history_on_any_node() {
    let (topology, a, b) = start().await;
    a.post("/locks/held").token("t").form("ttl=5m").await.ok();
    for path in ["/locks/held", "/multi-locks?names=free&names=held"] {
        settled(|| b.post(path).form("history=400d")).await.problem(409, "lock_busy");
    }
    for node in &topology.nodes {
        assert_eq!(node.query::<Vec<String>>(&["KEYS", "*:history-*"]).await, [""; 0]);
    }
}

#[tokio::test]
async fn each_node_can_stop_in_turn() {
    let (mut topology, a, b) = start().await;
    a.post("/locks/lasting").token("t").form("ttl=5m").await.ok();
    copy_to_every_node(&topology, &a, "lasting").await;
    let mut fence = 0;
    for node in &mut topology.nodes[1..] {
        node.kill();
        fence = cycle(&a, &b, fence).await;
        settled(|| b.post("/locks/lasting")).await.problem(409, "lock_busy");
        settled(|| b.post("/locks/lasting/renew").token("t")).await.ok();
        until_ready(&[&a]).await;
        node.restart().await;
    }
}

#[tokio::test]
async fn a_silent_node_is_not_waited_for() {
    let (mut topology, a, b) = start().await;
    topology.nodes[1].freeze();
    // A call to it takes 3 s to fail at first, so a lease this short would be over before its grant.
    let grant = a.post("/locks/brief").form("ttl=2s").await.ok();
    assert!((1..2000).contains(&grant.int("ttl_ms")), "{grant:?}");
    cycle(&a, &b, 0).await;
}

#[tokio::test]
async fn no_majority_is_an_outage_and_leaves_nothing_behind() {
    let (mut topology, a, b) = start().await;
    a.post("/locks/held").token("t").form("ttl=5m").await.ok();
    topology.nodes[1].kill();
    topology.nodes[2].kill();
    tokio::join!(until_unready(&a), until_unready(&b));
    for lock in ["/locks/free", "/locks/held"] {
        b.post(lock).form("ttl=5m&wait=200ms").await.problem(503, "store_unavailable");
        b.get(lock).await.problem(503, "store_unavailable");
    }
    assert!(matches!(a.post("/locks/held/renew").token("t").await.status, 503 | 504));
    until_held_on(&topology.nodes[3..], "free", 0).await;
    a.put("/stock/mug").form("quantity=1").await.expect(201);

    let waiter = b.post("/locks/free").form("wait=1m").spawn();
    topology.nodes[1].restart().await;
    waiter.await.ok();
    topology.nodes[2].restart().await;
    settled(|| a.post("/locks/held/renew").token("t")).await.ok();
}

#[tokio::test]
async fn a_hold_on_a_bare_majority_excludes_after_one_of_them_stops() {
    let (mut topology, a, b) = start().await;
    topology.nodes[3].kill();
    let grant = a.post("/locks/door").token("t").form("ttl=5m").await.ok();
    topology.nodes[3].restart().await;
    topology.nodes[1].kill();
    until_ready(&[&a, &b]).await;
    assert_ne!(b.post("/locks/door").form("wait=500ms").await.status, 200);
    // One node has it, one has not and one cannot say: that does not show that the hold has ended.
    assert_ne!(a.post("/locks/door/renew").token("t").await.status, 410);
    a.post("/locks/door").token("t").await.problem(503, "store_unavailable");
    topology.nodes[1].restart().await;
    let same_fence = json!({"fence": grant["fence"]});
    settled(|| a.post("/locks/door").token("t")).await.ok().has(same_fence.clone());
    settled(|| a.post("/locks/door/renew").token("t")).await.ok().has(same_fence);
}

/// Leaves a hold of the token `earlier` on the third node alone, and that node stopped.
async fn release_while_the_third_is_down(topology: &mut Topology, via: &Client, mode: &str) {
    let fields = format!("ttl=5m&mode={mode}");
    eventually("the third node has the hold", async || {
        settled(|| via.post("/locks/door").token("earlier").form(&fields)).await.ok();
        !topology.nodes[3].lock_keys("door").await.is_empty()
    })
    .await;
    topology.nodes[3].kill();
    settled(|| via.delete("/locks/door").token("earlier")).await.ok();
}

#[tokio::test]
async fn a_shared_leftover_on_one_node_does_not_make_an_acquire_an_upgrade() {
    let (mut topology, a, _) = start().await;
    release_while_the_third_is_down(&mut topology, &a, "shared").await;
    settled(|| a.post("/locks/door").token("t").form("ttl=5m")).await.ok();
    topology.nodes[3].restart().await;
    topology.nodes[1].kill();
    settled(|| a.post("/locks/door").token("earlier")).await.problem(409, "lock_busy");
}

#[tokio::test]
async fn a_leftover_on_one_node_does_not_tell_the_holder_that_the_lock_is_busy() {
    let (mut topology, a, _) = start().await;
    release_while_the_third_is_down(&mut topology, &a, "exclusive").await;
    let grant = settled(|| a.post("/locks/door").token("t").form("ttl=5m")).await.ok();
    topology.nodes[3].restart().await;
    topology.nodes[1].kill();
    // This read needs both of the nodes that are left.
    settled(|| a.get("/locks/door")).await.ok();
    for fields in ["", "reenter=true"] {
        a.post("/locks/door").token("t").form(fields).await.problem(503, "store_unavailable");
    }
    topology.nodes[1].restart().await;
    let unchanged = json!({"fence": grant["fence"], "count": 1});
    settled(|| a.post("/locks/door").token("t")).await.ok().has(unchanged);
}

#[tokio::test]
async fn a_renewed_hold_outlives_every_node_restarting_empty_in_turn() {
    let (mut topology, a, b) = start().await;
    let grant = a.post("/locks/door").token("t").form("ttl=5m").await.ok();
    for node in 1..=3 {
        copy_to_every_node(&topology, &a, "door").await;
        topology.nodes[node].restart_empty().await;
    }
    settled(|| b.post("/locks/door")).await.problem(409, "lock_busy");
    let renewal = settled(|| b.post("/locks/door/renew").token("t")).await;
    renewal.ok().has(json!({"fence": grant["fence"]}));
}

#[tokio::test]
async fn a_release_or_eviction_that_reaches_one_node_late_spares_a_later_hold() {
    for (method, action, status) in [("DELETE", "?token=t", 410), ("POST", "/evict?all=true", 200)]
    {
        let mut topology = Topology::start(Shape::RedLock { nodes: 3 }).await;
        let (a, [_a_to_first, _a_to_second, a_to_third]) = behind_proxies(&topology).await;
        let (b, [b_to_first, _b_to_second, _b_to_third]) = behind_proxies(&topology).await;
        b_to_first.refuse();
        a_to_third.black_hole();
        a.call(method, format!("/locks/door{action}")).await.expect(status);
        settled(|| b.post("/locks/door").token("t").form("ttl=5m")).await.ok();
        a_to_third.heal();

        // A read that needs the third node follows the late call down the same connection.
        topology.nodes[2].freeze();
        settled(|| a.get("/locks/door")).await.ok();
        topology.nodes[2].thaw();
        settled(|| a.post("/locks/door")).await.problem(409, "lock_busy");
        settled(|| b.post("/locks/door/renew").token("t")).await.ok();
    }
}

#[tokio::test]
async fn readers_who_come_together_get_fences_of_their_own() {
    let (topology, a, b) = start().await;
    for round in 0..5 {
        join_all(topology.nodes[1..].iter().map(|node| node.run(&["CLIENT", "PAUSE", "50"]))).await;
        let name = format!("/locks/door-{round}?mode=shared");
        let grants =
            join_all([&a, &b].repeat(8).into_iter().map(|via| settled(|| via.post(&name))));
        let fences = grants.await.into_iter().map(|grant| grant.ok().int("fence"));
        assert_eq!(BTreeSet::from_iter(fences).len(), 16);
    }
}

#[tokio::test]
async fn readers_who_are_offered_one_fence_by_different_nodes_do_not_share_it() {
    let topology = Topology::start(Shape::RedLock { nodes: 3 }).await;
    let (a, [a_to_first, _a_to_second, a_to_third]) = behind_proxies(&topology).await;
    let (b, [b_to_first, _b_to_second, _b_to_third]) = behind_proxies(&topology).await;
    cycle(&a, &b, 0).await;
    until_held_on(&topology.nodes, "door", 0).await;
    a_to_third.refuse();
    b_to_first.refuse();
    // Counters ahead of the clock make the outer nodes offer the same, and more than the middle one.
    let ahead = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() + 3_600_000_000;
    let history: Vec<String> = topology.nodes[2].query(&["KEYS", "lockstock:*:history"]).await;
    for node in [1, 3] {
        topology.nodes[node].run(&["HSET", &history[0], "head", &format!("{ahead} 0")]).await;
    }

    a_to_first.black_hole();
    let slow = a.post("/locks/door").form("mode=shared&ttl=1m&wait=20s").spawn();
    until_held_on(&topology.nodes[2..3], "door", 1).await;
    let quick = settled(|| b.post("/locks/door").form("mode=shared&ttl=1m")).await.ok();
    a_to_first.heal();
    assert!(slow.await.ok().int("fence") > quick.int("fence"));
}

#[tokio::test]
async fn contending_callers_lose_no_update() {
    let (mut topology, a, b) = start().await;
    a.put("/stock/counter").form("quantity=0").await.expect(201);
    topology.nodes[2].freeze();
    let update = async |via: &Service| {
        for _ in 0..10 {
            let grant = via.post("/locks/door").form("ttl=1m&wait=1m").await.ok();
            let next = quantity(via, "counter").await + 1;
            via.put("/stock/counter").form(format!("quantity={next}")).await.ok();
            via.delete("/locks/door").token(grant.str("token")).await.ok();
        }
    };
    join_all([&a, &b, &a, &b, &a, &b].map(update)).await;
    assert_eq!(quantity(&a, "counter").await, 60);
}

#[tokio::test]
async fn what_a_majority_cannot_keep_is_unsupported() {
    let (_topology, a, _b) = start().await;
    for field in ["keep_place=5s", "slots=2", "priority=1", "sequence=1"] {
        a.post("/locks/door").token("t").form(field).await.problem(501, "unsupported");
    }
    for call in [
        a.post("/multi-locks").form("names=a&sequence=1"),
        a.put("/pools/sites").form("size=1"),
        a.post("/pools/sites/acquire"),
        a.get("/pools"),
        a.delete("/locks/door/sequence"),
    ] {
        call.await.problem(501, "unsupported");
    }
}

#[tokio::test]
async fn a_freeze_holds_whichever_node_missed_it() {
    let (mut topology, a, b) = start().await;
    topology.nodes[1].kill();
    settled(|| a.put("/freezes/prod:").form("reason=audit&ttl=1h").idempotency_key("k"))
        .await
        .expect(201);
    topology.nodes[1].restart().await;
    topology.nodes[2].kill();
    settled(|| b.post("/locks/prod:a"))
        .await
        .problem(409, "frozen")
        .has(json!({"reason": "audit"}));
    settled(|| b.get("/freezes")).await.ok().has(json!({"items": [{"prefix": "prod:"}]}));
    settled(|| b.post("/locks/prod:hotfix").token("t").form("override_freeze=true")).await.ok();
    let waiter = b.post("/locks/prod:a").form("wait=20s").spawn();
    settled(|| a.delete("/freezes/prod:")).await.expect(204);
    waiter.await.ok();
}

#[tokio::test]
async fn a_leftover_and_a_node_that_missed_a_freeze_are_no_way_past_it() {
    let (mut topology, a, _) = start().await;
    release_while_the_third_is_down(&mut topology, &a, "exclusive").await;
    topology.nodes[3].restart().await;
    topology.nodes[1].kill();
    settled(|| a.put("/freezes/door").form("reason=audit&ttl=1h").idempotency_key("k"))
        .await
        .expect(201);
    topology.nodes[1].restart().await;
    // This shows that the instance reaches all three again.
    settled(|| a.post("/locks/gate").token("t").form("ttl=5m")).await.ok();
    copy_to_every_node(&topology, &a, "gate").await;
    settled(|| a.post("/locks/door").token("earlier")).await.problem(409, "frozen");
}

/// libc comes before Redis's own allocator, which calls the clock while libfaketime is still loading.
const FAST_CLOCK: [(&str, &str); 2] =
    [("LD_PRELOAD", "/usr/$LIB/faketime/libfaketime.so.1 libc.so.6"), ("FAKETIME", "+1h x20")];

#[tokio::test]
#[ignore = "needs libfaketime: make test-clock"]
async fn a_node_with_a_fast_clock_breaks_neither_exclusion_nor_fences() {
    let (mut topology, a, b) = start().await;
    topology.nodes[1].restart_with_env(&FAST_CLOCK).await;
    let (its_seconds, _): (u64, u64) = topology.nodes[1].query(&["TIME"]).await;
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    assert!(its_seconds > seconds + 3000, "libfaketime did not take effect");

    // With node 3 away, the fast node is part of the majority, and its fence is an hour ahead.
    topology.nodes[3].kill();
    let fence = cycle(&a, &b, 0).await;
    assert!(fence > (seconds as i64 + 3000) * 1_000_000);
    topology.nodes[3].restart().await;
    topology.nodes[1].kill();
    let fence = cycle(&a, &b, fence).await;
    topology.nodes[1].restart().await;

    let grant = eventually_some("all three nodes grant", async || {
        let grant = a.post("/locks/door").token("t").form("ttl=40s&wait=10s").await.ok();
        (topology.nodes[1].lock_keys("door").await.len() == 1).then_some(grant)
    })
    .await;
    assert!(grant.int("fence") > fence && grant.int("ttl_ms") <= 40_000, "{grant:?}");
    until_held_on(&topology.nodes[1..2], "door", 0).await;
    b.post("/locks/door").form("wait=300ms").await.problem(409, "lock_busy");
    b.post("/locks/door/renew").token("t").await.ok().has(json!({"fence": grant["fence"]}));
}
