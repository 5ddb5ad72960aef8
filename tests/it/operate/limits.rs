//! Each stated limit is refused, and leaves the service able to do its work.

use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;

use super::metrics::reaches;
use super::wire::Wire;
use super::{logged, queued};
use crate::support::*;

#[tokio::test]
async fn however_many_wait_a_renewal_and_a_release_get_through() {
    let service = Service::launch().args(["--max-connections", "12"]).start().await;
    service.post("/locks/a").form("ttl=10m").token("t").await.ok();
    let wait = || Wire::request(service.address(), "POST /locks/a?wait=10m");
    let mut waiters = Vec::new();
    for place in 1..=10 {
        waiters.push(wait().await);
        queued(&service, "a", place).await;
    }
    for _ in 0..30 {
        let mut refused = wait().await;
        refused.problem(429, "overloaded").await;
        assert_eq!(refused.answer().await, None, "a refused waiter kept its connection");
    }

    for line in ["POST /locks/a/renew?token=t", "DELETE /locks/a?token=t"] {
        // The service may not yet have noticed that the last caller left.
        let is_served =
            async || Wire::request(service.address(), line).await.answer().await.unwrap().0 == 200;
        eventually(line, is_served).await;
    }
    assert_eq!(waiters[0].answer().await.unwrap().0, 200);
}

#[tokio::test]
async fn streams_and_every_kind_of_wait_share_one_limit() {
    let service = Service::launch().args(["--max-waits", "2"]).start().await;
    service.post("/locks/a").form("ttl=10m").token("t").await.ok();
    service.put("/latches/l").form("count=1").await.expect(201);
    let _watchdog = service.post("/locks/a/keepalive").token("t").events().await;
    let events = service.get("/events").events().await;

    for call in [
        service.post("/locks/a").form("wait=1m"),
        service.post("/multi-locks").form("names=a&wait=1m"),
        service.get("/locks/a/wait"),
        service.get("/latches/l/wait"),
        service.post("/locks/a/keepalive").token("t"),
        service.get("/events").header("accept", "text/event-stream"),
    ] {
        assert!(call.await.problem(429, "overloaded").header("retry-after").is_some());
    }
    service.post("/locks/b").await.ok();
    drop(events);
    let may_wait = async || service.post("/locks/a").form("wait=1ms").await.status == 409;
    eventually("the closed stream makes room", may_wait).await;
}

async fn a_full_queue_refuses_only_its_own_lock(d: &Deployment) {
    for name in ["a", "b"] {
        d.a.post(format!("/locks/{name}")).form("ttl=10m").await.ok();
    }
    let _waiters = [0, 1].map(|caller| d.via(caller).post("/locks/a").form("wait=10m").spawn());
    queued(&d.a, "a", 2).await;
    d.b.post("/locks/a").form("wait=10m").await.problem(429, "overloaded");
    d.b.post("/locks/b").form("wait=50ms").await.problem(409, "lock_busy");
}

on_every_store!(flags = ["--max-waiters-per-lock", "2"]; a_full_queue_refuses_only_its_own_lock);

async fn is_served(wire: &mut Wire) -> bool {
    wire.more("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").await;
    wire.answer().await.is_some_and(|(status, _)| status == 200)
}

#[tokio::test]
async fn at_the_connection_limit_only_the_longest_idle_makes_way() {
    let service = Service::launch().args(["--max-connections", "6"]).unready().start().await;
    let address = service.address();
    let _stream = service.get("/events").events().await;
    let mut dawdler = Wire::send(address, "GET /healthz HTTP/1.1\r\nHo").await;
    let mut idle = Vec::new();
    for _ in 0..4 {
        idle.push(Wire::send(address, "").await);
        assert!(is_served(idle.last_mut().unwrap()).await);
    }
    // Only a connection that has been idle for a second makes way.
    sleep_ms(1100).await;

    let mut newcomers = Vec::new();
    for _ in 0..2 {
        newcomers.push(Wire::send(address, "").await);
        assert!(is_served(newcomers.last_mut().unwrap()).await);
    }
    assert_eq!(dawdler.answer().await, None);
    assert_eq!(idle[0].answer().await, None);
    for wire in &mut idle[1..] {
        assert!(is_served(wire).await);
    }
    logged(&service, "--max-connections").await;
}

#[tokio::test]
async fn while_every_connection_is_busy_a_caller_is_refused_and_the_next_answer_makes_way() {
    let service = Service::launch().args(["--max-connections", "2"]).unready().start().await;
    let address = service.address();
    let _stream = service.get("/events").events().await;
    let head = "POST /locks/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n";
    let mut busy = Wire::send(address, head).await;
    let mut late = Wire::request(address, "GET /healthz").await;
    assert!(late.problem(429, "overloaded").await.contains("--max-connections"));

    busy.more("{}").await;
    assert_eq!(busy.answer().await.unwrap().0, 200);
    assert_eq!(busy.answer().await, None);
    eventually("there is room", async || is_served(&mut Wire::send(address, "").await).await).await;
}

#[tokio::test]
async fn the_idle_timeout_ends_an_idle_connection_and_no_wait() {
    let service = Service::launch().args(["--idle-timeout", "3s"]).start().await;
    let mut idle = Wire::request(service.address(), "POST /locks/a?ttl=10m&token=t").await;
    idle.answer().await.unwrap();
    let mut waiter = Wire::request(service.address(), "POST /locks/a?wait=10m").await;
    queued(&service, "a", 1).await;
    assert!(is_served(&mut idle).await);
    assert_eq!(idle.answer().await, None);
    service.delete("/locks/a").token("t").await.ok();
    assert_eq!(waiter.answer().await.unwrap().0, 200);
}

#[tokio::test]
async fn oversized_heads_and_bodies_are_refused_with_a_problem() {
    let service = Service::embedded().await;
    let filler = |kib: usize| "x".repeat(kib << 10);
    service.get("/locks").header("cookie", filler(15)).await.ok();
    service.get("/locks").header("cookie", filler(17)).await.problem(431, "too_large");
    service.get(format!("/locks/{}", filler(17))).await.problem(431, "too_large");
    let mut unread = Wire::request(service.address(), &format!("GET /locks/{}", filler(60))).await;
    assert!(unread.rest().await.starts_with("HTTP/1.1 431 "));

    let padded = |bytes: usize| format!("{{}}{}", " ".repeat(bytes - 2));
    service.post("/locks/a").body(padded(1 << 20)).await.ok();
    let head = "POST /locks/b HTTP/1.1\r\nHost: localhost\r\n";
    let body = padded((1 << 20) + 1);
    for request in [
        format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()),
        format!("{head}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len()),
    ] {
        Wire::send(service.address(), request).await.problem(413, "too_large").await;
    }
    service.get("/locks/b").await.has(json!({"locked": false}));
}

#[tokio::test]
async fn slow_senders_are_cut_off_but_a_longer_wait_is_not() {
    let service = Service::embedded().await;
    service.post("/locks/a").form("ttl=10m").token("t").await.ok();
    let waiter = service.post("/locks/a").form("wait=10m").spawn();
    queued(&service, "a", 1).await;
    let mut idle = Wire::send(service.address(), "").await;
    assert!(is_served(&mut idle).await);
    let head = "POST /locks/b HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n";
    let mut slow_head = Wire::send(service.address(), head).await;
    let mut slow_body = Wire::send(service.address(), format!("{head}\r\nttl=1m")).await;

    slow_body.problem(408, "request_timeout").await;
    slow_head.more("X-Still-Here: yes\r\n").await;
    assert_eq!(slow_head.answer().await, None);
    assert!(is_served(&mut idle).await, "a load balancer's idle connection was closed");
    service.get("/locks/b").await.has(json!({"locked": false}));
    service.delete("/locks/a").token("t").await.ok();
    waiter.await.ok();
}

#[tokio::test]
async fn a_reader_that_stops_reading_its_stream_is_dropped() {
    let service = Service::launch().args(["--max-waits", "1"]).start().await;
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut reader = socket.connect(service.address()).await.unwrap();
    let request = "GET /events HTTP/1.1\r\nHost: localhost\r\nAccept: text/event-stream\r\n\r\n";
    reader.write_all(request.as_bytes()).await.unwrap();
    reaches(&service, r#"requests_total{status="200",method="GET",route="/events"}"#, 1.0).await;

    let names: Vec<_> = (0..64).map(|number| format!("{number:0250}")).collect();
    for _ in 0..8 {
        let fields = json!({"names": names, "owner": "o".repeat(250), "mode": "shared"});
        service.post("/multi-locks").json(fields).await.ok();
    }
    let path = format!("/locks/{}/wait?timeout=1ms", names[0]);
    eventually("its place is free again", async || service.get(&path).await.status != 429).await;
    eventually("its connection is reset", async || reader.take_error().unwrap().is_some()).await;
}
