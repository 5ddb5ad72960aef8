//! Stored data is a promise: every later release must pass these tests on the files in `tests/fixtures/format-1`.
//!
//! `lockstock.db` is an embedded store, and `redis.jsonl` has the commands that rebuild a Redis. Each was left by
//! the requests in [`HISTORY`], whose answers lie beside it. Never record them again once released.

mod record;

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::*;

/// Method, path, lock token, idempotency key, body. `ID` is the reservation that was made last.
type Request = [&'static str; 5];

/// Every keyed request and every `GET` is repeated on the fixtures, so a `GET` follows the last change that it shows.
const HISTORY: &[Request] = &[
    ["POST", "/locks/deploy", "job-1", "", "ttl=1h&owner=job 1"],
    ["POST", "/locks/deploy", "job-1", "reenter", "ttl=1h&owner=job 1&reenter=true"],
    ["POST", "/locks/deploy", "job-2", "", "keep_place=1m&owner=job 2"],
    ["POST", "/locks/%E5%BA%93%2F%7Bsites%7D", "site-0", "", "ttl=1h&slots=3"],
    ["POST", "/locks/%E5%BA%93%2F%7Bsites%7D", "site-1", "", "ttl=1h&slots=3"],
    ["DELETE", "/locks/%E5%BA%93%2F%7Bsites%7D", "site-0", "release", ""],
    ["POST", "/multi-locks", "job-3", "multi", "names=a&names=b&ttl=1h&mode=shared&reenter=true"],
    ["POST", "/multi-locks", "job-4", "", "names=c&names=d"],
    ["POST", "/locks/c/evict", "", "evict", "all=true"],
    ["POST", "/multi-locks/release", "job-4", "multi-release", "names=d"],
    ["PUT", "/stock/mug", "", "put", "quantity=10&per_buyer=3"],
    [
        "PUT",
        "/stock",
        "",
        "bulk",
        r#"{"items":[{"sku":"cup","quantity":999999999999999},{"sku":"pot","quantity":1}]}"#,
    ],
    ["DELETE", "/stock/pot", "", "delete", ""],
    ["POST", "/stock/mug/decrement", "", "sale", "buyer=ann"],
    ["POST", "/reservations", "", "", r#"{"items":[{"sku":"cup","amount":4}]}"#],
    ["POST", "/reservations/ID/commit", "", "commit", ""],
    [
        "POST",
        "/reservations",
        "",
        "basket",
        r#"{"items":[{"sku":"mug","amount":2},{"sku":"cup"}],"buyer":"ann"}"#,
    ],
    ["PUT", "/latches/shards", "", "latch", "count=2"],
    ["POST", "/latches/shards/count-down", "", "count-down", "party=shard-1"],
    ["GET", "/locks", "job-1", "", ""],
    ["GET", "/stock", "", "", ""],
    ["GET", "/reservations/ID", "", "", ""],
    ["GET", "/latches/shards", "", "", ""],
    ["GET", "/events?name=c", "", "", ""],
];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name)
}

fn json_lines(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(fixture(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

async fn send(
    client: &Client,
    [method, path, token, key, body]: Request,
    reservation: &str,
) -> Reply {
    let headers = [("lock-token", token), ("idempotency-key", key)]
        .into_iter()
        .filter(|(_, value)| !value.is_empty());
    let call = client.call(method, path.replace("ID", reservation)).body(body);
    headers.fold(call, |call, (name, value)| call.header(name, value)).await
}

pub async fn restored_redis() -> Redis {
    let redis = Redis::start().await;
    for command in json_lines("redis.jsonl") {
        redis
            .run(&Vec::from_iter(
                command.as_array().unwrap().iter().map(|word| word.as_str().unwrap()),
            ))
            .await;
    }
    redis
}

pub fn restored_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::copy(fixture("lockstock.db"), folder.path().join("lockstock.db")).unwrap();
    folder
}

fn on_folder(folder: &TempDir) -> Launch {
    Service::launch().args(["--data-dir".as_ref(), folder.path()])
}

pub async fn check(service: &Client, answers: &str) {
    let (answers, mut reservation) = (json_lines(answers), String::new());
    assert_eq!(answers.len(), HISTORY.len());
    for (&request @ [method, _, _, key, _], answer) in HISTORY.iter().zip(&answers) {
        if method == "GET" || !key.is_empty() {
            let reply = send(service, request, &reservation).await.has(answer["body"].clone());
            assert_eq!(reply.status, answer["status"], "{request:?}");
            assert_eq!(
                reply.header("idempotent-replayed").is_some(),
                !key.is_empty(),
                "{request:?}"
            );
        }
        if let Some(id) = answer["body"]["id"].as_str() {
            reservation = id.to_owned();
        }
    }

    // Work goes on from where it was.
    let deploy = |method, token| service.call(method, "/locks/deploy").token(token);
    deploy("DELETE", "job-1").await.ok().has(json!({"count": 1}));
    deploy("DELETE", "job-1").await.ok();
    deploy("POST", "stranger").await.problem(409, "lock_busy");
    assert!(
        deploy("POST", "job-2").await.ok().int("fence")
            > answers[0]["body"]["fence"].as_i64().unwrap()
    );
    for slot in [0, 2] {
        service
            .post(format!("/locks/{}?slots=3", encode("库/{sites}")))
            .await
            .ok()
            .has(json!({"slot": slot}));
    }
    service.post("/stock/mug/decrement?buyer=ann").await.problem(409, "buyer_limit");
    service.post(format!("/reservations/{reservation}/commit")).await.ok();
    let sold = json!([{"quantity": 999_999_999_999_994_i64, "reserved": 0}, {"quantity": 7, "reserved": 0}]);
    service.get("/stock").await.ok().has(json!({"items": sold}));
    service
        .post("/latches/shards/count-down?party=shard-1")
        .await
        .ok()
        .has(json!({"remaining": 1}));
}

#[tokio::test]
async fn the_embedded_file_opens() {
    let folder = restored_folder();
    check(&*on_folder(&folder).start().await, "embedded-answers.jsonl").await;
}

#[tokio::test]
async fn the_redis_keys_open() {
    let redis = restored_redis().await;
    check(&*Service::on(&redis).await, "redis-answers.jsonl").await;
}

async fn assert_refused(launch: Launch) {
    let (status, message) = launch.refused().await;
    assert!(
        status.code() == Some(1) && message.contains("format version 99"),
        "{status}: {message}"
    );
}

#[tokio::test]
async fn a_newer_file_is_refused() {
    let newer_tables = "PRAGMA user_version = 99";
    let newer_records = "UPDATE strings SET value = CAST('99' AS BLOB) WHERE key = CAST('lockstock:format' AS BLOB)";
    for change in [newer_tables, newer_records] {
        let folder = restored_folder();
        rusqlite::Connection::open(folder.path().join("lockstock.db"))
            .unwrap()
            .execute_batch(change)
            .unwrap();
        assert_refused(on_folder(&folder)).await;
    }
}

#[tokio::test]
async fn a_newer_redis_is_refused_at_start_and_while_running() {
    let redis = restored_redis().await;
    let running = Service::on(&redis).await;
    redis.run(&["SET", "lockstock:format", "99"]).await;
    assert_refused(Service::launch().redis(&redis.url())).await;
    running.post("/stock/cup/decrement").await.problem(503, "store_unavailable");
}
