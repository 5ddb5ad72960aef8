//! Starting, failing to start, and the answers that come from the router itself.

use super::refused_with;
use super::wire::Wire;
use crate::support::*;

#[tokio::test]
async fn one_line_says_where_it_listens_which_store_it_uses_and_where_the_docs_are() {
    let service = Service::launch().args(["--listen", "localhost:0"]).start().await;
    let (url, stdout) = (service.url(), service.process.stdout());
    assert!(
        stdout.starts_with(&format!("Lockstock listens on {url}, store: embedded")),
        "{stdout}"
    );
    assert!(stdout.ends_with(&format!(", docs: {url}/docs\n")) && stdout.lines().count() == 1);
}

#[tokio::test]
async fn what_stops_the_start_is_one_line() {
    let other = Service::embedded().await;
    let taken = other.address().to_string();
    let with = |flags: &[&str]| Service::launch().args(flags);
    refused_with(with(&["--listen", &taken]), &[&taken, "in use", "--listen"]).await;
    refused_with(with(&["--listen", "0.0.0.0:0"]), &["--api-key", "--allow-anonymous"]).await;
    refused_with(with(&["--data-dir", "/dev/null/data"]), &["/dev/null/data"]).await;
    refused_with(with(&["--keys-file", "missing.toml"]), &["--keys-file missing.toml"]).await;
    refused_with(with(&["--max-connections", "9", "--max-waits", "9"]), &["must be above"]).await;
    refused_with(with(&["--max-connections", "4000000000"]), &["ulimit -n"]).await;
}

#[tokio::test]
async fn a_bad_flag_is_named_with_what_it_takes() {
    for (flag, value, advice) in [
        ("--listen", "5625", "127.0.0.1:5625"),
        ("--idempotency-window", "24", "unit"),
        ("--idempotency-window", "8d", "7days"),
        ("--log-level", "", "debug"),
        ("--cors-origin", "*", "wildcard"),
        ("--cors-origin", "shop.example", "https://shop.example"),
        ("--log-format", "xml", "json"),
        ("--tls-cert", "chain.pem", "--tls-key"),
    ] {
        let (status, stderr) = Service::launch().args([flag, value]).refused().await;
        assert!(
            status.code() == Some(2) && stderr.contains(flag) && stderr.contains(advice),
            "{stderr}"
        );
    }
}

#[tokio::test]
async fn a_key_prefix_with_a_windows_line_end_is_the_same_store() {
    let redis = Redis::start().await;
    let start =
        |prefix| Service::launch().redis(&redis.url()).args(["--key-prefix", prefix]).start();
    let (clean, saved) = tokio::join!(start("shop"), start("shop\r"));
    clean.post("/locks/door").await.ok();
    saved.post("/locks/door").await.problem(409, "lock_busy");
}

#[tokio::test]
async fn it_runs_unready_until_the_store_answers() {
    let mut redis = Redis::start().await;
    redis.kill();
    let service = Service::launch().redis(&redis.url()).unready().start().await;
    service.get("/healthz").await.ok();
    let reply = service.get("/readyz").await.problem(503, "store_unavailable");
    assert!(reply.header("retry-after").is_some());
    redis.restart().await;
    eventually("it is ready", async || service.get("/readyz").await.status == 200).await;
}

#[tokio::test]
async fn the_router_refuses_with_advice() {
    let service = Service::embedded().await;
    for (path, advice) in [("/locks/org/repo", "%2F"), ("/stock/", "unset"), ("/lock/a", "/docs")] {
        let reply = service.post(path).await.problem(404, "not_found");
        assert!(reply.str("detail").contains(advice), "{reply:?}");
    }
    let reply = service.put("/locks/a").await.problem(405, "method_not_allowed");
    assert!(
        ["GET", "POST", "DELETE"]
            .iter()
            .all(|method| reply.header("allow").unwrap().contains(method))
    );

    let mut spaced = Wire::request(service.address(), "POST /locks/my lock").await;
    assert!(spaced.rest().await.starts_with("HTTP/1.1 400 "));
}
