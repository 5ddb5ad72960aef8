//! Events that last, pages of them, and streams that resume.

use super::steps::*;

on_every_store!(
    a_history_outlasts_a_busy_neighbour,
    only_a_history_notes_who_queued_and_left,
    pages_have_every_event_once,
    a_stream_resumes_where_it_broke_off,
    bad_event_fields_are_refused,
);

async fn cycle(d: &Deployment, name: &str, fields: &str) {
    let lock = Lock::new(d, name);
    lock.hold("job", fields).await;
    lock.release("job", "").await.ok();
}

async fn types(d: &Deployment, query: &str) -> Vec<Value> {
    d.b.get(format!("/events?{query}")).await.ok().each("items", "type")
}

async fn a_history_outlasts_a_busy_neighbour(d: &Deployment) {
    cycle(d, "deploy", "").await;
    cycle(d, "deploy", "history=30d").await;
    cycle(d, "plain", "").await;
    let seen = d.b.get("/events?name=deploy").await.ok().each("items", "id");
    // Neither a shorter history nor none takes anything away.
    cycle(d, "deploy", "history=1h").await;
    cycle(d, "deploy", "").await;
    // Each shard keeps its latest 1,024 events.
    hold_neighbours(d, "deploy", 1050).await;
    hold_neighbours(d, "plain", 1050).await;
    cycle(d, "deploy", "").await;

    let story = ["released", "granted"].repeat(4);
    for query in [
        "name=deploy",
        "prefix=dep",
        "name=deploy&since=1h",
        "name=deploy&since=2020-01-01T00:00:00Z",
    ] {
        assert_eq!(types(d, query).await, story, "{query}");
    }
    assert_eq!(types(d, "name=deploy&type=granted").await, ["granted"; 4]);
    assert!(types(d, "name=plain").await.is_empty());
    assert!(types(d, "name=deploy&since=2100-01-01T00:00:00Z").await.is_empty());

    let resume = async |name: &str, id: &Value| {
        let stream =
            d.b.get(format!("/events?name={name}")).header("last-event-id", id.as_str().unwrap());
        stream.events().await.next().await.unwrap()
    };
    assert_eq!(resume("deploy", &seen[0]).await.data["type"], "granted");
    assert_eq!(resume("deploy", &seen[3]).await.name, "gap");
    assert_eq!(resume("plain", &seen[0]).await.name, "gap");
}

async fn only_a_history_notes_who_queued_and_left(d: &Deployment) {
    for (name, history) in [("kept", "history=1d"), ("plain", "")] {
        let lock = Lock::new(d, name);
        lock.hold("first", history).await;
        lock.acquire("impatient", "wait=20ms").await.problem(409, "lock_busy");
        for _ in 0..2 {
            lock.acquire("patient", "wait=60ms&keep_place=1m").await.problem(409, "lock_busy");
        }
        let evicted = lock.queue("evicted", "").await;
        lock.evict(&format!("id={}", lock.id_of("waiters", "evicted").await)).await.ok();
        evicted.await.problem(409, "evicted");
        lock.release("first", "").await.ok();
        lock.hold("patient", "").await;
    }
    let kept = d.b.get("/events?name=kept").await.ok().has(json!({"items": [
        {"type": "granted", "owner": "patient"},
        {"type": "released", "owner": "first"},
        {"type": "left", "owner": "evicted", "reason": "evicted", "fence": 0},
        {"type": "queued", "owner": "evicted"},
        {"type": "queued", "owner": "patient"},
        {"type": "left", "owner": "impatient", "reason": "gave_up"},
        {"type": "queued", "owner": "impatient"},
        {"type": "granted", "owner": "first", "waited_ms": 0},
    ]}));
    assert!(kept["items"][0]["waited_ms"].as_u64().unwrap() >= 120, "{kept:?}");
    assert_eq!(types(d, "name=plain").await, ["granted", "released", "left", "granted"]);
}

async fn pages_have_every_event_once(d: &Deployment) {
    let names: Value = (0..60).map(|name| format!("job-{name}")).collect();
    d.a.post("/multi-locks").json(json!({"names": names})).await.ok();
    let whole = d.a.get("/events").await.ok().has(json!({"next_cursor": null})).each("items", "id");
    assert_eq!(whole.len(), 60);
    for (limit, pages) in [(7, 9), (30, 2), (60, 1)] {
        let (mut ids, mut cursor) = (Vec::new(), String::new());
        for number in 1..=pages {
            let page = d.via(number).get(format!("/events?limit={limit}{cursor}")).await.ok();
            assert_eq!(page["next_cursor"].is_null(), number == pages);
            ids.extend(page.each("items", "id"));
            cursor = format!("&cursor={}", page["next_cursor"].as_str().unwrap_or_default());
        }
        assert_eq!(ids, whole);
    }
}

async fn a_stream_resumes_where_it_broke_off(d: &Deployment) {
    let mut stream = d.a.get("/events").events().await;
    stream.next_block().await;
    let mut last_id =
        stream.next_block().await.unwrap().trim().trim_start_matches("id:").trim().to_owned();
    let grants = (0..60).map(|number| d.via(number).post(format!("/locks/job-{number}")).spawn());
    let (_grants, mut names): (Vec<_>, _) = (grants.collect(), std::collections::BTreeSet::new());
    for number in 0..12 {
        stream = d.via(number).get("/events").header("last-event-id", &last_id).events().await;
        for _ in 0..5 {
            let event = stream.next().await.unwrap().data;
            last_id = event["id"].as_str().unwrap().to_owned();
            assert!(names.insert(event["name"].to_string()), "{event} came twice");
        }
    }
}

async fn bad_event_fields_are_refused(d: &Deployment) {
    for (field, value) in
        [("cursor", "x"), ("cursor", "1-16"), ("since", "7"), ("since", "tuesday"), ("type", "a,b")]
    {
        d.a.get(format!("/events?{field}={value}")).await.invalid(&[field]);
    }
    let stream =
        d.a.get("/events").header("accept", "text/event-stream").header("last-event-id", "x");
    stream.await.invalid(&["Last-Event-ID"]);
}
