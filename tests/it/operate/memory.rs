//! The service under the limits of its system.
#![cfg(target_os = "linux")]

use futures_util::future::join_all;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::metrics::reaches;
use super::wire::Wire;
use super::{logged, queued};
use crate::support::*;

/// Starts the service from a shell that has run these `ulimit` commands.
async fn confined(ulimits: &str) -> Service {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/operate/confined");
    Service::launch_binary(script.as_ref())
        .env("ULIMITS", ulimits)
        .env("BINARY", BINARY)
        .start()
        .await
}

/// The first number on the line of a file in the process's `/proc` folder that starts with `label`.
fn measure(service: &Service, file: &str, label: &str) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/{}/{file}", service.process.pid())).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(label)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn the_soft_file_limit_is_raised_and_the_defaults_fit_the_hard_one() {
    let service = confined("ulimit -Sn 64; ulimit -Hn 760").await;
    assert_eq!(measure(&service, "limits", "Max open files"), 760);
    logged(&service, "760 open files (ulimit -n) max_connections=600 max_waits=500").await;
}

#[tokio::test]
#[ignore = "needs 13,000 open files: make test-memory"]
async fn under_512_mib_floods_are_refused_and_ordinary_requests_are_served() {
    let (_, files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, files, files).unwrap();
    let service = confined("ulimit -d 524288").await;
    logged(&service, "512 MiB max_connections=12288 max_waits=10240").await;
    let address = service.address();
    let ordinary_requests_work = async |after: &str| {
        let client = Client::new(service.url());
        client.post("/locks/ordinary").token("t").await.ok();
        client.delete("/locks/ordinary").token("t").await.ok();
        println!("peak after {after}: {} MiB", measure(&service, "status", "VmHWM:") >> 10);
    };

    service.post("/locks/hot").form("ttl=10m").token("t").await.ok();
    let mut waiters = Vec::new();
    while waiters.len() < 10_240 {
        waiters.extend(
            join_all((0..256).map(|_| Wire::request(address, "POST /locks/hot?wait=10m"))).await,
        );
        queued(&service, "hot", waiters.len()).await;
    }
    for _ in 0..3000 {
        Wire::request(address, "POST /locks/hot?wait=10m").await.problem(429, "overloaded").await;
    }
    ordinary_requests_work("too many waiters").await;

    let head = |bytes: usize| {
        format!("PUT /stock HTTP/1.1\r\nHost: localhost\r\nContent-Length: {bytes}\r\n\r\n")
    };
    let whole = |body: String| head(body.len()) + &body;
    for (what, request, statuses) in [
        ("oversized bodies", whole("x".repeat(3 << 20)), [413, 413]),
        ("nested bodies", whole(format!("{{\"items\":{}", "[".repeat(1_000_000))), [400, 429]),
        ("wide bodies", whole(format!("{{\"items\":[{}0]}}", "0,".repeat(500_000))), [400, 429]),
        ("unfinished bodies", head(1 << 20) + &" ".repeat(1_000_000), [408, 429]),
    ] {
        let count = if statuses[0] == 400 { 100 } else { 600 };
        let mut flood = join_all((0..count).map(|_| Wire::send(address, &request))).await;
        ordinary_requests_work(what).await;
        for wire in &mut flood {
            let (status, problem) = wire.answer().await.expect(what);
            // On a slow machine, a body can time out while the others are being parsed.
            assert!(statuses.contains(&status) || status == 408, "{what}: {problem}");
        }
    }

    let unfinished = format!("GET /locks HTTP/1.1\r\nCookie: {}", "x".repeat(19 << 10));
    let _slow_heads = join_all((0..2300).map(|_| Wire::send(address, &unfinished))).await;
    let has_room = async || {
        Client::new(service.url())
            .get("/readyz")
            .try_send()
            .await
            .is_ok_and(|reply| reply.status == 200)
    };
    eventually("slow heads make way", has_room).await;
    ordinary_requests_work("slow heads").await;

    service.delete("/locks/hot").token("t").await.ok();
    reaches(&service, "lock_waiters", 10_239.0).await;
    assert!(measure(&service, "status", "VmHWM:") < 512 << 10);
}
