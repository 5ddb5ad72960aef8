//! The Prometheus metrics.

use super::queued;
use crate::support::*;

/// The value of one series, or 0 while it has none.
pub async fn series(client: &Client, name: &str) -> f64 {
    let page = client.get("/metrics").await.ok().text;
    let start = format!("lockstock_{name} ");
    page.lines()
        .find_map(|line| line.strip_prefix(&start))
        .map_or(0.0, |value| value.parse().unwrap())
}

pub async fn reaches(client: &Client, name: &str, value: f64) {
    eventually(&format!("{name} is {value}"), async || series(client, name).await == value).await;
}

#[tokio::test]
async fn they_follow_a_lock_through_waiting_release_and_expiry() {
    let service = Service::embedded().await;
    service.post("/locks/private").form("ttl=10m").token("t").await.ok();
    service.post("/locks/private").await.problem(409, "lock_busy");
    let waiter = service.post("/locks/private").form("wait=1m&ttl=100ms").spawn();
    queued(&service, "private", 1).await;
    reaches(&service, "lock_waiters", 1.0).await;
    sleep_ms(200).await;
    service.delete("/locks/private").token("t").await.ok();
    waiter.await.ok();

    reaches(&service, "lock_expiries_total", 1.0).await;
    for (name, value) in [
        (r#"requests_total{status="200",method="POST",route="/locks/{name}"}"#, 2.0),
        (r#"request_duration_seconds_count{method="POST",route="/locks/{name}"}"#, 3.0),
        (r#"refusals_total{code="lock_busy"}"#, 1.0),
        ("lock_waiters", 0.0),
        ("lock_hold_seconds_count", 2.0),
    ] {
        assert_eq!(series(&service, name).await, value, "{name}");
    }
    for (name, least) in [
        ("lock_wait_seconds_sum", 0.19),
        ("lock_hold_seconds_sum", 0.19),
        ("store_duration_seconds_count", 4.0),
        ("connections", 1.0),
    ] {
        assert!(series(&service, name).await >= least, "{name}");
    }
}

#[tokio::test]
async fn each_format_declares_counters_in_its_own_way() {
    let service = Service::embedded().await;
    for (accept, declared) in [
        ("*/*", "# TYPE lockstock_lock_expiries_total counter"),
        ("application/openmetrics-text", "# TYPE lockstock_lock_expiries counter"),
    ] {
        let page = service.get("/metrics").header("accept", accept).await.ok().text;
        assert!(page.contains(declared) && page.contains("\nlockstock_lock_expiries_total 0\n"));
    }
}

#[tokio::test]
async fn no_label_holds_what_a_caller_chose() {
    let service = Service::embedded().await;
    service.post("/locks/private").form("owner=private").await.ok();
    service.put("/stock/private").form("quantity=1").await.expect(201);
    service.get("/private/path").await.expect(404);
    service.call("private", "/locks/a").await.expect(405);
    assert!(!service.get("/metrics").await.ok().text.contains("private"));
}

#[tokio::test]
async fn store_errors_are_counted_while_the_store_is_down() {
    let mut redis = Redis::start().await;
    let service = Service::on(&redis).await;
    redis.kill();
    eventually("an error is counted", async || {
        service.get("/locks/a").await.problem(503, "store_unavailable");
        series(&service, r#"store_errors_total{kind="unavailable"}"#).await > 0.0
    })
    .await;
}
