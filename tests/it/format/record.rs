//! Makes the fixtures of the newest format: `cargo test --test it format::record -- --ignored`.
//!
//! The store's clock is 100 years ahead, so that what was held stays held whenever the tests run.
//! It needs libfaketime.

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::*;

const FORMAT: u8 = FORMATS[FORMATS.len() - 1];
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const CLOCK_AHEAD: [(&str, &str); 3] = [
    // libc comes before the allocators, which call the clock while libfaketime is still loading.
    ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1 libc.so.6"),
    ("FAKETIME", "+100y"),
    ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
];

fn without_time_left(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| name != "ttl_ms");
            fields.values_mut().for_each(without_time_left);
        }
        Value::Array(items) => items.iter_mut().for_each(without_time_left),
        _ => {}
    }
}

fn write_lines(name: &str, lines: &[impl ToString]) {
    let text = String::from_iter(lines.iter().map(|line| line.to_string() + "\n"));
    std::fs::write(fixture(FORMAT, name), text).unwrap();
}

/// This is no part of `play`, since PostgreSQL refuses counts once its store's clock is ahead of the server's.
async fn oversell(service: Service) -> Service {
    let count = |units| format!("/stock/tin?quantity={units}&counted_at=2020-01-01T00:00:00Z");
    service.put(count(5)).await.expect(201);
    service.post("/stock/tin/decrement?amount=4").await.ok();
    service.put(count(1)).await.ok().has(json!({"oversold": 3}));
    service
}

async fn play(mut service: Service, answers: &str, end: Signal) {
    let (mut lines, mut reservation) = (Vec::new(), String::new());
    for request in history(FORMAT) {
        let mut reply = send(&service, request, &reservation).await;
        if let Some(id) = reply["id"].as_str() {
            reservation = id.to_owned();
        }
        without_time_left(&mut reply.json);
        lines.push(
            json!({"request": request[..2].join(" "), "status": reply.status, "body": reply.json}),
        );
    }
    service.signal(end);
    service.process.exit().await;
    write_lines(answers, &lines);
}

#[tokio::test]
#[ignore = "overwrites the fixtures"]
async fn embedded() {
    let folder = TempDir::new().unwrap();
    play(
        oversell(on_folder(&folder).envs(CLOCK_AHEAD).start().await).await,
        "embedded-answers.jsonl",
        Signal::SIGKILL,
    )
    .await;
    // A clean stop would empty the journal, whose rows are part of the format too.
    let database = rusqlite::Connection::open(folder.path().join("lockstock.db")).unwrap();
    database.query_row("SELECT changes FROM journal", [], |_| Ok(())).unwrap();
    database.execute("UPDATE progress SET is_open = false", []).unwrap();
    database.close().unwrap();
    std::fs::copy(folder.path().join("lockstock.db"), fixture(FORMAT, "lockstock.db")).unwrap();
}

#[tokio::test]
#[ignore = "overwrites the fixtures"]
async fn redis() {
    let mut redis = Redis::start().await;
    redis.restart_with_env(&CLOCK_AHEAD).await;
    play(oversell(Service::on(&redis).await).await, "redis-answers.jsonl", Signal::SIGTERM).await;
    let (mut keys, mut commands) = (redis.query::<Vec<String>>(&["KEYS", "*"]).await, Vec::new());
    let mut add = |words: &[&[u8]]| {
        commands
            .push(Value::from_iter(words.iter().map(|it| percent_encode(it, ESCAPED).to_string())));
    };
    keys.sort();
    for key in &keys {
        let (name, pairs) =
            (key.as_bytes(), async |command| redis.query::<Vec<(Vec<u8>, Vec<u8>)>>(command).await);
        match &*redis.query::<String>(&["TYPE", key]).await {
            "string" => add(&[b"SET", name, &redis.query::<Vec<u8>>(&["GET", key]).await]),
            "hash" => {
                let command = ["HGETALL", key];
                pairs(&command[..])
                    .await
                    .iter()
                    .for_each(|(field, value)| add(&[b"HSET", name, field, value]));
            }
            _ => {
                let command = ["ZRANGE", key, "0", "-1", "WITHSCORES"];
                pairs(&command[..])
                    .await
                    .iter()
                    .for_each(|(member, score)| add(&[b"ZADD", name, score, member]));
            }
        }
        let end: i64 = redis.query(&["PEXPIRETIME", key]).await;
        if end > 0 {
            add(&[b"PEXPIREAT", name, end.to_string().as_bytes()]);
        }
    }
    write_lines("redis.jsonl", &commands);
}

#[tokio::test]
#[ignore = "overwrites the fixtures"]
async fn postgres() {
    let database = Database::new().await;
    let service = oversell(Service::launch().postgres(&database.url()).start().await).await;
    // The store's clock is never earlier than this column.
    let ahead = "UPDATE lockstock_shards SET clock_us = clock_us + 1e6 * 86400 * 365 * 100";
    drop(service);
    database.query(ahead).await;
    play(
        Service::launch().postgres(&database.url()).start().await,
        "postgres-answers.jsonl",
        Signal::SIGTERM,
    )
    .await;
    let mut lines = vec![include_str!("../../../src/store/postgres/schema.sql").to_owned()];
    for table in ["lockstock_shards", "lockstock_entries"] {
        let insert =
            format!("'INSERT INTO {table} SELECT (' || quote_literal(it::text) || '::{table}).*;'");
        lines.extend(database.query(&format!("SELECT {insert} FROM {table} AS it")).await);
    }
    write_lines("postgres.sql", &lines);
}
