//! How the command reaches the service, and which answers it believes.

use axum::http::StatusCode;

use super::shell::*;
use crate::support::*;

/// Starts a server that gives every request the same answer, and returns its URL.
async fn always_answering(status: u16, body: Value) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = (StatusCode::from_u16(status).unwrap(), body.to_string());
    let app = axum::Router::new().fallback(answer);
    tokio::spawn(async { axum::serve(listener, app).await });
    url
}

#[tokio::test]
async fn run_passes_the_url_down_as_it_was_given() {
    let (shell, service) = Shell::start().await;
    let address = service.address();
    for url in [format!("http://{address}"), format!("http://{address}/"), address.to_string()] {
        for start in
            [format!("LOCKSTOCK_URL={url} lockstock run"), format!("lockstock run --url {url}")]
        {
            let line = format!("{start} a -- printenv LOCKSTOCK_URL");
            assert_eq!(shell.run(&line).await.ok().trim(), url);
        }
    }
}

#[tokio::test]
async fn only_a_loopback_address_passes_the_proxy_by() {
    let (shell, service) = Shell::start().await;
    let proxy =
        always_answering(403, json!({ "code": "x", "detail": "the proxy was asked" })).await;
    let lockstock = format!(
        "env -u NO_PROXY -u no_proxy HTTP_PROXY={proxy} http_proxy={proxy} ALL_PROXY={proxy} lockstock"
    );
    for host in ["127.0.0.1", "localhost"] {
        let url = format!("LOCKSTOCK_URL=http://{host}:{}", service.address().port());
        for command in ["ready", "status", "run a -- true"] {
            shell.run(&format!("{url} {lockstock} {command}")).await.ok();
        }
    }
    let remote = format!("{lockstock} ready --url http://locks.invalid");
    shell.run(&remote).await.exits(69).says("the proxy was asked");
}

#[tokio::test]
async fn an_answer_for_another_name_is_a_lost_answer() {
    let other = json!({
        "name": "other", "sku": "other", "id": "other", "prefix": "other", "fence": 1, "ttl_ms": 30_000,
        "count": 0, "open": true, "items": [{ "sku": "other", "name": "other" }],
    });
    let shell = Shell::new(&always_answering(200, other).await);
    for command in [
        "run a -- touch ran",
        "run --pool a -- touch ran",
        "acquire a",
        "renew a --token t --fence 1",
        "release a --token t --fence 1",
        "status a",
        "events a",
        "latch wait a",
        "freeze set a --ttl 1h --reason r",
        "stock get mug",
        "stock history mug",
        "stock adjust mug +1 other -1",
        "stock reservation commit order-1",
    ] {
        let line = format!("LOCKSTOCK_RETRY_FOR=0 lockstock {command}");
        shell.run(&line).await.exits(69).says("for another request");
    }
    shell
        .run("lockstock stock decrement mug --retry-for 0")
        .await
        .exits(69)
        .says("--idempotency-key");
    assert!(!shell.has("ran"));
}

#[tokio::test]
async fn a_refusal_for_another_name_is_a_lost_answer() {
    let run = "run a --wait 0 --busy-exit 0 -- true";
    for (command, mut problem) in [
        (run, json!({ "code": "lock_busy", "lock": { "name": "other" } })),
        (run, json!({ "code": "frozen", "prefix": "other" })),
        ("latch wait a --wait 0", json!({ "code": "latch_closed", "latch": { "name": "other" } })),
        ("stock decrement mug", json!({ "code": "insufficient_stock", "sku": "other" })),
    ] {
        problem["detail"] = "No.".into();
        let shell = Shell::new(&always_answering(409, problem).await);
        let line = format!("LOCKSTOCK_RETRY_FOR=0 lockstock {command}");
        shell.run(&line).await.exits(69).says("for another request");
    }
}

#[tokio::test]
async fn a_change_that_cannot_have_been_applied_is_not_left_in_doubt() {
    let nobody = Port::claim();
    let refusal = json!({ "code": "store_unavailable", "detail": "Nothing was changed." });
    for url in [format!("http://{}", nobody.address()), always_answering(503, refusal).await] {
        let shell = Shell::new(&url);
        let sale = shell.run("lockstock stock decrement mug --retry-for 100ms").await.exits(69);
        assert!(!sale.stderr.contains("--idempotency-key"), "{sale:?}");
    }
}

#[tokio::test]
async fn a_change_stays_in_doubt_when_only_its_later_tries_were_not_sent() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let shell = Shell::new(&format!("http://{}", listener.local_addr().unwrap()));
    let sale = shell.spawn("lockstock stock decrement mug --retry-for 300ms");
    let (connection, _) = within("it connects", listener.accept()).await.unwrap();
    connection.readable().await.unwrap();
    drop((listener, connection));
    ended(sale).await.exits(69).says("--idempotency-key");
}

#[tokio::test]
async fn json_output_keeps_the_fields_that_the_command_does_not_know() {
    let latch = json!({ "later": [1], "name": "a", "remaining": 2, "open": false, "ttl_ms": 900 });
    let list = json!({ "items": [latch] });
    for (command, answer) in [("latch get a", latch), ("latch list", list)] {
        let shell = Shell::new(&always_answering(200, answer.clone()).await);
        let printed = shell.run(&format!("lockstock {command} --json")).await.ok();
        assert_eq!(printed.trim(), answer.to_string());
    }
}

#[tokio::test]
async fn an_answer_that_lacks_a_field_is_not_believed() {
    let without_fence = json!({
        "name": "a", "token": "t", "mode": "exclusive", "count": 1, "ttl_ms": 30_000,
        "acquired_at": "2026-03-01T02:00:00.000Z", "expires_at": "2026-03-01T02:00:30.000Z",
    });
    let shell = Shell::new(&always_answering(200, without_fence).await);
    shell.run("lockstock run a -- touch ran").await.exits(69).says("is not Lockstock's");
    assert!(!shell.has("ran"));
}
