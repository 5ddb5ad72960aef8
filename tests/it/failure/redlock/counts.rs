//! The count of a re-entered hold, when nodes miss calls.

use super::*;

fn reenter(via: &Client, key: &str) -> Call {
    via.post("/locks/door").token("t").form("ttl=5m&reenter=true").idempotency_key(key)
}

fn release(via: &Client, key: &str) -> Call {
    via.delete("/locks/door").token("t").idempotency_key(key)
}

async fn assert_count(call: impl Fn() -> Call, count: u64) {
    settled(call).await.ok().has(json!({"count": count}));
}

/// Sends a request, and takes back what it did on all nodes but the first, as if it had failed on its way to them.
async fn reach_the_first_node_only(topology: &mut Topology, call: impl Fn() -> Call) {
    let keys = async |node: &Node| -> Vec<String> {
        let (mut keys, replays): (Vec<String>, Vec<String>) =
            (node.lock_keys("door").await, node.query(&["KEYS", "*:replay:*"]).await);
        keys.extend(replays);
        keys
    };
    topology.nodes[3].kill();
    let second = &topology.nodes[2];
    for key in keys(second).await {
        second.run(&["COPY", &key, &key, "DB", "1", "REPLACE"]).await;
    }
    let before = keys(second).await;
    settled(call).await.ok();
    for key in keys(second).await {
        second.run(&["DEL", &key]).await;
    }
    for key in before {
        second
            .run(&["EVAL", "redis.call('SELECT', 1) redis.call('MOVE', KEYS[1], 0)", "1", &key])
            .await;
    }
    topology.nodes[3].restart().await;
}

/// Holds `door` with a count of 3 on every node.
async fn enter_three_times() -> (Topology, Service) {
    let (topology, a, _) = start().await;
    assert_count(|| reenter(&a, "1"), 1).await;
    copy_to_every_node(&topology, &a, "door").await;
    assert_count(|| reenter(&a, "2"), 2).await;
    assert_count(|| reenter(&a, "3"), 3).await;
    (topology, a)
}

/// The count, as the two other nodes have it after one more re-entry.
async fn reenter_without(node: usize, topology: &mut Topology, via: &Client, key: &str) -> i64 {
    topology.nodes[node].kill();
    let count = settled(|| reenter(via, key)).await.ok().int("count");
    topology.nodes[node].restart().await;
    count
}

#[tokio::test]
async fn a_change_that_reached_one_node_counts_once_when_it_is_repeated_after_another() {
    type Change = fn(&Client, &str) -> Call;
    for (change, step) in [(reenter as Change, 1), (release, -1)] {
        // The other change builds on it and its repeat misses that node, or the other way round.
        for (first_away, then_away) in [(3, 1), (1, 3)] {
            let (mut topology, a) = enter_three_times().await;
            reach_the_first_node_only(&mut topology, || change(&a, "unsure")).await;
            reenter_without(first_away, &mut topology, &a, "other").await;
            topology.nodes[then_away].kill();
            settled(|| change(&a, "unsure")).await.ok();
            topology.nodes[then_away].restart().await;
            assert_eq!(reenter_without(2, &mut topology, &a, "last").await, 5 + step);
        }
    }
}

#[tokio::test]
async fn a_repeat_adds_no_count_however_many_changes_came_after_it() {
    let (_topology, a) = enter_three_times().await;
    for count in 4..=40 {
        assert_count(|| reenter(&a, &count.to_string()), count).await;
    }
    for key in ["1", "2", "40"] {
        assert_count(|| reenter(&a, key), 40).await;
    }
}

#[tokio::test]
async fn a_release_that_leaves_a_count_needs_a_majority() {
    let (mut topology, a, _) = start().await;
    topology.nodes[2].kill();
    assert_count(|| reenter(&a, "1"), 1).await;
    assert_count(|| reenter(&a, "2"), 2).await;
    topology.nodes[2].restart().await;
    topology.nodes[3].kill();
    // This read needs both of the nodes that are left.
    settled(|| a.get("/locks/door")).await.ok();
    assert!(matches!(release(&a, "r").await.status, 503 | 504));
    topology.nodes[3].restart().await;
    assert_count(|| release(&a, "r"), 1).await;
    assert_count(|| reenter(&a, "3"), 2).await;
}

/// Each step is missed by another node, so no node has seen them all.
#[tokio::test]
async fn a_count_is_right_whichever_node_missed_a_call() {
    let (mut topology, a, b) = start().await;
    let fence =
        a.post("/locks/door").token("t").form("ttl=5m&reenter=true").await.ok().int("fence");
    copy_to_every_node(&topology, &a, "door").await;
    for (step, count) in [2, 3, 4, 3, 2, 1, 0].into_iter().enumerate() {
        let call = || match step {
            0..3 => a.post("/locks/door").form("ttl=5m&reenter=true"),
            _ => a.post("/locks/door/release").form(format!("fence={fence}")),
        };
        let send = || call().token("t").idempotency_key(step.to_string());
        settled(|| b.post("/locks/door")).await.problem(409, "lock_busy");
        topology.nodes[1 + step % 3].kill();
        settled(send).await.ok().has(json!({"count": count}));
        topology.nodes[1 + step % 3].restart().await;
        settled(send).await.ok().has(json!({"count": count}));
    }
    settled(|| b.post("/locks/door")).await.ok();
}

#[tokio::test]
async fn reentries_that_come_together_all_count_and_are_copied() {
    let (mut topology, a, b) = start().await;
    let enter = async |n: usize| {
        let via = [&a, &b][n % 2];
        let call = || via.post("/multi-locks?names=door&names=gate&ttl=5m&reenter=true&wait=20s");
        settled(|| call().token("t").idempotency_key((n / 2).to_string())).await.ok()
    };
    join_all((0..8).map(enter)).await;
    for node in 1..=3 {
        copy_to_every_node(&topology, &a, "door").await;
        topology.nodes[node].restart_empty().await;
    }
    let release = || b.delete("/locks/door").token("t").idempotency_key("k");
    settled(release).await.ok().has(json!({"count": 3}));
}
