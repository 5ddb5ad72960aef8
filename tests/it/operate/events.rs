//! `/events`. On Redis the changes go to one instance, and are read from another.

use crate::support::*;

async fn each_end_of_a_hold_is_told_live_and_kept_in_order(d: &Deployment) {
    let (a, b) = (d.a.with_api_key("k"), d.b.with_api_key("k"));
    let mut live = b.get("/events?name=deploy").events().await;
    a.post("/locks/deploy-other").await.ok();
    let first = a.post("/locks/deploy").form("owner=one").token("private-token").await.ok();
    a.post("/locks/deploy").token("private-token").await.ok();
    a.post("/locks/deploy/renew").token("private-token").await.ok();
    a.delete("/locks/deploy").token("private-token").await.ok();
    let second = a.post("/locks/deploy").form("owner=two&mode=shared").await.ok();
    a.post("/locks/deploy/evict").form("all=true").await.ok();
    let third = a.post("/locks/deploy").form("owner=three&ttl=100ms").await.ok();

    let mut told = Vec::new();
    for (grant, end) in [(first, "released"), (second, "evicted"), (third, "expired")] {
        for kind in ["granted", end] {
            let event = live.next().await.unwrap();
            assert!(event.name == "message" && event.data["type"] == kind, "not {kind}: {event:?}");
            for field in ["name", "owner", "mode", "fence"] {
                assert_eq!(event.data[field], grant[field], "{event:?}");
            }
            assert!(kind == "expired" || event.data["actor"] == "admin", "{event:?}");
            humantime::parse_rfc3339(event.data["at"].as_str().unwrap()).unwrap();
            told.insert(0, event.data);
        }
    }
    let recent = b.get("/events?name=deploy").await.ok();
    assert_eq!(recent["items"], json!(told));
    assert!(!recent.text.contains("private-token"));
}

on_every_store!(flags = ["--api-key", "k"]; each_end_of_a_hold_is_told_live_and_kept_in_order);

async fn recent_events_are_filtered_and_newest_first(d: &Deployment) {
    for name in ["ci:1", "shop:1", "ci:2", "ci:3"] {
        d.a.post(format!("/locks/{name}")).await.ok();
        // Across names, order is by the millisecond.
        sleep_ms(3).await;
    }
    let names = async |query| d.b.get(format!("/events?{query}")).await.ok().each("items", "name");
    assert_eq!(names("").await, ["ci:3", "ci:2", "shop:1", "ci:1"]);
    assert_eq!(names("prefix=ci:&limit=2").await, ["ci:3", "ci:2"]);
    assert!(names("name=ci").await.is_empty());
    d.b.get("/events?name=a&prefix=b").await.invalid(&["name", "prefix"]);
    d.b.get("/events?limit=0").await.invalid(&["limit"]);
}

async fn a_stream_gets_each_event_once(d: &Deployment) {
    d.a.post("/locks/job:before").await.ok();
    let mut live = d.b.get("/events?prefix=job:").events().await;
    let grants =
        (0..200).map(|number| d.via(number).post(format!("/locks/job:{number:03}")).into_future());
    futures_util::future::join_all(grants).await;

    let mut names = Vec::new();
    for _ in 0..200 {
        names.push(live.next().await.unwrap().data["name"].as_str().unwrap().to_owned());
    }
    names.sort();
    assert_eq!(names, (0..200).map(|number| format!("job:{number:03}")).collect::<Vec<_>>());
}

on_every_store!(recent_events_are_filtered_and_newest_first, a_stream_gets_each_event_once);
