//! Countdowns that open at zero.

use super::steps::*;

on_every_store!(
    a_latch_opens_at_zero_and_wakes_all,
    each_party_counts_once,
    parallel_counts_are_exact,
    creating_again_changes_nothing,
    a_wait_ends_when_the_latch_goes,
    an_absent_latch_is_unknown,
    bad_latch_fields_are_refused,
    latches_are_listed_until_they_go,
    a_replay_gives_the_time_that_is_left_now,
    likely_mistakes_earn_a_warning,
    a_missing_value_is_no_idempotency_key,
);

async fn create(d: &Deployment, fields: &str) -> Reply {
    d.a.put("/latches/a").form(fields).await.expect(201)
}

fn count_down(client: &Client, fields: &str) -> Call {
    client.post("/latches/a/count-down").form(fields)
}

async fn a_latch_opens_at_zero_and_wakes_all(d: &Deployment) {
    assert_lease(
        &create(d, "count=2").await.has(json!({"name": "a", "remaining": 2, "open": false})),
        3_600_000,
    );
    let waits: Vec<_> = (0..6).map(|n| d.via(n).get("/latches/a/wait").spawn()).collect();
    count_down(&d.a, "").await.ok().has(json!({"remaining": 1, "open": false}));
    d.b.get("/latches/a/wait?timeout=200ms").await.problem(409, "latch_closed");
    d.b.get("/latches/a/wait?timeout=0").await.problem(409, "latch_closed");
    assert!(!waits.iter().any(Pending::is_answered));

    let open = json!({"remaining": 0, "open": true});
    count_down(&d.b, "").await.ok().has(open.clone());
    for wait in waits {
        wait.await.ok().has(open.clone());
    }
    count_down(&d.a, "").await.ok().has(open.clone());
    d.a.get("/latches/a/wait?timeout=0").await.ok().has(open);
}

async fn each_party_counts_once(d: &Deployment) {
    create(d, "count=5").await;
    all((0..10).map(|n| count_down(d.via(n), "party=shard-1"))).await;
    count_down(&d.a, "party=remaining").await.ok().has(json!({"remaining": 3}));

    // A new latch of the same name knows nothing of the old one's parties.
    d.a.delete("/latches/a").await.expect(204);
    create(d, "count=5").await;
    count_down(&d.a, "party=shard-1").await.ok().has(json!({"remaining": 4}));
}

async fn parallel_counts_are_exact(d: &Deployment) {
    create(d, "count=50").await;
    let replies = all((0..50).map(|n| count_down(d.via(n), ""))).await;
    let mut seen: Vec<_> = replies.iter().map(|reply| reply.int("remaining")).collect();
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..50));
}

async fn creating_again_changes_nothing(d: &Deployment) {
    create(d, "count=2").await;
    count_down(&d.a, "").await.ok();
    let again =
        d.b.put("/latches/a").form("count=2&ttl=2h").await.ok().has(json!({"remaining": 1}));
    assert_lease(&again, 3_600_000);
    d.b.put("/latches/a").form("count=1").await.problem(409, "latch_exists");
    count_down(&d.a, "").await.ok();
    d.b.put("/latches/a").form("count=2").await.problem(409, "latch_exists");
}

async fn a_wait_ends_when_the_latch_goes(d: &Deployment) {
    create(d, "count=1&ttl=300ms").await;
    within("the wait ends", d.b.get("/latches/a/wait?timeout=10m"))
        .await
        .problem(404, "unknown_latch");

    create(d, "count=1").await;
    let wait = d.b.get("/latches/a/wait?timeout=10m").spawn();
    d.b.get("/latches/a/wait?timeout=100ms").await.problem(409, "latch_closed");
    d.a.delete("/latches/a").await.expect(204);
    within("the wait ends", wait).await.problem(404, "unknown_latch");
}

async fn an_absent_latch_is_unknown(d: &Deployment) {
    d.a.get("/latches/a").await.problem(404, "unknown_latch");
    d.a.get("/latches/a/wait").await.problem(404, "unknown_latch");
    count_down(&d.a, "").await.problem(404, "unknown_latch");
    d.a.delete("/latches/a").await.expect(204);
}

async fn bad_latch_fields_are_refused(d: &Deployment) {
    for fields in ["", "count=0", "count=10001", "count=1.5"] {
        d.a.put("/latches/a").form(fields).await.invalid(&["count"]);
    }
    create(d, "count=10000").await;
    count_down(&d.a, "party=").await.invalid(&["party"]);
    d.a.get("/latches/a").await.ok().has(json!({"remaining": 10_000}));
}

async fn likely_mistakes_earn_a_warning(d: &Deployment) {
    let warning = |reply: Reply| reply["warnings"][0].as_str().unwrap_or_default().to_owned();
    assert!(create(d, "count=9").await.json.get("warnings").is_none());
    for (name, fault) in [("a ", "white space"), ("None", "missing value"), ("$JOB", "variable")] {
        let created = d.a.put(format!("/latches/{}", encode(name))).form("count=1").await;
        assert!(warning(created.expect(201).has(json!({"name": name}))).contains(fault), "{name}");
    }
    assert!(warning(count_down(&d.a, "party=undefined").await.ok()).contains("`party`"));
    let keyed = warning(count_down(&d.a, "").header("Idempotency-Key", "s3cret-${ID}").await.ok());
    assert!(keyed.contains("Idempotency-Key") && !keyed.contains("s3cret"), "{keyed}");
}

async fn a_missing_value_is_no_idempotency_key(d: &Deployment) {
    create(d, "count=9").await;
    for word in ["undefined", "null", "None", "nil", "<nil>", "NaN", "[object Object]", "\"null\""]
    {
        count_down(&d.a, "").header("Idempotency-Key", word).await.invalid(&["missing value"]);
    }
    d.a.get("/latches/a").await.ok().has(json!({"remaining": 9}));
}

async fn latches_are_listed_until_they_go(d: &Deployment) {
    for name in ["ci:3", "a", "ci:1", "ci:2", "gone"] {
        d.a.put(format!("/latches/{name}")).form("count=1").await.expect(201);
    }
    d.a.put("/latches/brief").form("count=1&ttl=100ms").await.expect(201);
    count_down(&d.a, "").await.ok();
    d.a.delete("/latches/gone").await.expect(204);
    d.b.get("/latches/brief/wait").await.problem(404, "unknown_latch");

    let all = d.b.get("/latches").await.ok().has(json!({"next_cursor": null}));
    assert_eq!(all.each("items", "name"), ["a", "ci:1", "ci:2", "ci:3"]);
    assert_eq!(all.each("items", "open"), [true, false, false, false]);
    let first = d.b.get("/latches?prefix=ci:&limit=2").await.ok();
    assert_eq!(first.each("items", "name"), ["ci:1", "ci:2"]);
    let rest = d.a.get(format!("/latches?prefix=ci:&cursor={}", first.str("next_cursor"))).await;
    rest.ok().has(json!({"items": [{"name": "ci:3", "remaining": 1}], "next_cursor": null}));
}

async fn a_replay_gives_the_time_that_is_left_now(d: &Deployment) {
    let put = || d.a.put("/latches/a").form("count=1&ttl=1m").idempotency_key("k");
    put().await.expect(201);
    sleep_ms(300).await;
    assert_lease(&put().await.expect(201), 59_700);
}

#[tokio::test]
async fn latches_that_ran_out_leave_nothing_behind_even_if_their_instance_died() {
    let redis = Redis::start().await;
    let mut service = Service::on(&redis).await;
    // More in one shard than one run of the sweep may take.
    let names = (0..).map(|n| format!("n{n}"));
    let in_shard = |name: &String| {
        crc16::State::<crc16::XMODEM>::calculate(name.as_bytes()).is_multiple_of(16)
    };
    for name in names.filter(in_shard).take(450) {
        service.put(format!("/latches/{name}")).form("count=1&ttl=2s").await.expect(201);
    }
    service.restart().await;
    let latch_keys = async || redis.query::<Vec<String>>(&["KEYS", "*latch*"]).await;
    eventually("no key is left", async || latch_keys().await.is_empty()).await;
}
