//! SIGTERM: waiters are sent away, changes in flight finish, and holds stay.

use super::wire::Wire;
use super::{logged, queued};
use crate::support::*;

async fn waiters_are_sent_away_and_holds_stay(d: &mut Deployment) {
    let grant = d.a.post("/locks/a").form("ttl=10m").token("holder").await.ok();
    d.a.put("/latches/l").form("count=1").await.expect(201);
    let mut watchdog = d.a.post("/locks/a/keepalive").token("holder").events().await;
    let mut events = d.a.get("/events?name=other").events().await;
    let mut waits = vec![
        d.a.get("/locks/a/wait?timeout=10m").spawn(),
        d.a.get("/latches/l/wait?timeout=10m").spawn(),
        d.a.post("/multi-locks").form("names=0&names=a&wait=10m").spawn(),
    ];
    waits.extend((0..20).map(|_| d.a.post("/locks/a").form("wait=10m").spawn()));
    queued(&d.a, "a", 21).await;

    let service = &mut d.services[0];
    service.signal(Signal::SIGTERM);
    for wait in waits {
        wait.await.problem(503, "shutting_down");
    }
    assert_eq!(watchdog.until("ended").await["reason"], "shutting_down");
    assert!(events.next().await.is_none());
    assert!(service.process.exit().await.success());
    assert!(!service.logs().contains("without waiting"), "{}", service.logs());

    service.restart().await;
    let view = json!({"waiter_count": 0, "holders": [{"fence": grant["fence"]}]});
    service.get("/locks/a").await.has(view);
    service.get("/locks/0").await.has(json!({"locked": false}));
}

on_every_store!(waiters_are_sent_away_and_holds_stay);

#[tokio::test]
async fn a_change_in_flight_finishes_while_readiness_fails() {
    let mut service = Service::embedded().await;
    let head = "PUT /stock/mug HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n";
    let mut change = Wire::send(service.address(), format!("{head}quantity")).await;
    // Connections are accepted in order, so this answer proves that the one above was.
    Client::new(service.url()).get("/healthz").await.ok();

    service.signal(Signal::SIGINT);
    logged(&service, "shutting down").await;
    let readiness = service.get("/readyz").try_send().await;
    assert!(readiness.is_err() || readiness.is_ok_and(|reply| reply.status == 503));
    change.more("=7").await;
    assert_eq!(change.answer().await.unwrap().0, 201);
    assert!(service.process.exit().await.success());

    service.restart().await;
    service.get("/stock/mug").await.has(json!({"quantity": 7}));
}

#[tokio::test]
async fn neither_a_frozen_store_nor_stalled_callers_prevent_the_exit() {
    let mut redis = Redis::start().await;
    let mut service = Service::on(&redis).await;
    let _silent = Wire::send(service.address(), "").await;
    let head = "POST /locks/b HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n";
    let mut stalled = Wire::send(service.address(), head).await;
    service.post("/locks/a").form("ttl=10m").await.ok();
    let _waiter = service.post("/locks/a").form("wait=10m").spawn();
    queued(&service, "a", 1).await;

    redis.freeze();
    service.signal(Signal::SIGTERM);
    assert!(service.process.exit().await.success());
    assert_eq!(stalled.answer().await, None, "the exit waited for the body's own time limit");
}
