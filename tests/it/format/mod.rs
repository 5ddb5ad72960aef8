//! Stored data is a promise: every later release must pass these tests on the files in `tests/fixtures`.
//!
//! Each format's folder has a store of each kind, and the answers to the requests that filled it.
//! Never record them again once released.

mod migration;
mod record;
mod requests;

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tempfile::TempDir;

use crate::support::*;
use migration::until_migrated;
use requests::{history, send};

pub const FORMATS: [u8; 3] = [1, 2, 3];

fn fixture(format: u8, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}/{name}"))
}

fn json_lines(format: u8, name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(fixture(format, name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// `redis.jsonl` has the commands that rebuild it. From format 2 on, their words are percent-encoded.
pub async fn restored_redis(format: u8) -> Redis {
    let redis = Redis::start().await;
    for words in json_lines(format, "redis.jsonl") {
        let mut command = redis::Cmd::new();
        for word in words.as_array().unwrap().iter().map(|word| word.as_str().unwrap()) {
            command.arg(if format == 1 {
                word.into()
            } else {
                Vec::from_iter(percent_decode_str(word))
            });
        }
        command.exec_async(&mut redis.connection().await).await.unwrap();
    }
    redis
}

pub fn restored_folder(format: u8) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::copy(fixture(format, "lockstock.db"), folder.path().join("lockstock.db")).unwrap();
    folder
}

async fn restored_postgres(format: u8) -> Database {
    let database = Database::new().await;
    let dump = std::fs::read_to_string(fixture(format, "postgres.sql")).unwrap();
    database.query(&format!("SET ROLE lockstock; {dump}")).await;
    database
}

fn on_folder(folder: &TempDir) -> Launch {
    Service::launch().args(["--data-dir".as_ref(), folder.path()])
}

async fn until_current(service: &Service, format: u8) {
    if Some(&format) != FORMATS.last() {
        until_migrated(service).await;
    }
}

pub async fn check(service: &Client, format: u8, answers: &str) {
    let (answers, mut reservation) = (json_lines(format, answers), String::new());
    assert_eq!(answers.len(), history(format).len());
    for (request @ [method, _, _, key, _], answer) in history(format).into_iter().zip(&answers) {
        if method == "GET" || !key.is_empty() {
            let reply = send(service, request, &reservation).await.has(answer["body"].clone());
            assert_eq!(reply.status, answer["status"], "{request:?}");
            let is_replay = reply.header("idempotent-replayed").is_some();
            assert_eq!(is_replay, !key.is_empty(), "{request:?}");
        }
        if let Some(id) = answer["body"]["id"].as_str() {
            reservation = id.to_owned();
        }
    }
    if format >= 3 {
        go_on_after_the_bad_days(service).await;
    }
    if format >= 2 {
        go_on_with_the_gate_and_the_books(service).await;
    }
    let grants = answers.iter().filter(|it| it["body"]["name"] == "deploy");
    let highest_fence = grants.filter_map(|it| it["body"]["fence"].as_i64()).max();
    go_on(service, highest_fence.unwrap(), &reservation).await;
}

/// Work goes on from where it was.
async fn go_on(service: &Client, highest_fence: i64, reservation: &str) {
    let deploy = |method, token| service.call(method, "/locks/deploy").token(token);
    deploy("DELETE", "job-1").await.ok().has(json!({"count": 1}));
    deploy("DELETE", "job-1").await.ok();
    deploy("POST", "stranger").await.problem(409, "lock_busy");
    assert!(deploy("POST", "job-2").await.ok().int("fence") > highest_fence);
    for slot in [0, 2] {
        let grant = service.post(format!("/locks/{}?slots=3", encode("库/{sites}"))).await;
        grant.ok().has(json!({"slot": slot}));
    }
    service.post("/stock/mug/decrement?buyer=ann").await.problem(409, "buyer_limit");
    let held = async || service.get("/reservations?sku=mug").await.ok().each("items", "id");
    eventually("the reservation is listed", async || held().await == [reservation]).await;
    service.post(format!("/reservations/{reservation}/commit")).await.ok();
    let sold = json!([{"quantity": 999_999_999_999_994_i64, "reserved": 0}, {"quantity": 7, "reserved": 0}]);
    service.get("/stock").await.ok().has(json!({"items": sold}));
    let latest = json!({"items": [{"type": "commit", "quantity": 7}]});
    service.get("/movements?sku=mug&newest_first=true&limit=1").await.ok().has(latest);
    let counted = service.post("/latches/shards/count-down?party=shard-1").await;
    counted.ok().has(json!({"remaining": 1}));
}

async fn go_on_with_the_gate_and_the_books(service: &Client) {
    service.post("/locks/gate?sequence=6").await.problem(409, "outdated").has(json!({"latest": 8}));
    service.post("/locks/prod:api").await.problem(409, "frozen");
    service.post("/pools/sites/acquire").await.ok().has(json!({"members": ["a"]}));
    let story = service.get("/movements?reservation=order%201&type=commit&type=refund").await.ok();
    assert_eq!(story.each("items", "quantity_change"), [-2, 1]);
    let low = service.get("/stock?max_available=20").await.ok();
    assert_eq!(low.each("items", "sku"), ["mug", "tea"]);
    let refund = |id| service.post("/reservations/order%201/refund").form(format!("refund={id}"));
    refund("first").await.problem(422, "idempotency_mismatch");
    refund("rest").await.ok().has(json!({"items": [{"amount": 2, "refunded": 2}]}));
    service.delete("/stock/tea").await.expect(204);
}

async fn go_on_after_the_bad_days(service: &Client) {
    service.delete("/freezes/eu:?reason=audit").await.expect(204);
    service.post("/locks/eu:api").await.problem(409, "frozen");
    service.put("/stock/jar?quantity=5").await.ok();
    service.post("/reservations/late/commit?late=true").await.problem(409, "insufficient_stock");
    service.delete("/reservations/late").await.ok();
    service.post("/stock/tin/increment").await.ok().has(json!({"quantity": 0, "oversold": 2}));
    service.post("/reservations/dented/refund?refund=rest").await.ok();
    let refunds = service.get("/movements?reservation=dented&type=refund").await.ok();
    assert_eq!(refunds.each("items", "quantity_change"), [0, 3]);
    for sku in ["jar", "pan", "tin"] {
        service.delete(format!("/stock/{sku}")).await.expect(204);
    }
}

#[tokio::test]
async fn the_embedded_files_open() {
    for format in FORMATS {
        let folder = restored_folder(format);
        let service = on_folder(&folder).start().await;
        until_current(&service, format).await;
        check(&service, format, "embedded-answers.jsonl").await;
    }
}

#[tokio::test]
async fn the_redis_keys_open() {
    for format in FORMATS {
        let redis = restored_redis(format).await;
        let service = Service::on(&redis).await;
        until_current(&service, format).await;
        check(&service, format, "redis-answers.jsonl").await;
        // Earlier releases refuse this value.
        assert_eq!(redis.query::<String>(&["GET", "lockstock:format"]).await, "3");
    }
}

#[tokio::test]
async fn the_postgres_tables_open() {
    for format in FORMATS.into_iter().filter(|&format| format >= 2) {
        let database = restored_postgres(format).await;
        let service = Service::launch().postgres(&database.url()).start().await;
        until_current(&service, format).await;
        check(&service, format, "postgres-answers.jsonl").await;
    }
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
        let folder = restored_folder(1);
        let database = rusqlite::Connection::open(folder.path().join("lockstock.db")).unwrap();
        database.execute_batch(change).unwrap();
        drop(database);
        assert_refused(on_folder(&folder)).await;
    }
}

#[tokio::test]
async fn a_newer_redis_is_refused_at_start_and_while_running() {
    let redis = restored_redis(1).await;
    let running = Service::on(&redis).await;
    redis.run(&["SET", "lockstock:format", "99"]).await;
    assert_refused(Service::launch().redis(&redis.url())).await;
    running.post("/stock/cup/decrement").await.problem(503, "store_unavailable");
}
