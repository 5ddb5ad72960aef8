//! Freezes that stand side by side, and the events that are always kept.

use std::time::{Duration, SystemTime};

use super::steps::*;

on_every_store!(
    freezes_of_one_prefix_stand_side_by_side,
    a_planned_freeze_starts_and_ends_by_itself,
    a_multi_lock_holds_nothing_while_it_waits_for_a_freeze,
    what_an_auditor_asks_about_outlasts_a_busy_neighbour,
    an_outdated_request_is_told_whose_run_won,
);

fn freeze(d: &Deployment, prefix: &str, fields: &str) -> Call {
    d.a.put(format!("/freezes/{prefix}")).form(fields)
}

fn from_now(span: Duration) -> String {
    humantime::format_rfc3339_millis(SystemTime::now() + span).to_string()
}

async fn freezes_of_one_prefix_stand_side_by_side(d: &Deployment) {
    let lock = Lock::new(d, "prod:app");
    freeze(d, "prod:", "reason=sale&ttl=14d").await.expect(201);
    freeze(d, "prod:", "reason=incident&ttl=2h").await.expect(201);
    freeze(d, "prod:", "reason=incident&ttl=1h").await.ok();
    freeze(d, "prod:*", "reason=sale&ttl=1h").await.invalid(&["prefix", "*"]);
    let first = d.b.get("/freezes?limit=1").await.ok();
    let second = d.b.get(format!("/freezes?cursor={}", first.str("next_cursor"))).await.ok();
    assert_eq!([first, second].map(|page| page.each("items", "reason")), [["incident"], ["sale"]]);
    assert!(d.b.get("/metrics").await.text.contains("lockstock_freezes 2"));

    let several = d.b.delete("/freezes/prod:").await.problem(409, "several_freezes");
    assert_eq!(several.each("freezes", "prefix"), ["prod:", "prod:"]);
    d.b.delete("/freezes/prod:?reason=incident").await.expect(204);
    lock.acquire("job", "").await.problem(409, "frozen").has(json!({"reason": "sale"}));
    freeze(d, "prod:", "reason=audit&ttl=1h").await.expect(201);
    let waiter = lock.queue("job", "").await;
    d.b.delete("/freezes/prod:?all=true").await.expect(204);
    waiter.await.ok();
    d.b.get("/freezes").await.has(json!({"items": []}));
}

async fn a_planned_freeze_starts_and_ends_by_itself(d: &Deployment) {
    let (lock, day) = (Lock::new(d, "prod:app"), Duration::from_hours(24));
    let plan =
        |start: &str, ttl| freeze(d, "prod:", &format!("reason=sale&ttl={ttl}&starts_at={start}"));
    plan(&from_now(401 * day), "1h").await.invalid(&["starts_at", "400 days"]);
    plan("2020-01-01T00:00:00Z", "1h").await.invalid(&["starts_at", "over"]);
    let start = from_now(day);
    let planned = plan(&start, "1h").await.expect(201).has(json!({"starts_at": start}));
    assert_eq!(instant(&planned["expires_at"]), instant(&planned["starts_at"]) + day / 24);
    d.b.get("/freezes").await.has(json!({"items": [{"starts_at": start}]}));
    assert!(d.b.get("/metrics").await.text.contains("lockstock_freezes 0"));
    lock.hold("holder", "").await;
    let waiter = lock.queue("waiter", "").await;

    let soon = plan(&from_now(Duration::from_millis(300)), "3s").await.ok();
    eventually("it is in force", async || !lock.view().await["freeze"].is_null()).await;
    lock.release("holder", "").await.ok();
    assert!(instant(&waiter.await.ok()["acquired_at"]) >= instant(&soon["expires_at"]));
}

async fn a_multi_lock_holds_nothing_while_it_waits_for_a_freeze(d: &Deployment) {
    let (database, production) = (Lock::new(d, "db"), Lock::new(d, "prod:app"));
    production.hold("earlier", "").await;
    let both = d.a.post("/multi-locks?names=db&names=prod:app&wait=1m&owner=both").spawn();
    production.until_waiters(&["both"]).await;
    database.acquire("hotfix", "").await.problem(409, "lock_busy");

    freeze(d, "prod:", "reason=sale&ttl=1h").await.expect(201);
    database.hold("hotfix", "wait=20s").await;
    production.release("earlier", "").await.ok();
    database.release("hotfix", "").await.ok();
    database.until_free().await;
    d.b.delete("/freezes/prod:").await.expect(204);
    both.await.ok();
}

async fn what_an_auditor_asks_about_outlasts_a_busy_neighbour(d: &Deployment) {
    let lock = Lock::new(d, "prod:app");
    lock.hold("calm", "override_freeze=true&sequence=1").await;
    assert_eq!(d.b.get("/events").await.each("items", "override_freeze"), [Value::Null]);
    lock.acquire("waiter", "keep_place=1m").await.problem(409, "lock_busy");
    lock.evict(&format!("id={}&note=stuck", lock.id_of("waiters", "waiter").await)).await.ok();
    lock.evict("all=true&note=hung").await.ok();
    freeze(d, "prod:", "reason=sale&ttl=1h").await.expect(201);
    freeze(d, "test:", "reason=other&ttl=1h").await.expect(201);
    lock.hold("hotfix", "override_freeze=true&note=v2").await;
    lock.release("hotfix", "note=done").await.ok();
    d.b.get("/events?limit=1").await.has(json!({"items": [{"type": "released", "note": "done"}]}));
    let halfway = store_time(&d.a).await;
    d.a.delete("/freezes/prod:?note=over").await.expect(204);
    d.a.delete("/locks/prod:app/sequence").await.expect(204);
    d.a.put("/pools/prod:app?size=2").await.expect(201);
    d.a.delete("/pools/prod:app").await.expect(204);
    // The second name is in the first shard, which has the events of freezes.
    for name in ["prod:app", "first-8"] {
        hold_neighbours(d, name, 1100).await;
    }

    let story = json!([
        {"type": "pool_deleted"},
        {"type": "pool_set", "size": 2},
        {"type": "sequence_forgotten", "sequence": 1},
        {"type": "lifted", "name": "prod:", "reason": "sale", "note": "over"},
        {"type": "granted", "owner": "hotfix", "freeze": "sale", "override_freeze": true, "note": "v2"},
        {"type": "frozen", "name": "prod:", "reason": "sale"},
        {"type": "evicted", "owner": "calm", "note": "hung"},
        {"type": "left", "owner": "waiter", "reason": "evicted", "note": "stuck"},
    ]);
    let (story, events) = (story.as_array().unwrap(), async |query: &str| {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = d.b.get(format!("/events?limit=3&{query}{cursor}")).await.ok();
            items.extend(page["items"].as_array().unwrap().clone());
            let Some(next) = page["next_cursor"].as_str() else { return items };
            cursor = format!("&cursor={next}");
        }
    });
    for (query, expected) in [
        ("name=prod:app".to_owned(), &story[..]),
        ("prefix=prod:a".into(), story),
        (format!("name=prod:app&until={halfway}"), &story[4..]),
        (format!("name=prod:app&since={halfway}"), &story[..4]),
        ("type=lifted".into(), &story[3..4]),
        ("type=evicted".into(), &story[6..7]),
        ("actor=nobody".into(), &[]),
    ] {
        let found = events(&query).await;
        assert_eq!(found.len(), expected.len(), "{query}: {found:#?}");
        for (found, expected) in found.iter().zip(expected) {
            assert!(
                expected.as_object().unwrap().iter().all(|(name, it)| found[name] == *it),
                "{query}: {found}"
            );
        }
    }
}

async fn an_outdated_request_is_told_whose_run_won(d: &Deployment) {
    let lock = Lock::new(d, "prod:acme/shop");
    lock.hold("run-5", "sequence=5").await;
    let refused = lock.acquire("run-4", "sequence=4").await.problem(409, "outdated");
    let detail = refused.has(json!({"latest_owner": "run-5"})).str("detail").to_owned();
    assert!(
        detail.contains("run-5") && detail.contains("/locks/prod:acme%2Fshop/sequence"),
        "{detail}"
    );
    let overtaken = lock.queue("run-6", "sequence=6").await;
    let _newest = lock.queue("run-7", "sequence=7").await;
    overtaken.await.problem(409, "outdated").has(json!({"latest": 7, "latest_owner": "run-7"}));
}
