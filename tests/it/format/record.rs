//! Makes the fixtures: `cargo test --test it format::record -- --ignored`.
//!
//! Every deadline is moved 200 years on, so that what was held stays held whenever the tests run.

use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::Connection;

use super::*;

const DAY_MS: i64 = 86_400_000;
const POSTPONED_MS: i64 = 200 * 365 * DAY_MS;

/// The Unix milliseconds at which a deadline can lie.
fn ahead() -> std::ops::Range<i64> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    now..now + 60 * DAY_MS
}

fn postpone(record: &str) -> String {
    let word = |word: &str| match word.trim_end().parse() {
        Ok(instant) if ahead().contains(&instant) => {
            (instant + POSTPONED_MS).to_string() + &word[word.trim_end().len()..]
        }
        _ => word.to_owned(),
    };
    record.split_inclusive([' ', '\n']).map(word).collect()
}

fn without_deadlines(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| name != "ttl_ms" && name != "expires_at");
            fields.values_mut().for_each(without_deadlines);
        }
        Value::Array(items) => items.iter_mut().for_each(without_deadlines),
        _ => {}
    }
}

fn write_lines(name: &str, lines: &[Value]) {
    std::fs::write(
        fixture(name),
        String::from_iter(lines.iter().map(|line| line.to_string() + "\n")),
    )
    .unwrap();
}

async fn play(mut service: Service, answers: &str) {
    let (mut lines, mut reservation) = (Vec::new(), String::new());
    for &request in HISTORY {
        let mut reply = send(&service, request, &reservation).await;
        if let Some(id) = reply["id"].as_str() {
            reservation = id.to_owned();
        }
        without_deadlines(&mut reply.json);
        lines.push(
            json!({"request": request[..2].join(" "), "status": reply.status, "body": reply.json}),
        );
    }
    service.kill();
    write_lines(answers, &lines);
}

#[tokio::test]
#[ignore = "overwrites the fixtures"]
async fn embedded() {
    let folder = TempDir::new().unwrap();
    play(on_folder(&folder).start().await, "embedded-answers.jsonl").await;
    let path = folder.path().join("lockstock.db");
    let database = Connection::open(&path).unwrap();
    for table in ["strings", "hashes"] {
        let mut values =
            database.prepare(&format!("SELECT CAST(value AS TEXT) FROM {table}")).unwrap();
        let values: Vec<String> =
            values.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        for value in values {
            let update = format!("UPDATE {table} SET value = ? WHERE value = ?");
            database.execute(&update, [postpone(&value).as_bytes(), value.as_bytes()]).unwrap();
        }
    }
    for (table, column) in [("strings", "expires_ms"), ("sorted_sets", "score")] {
        let update =
            format!("UPDATE {table} SET {column} = {column} + ? WHERE {column} BETWEEN ? AND ?");
        database.execute(&update, [POSTPONED_MS, ahead().start, ahead().end]).unwrap();
    }
    database.execute_batch("VACUUM").unwrap();
    drop(database);
    std::fs::copy(path, fixture("lockstock.db")).unwrap();
}

#[tokio::test]
#[ignore = "overwrites the fixtures"]
async fn redis() {
    let redis = Redis::start().await;
    play(Service::on(&redis).await, "redis-answers.jsonl").await;
    let (mut keys, mut commands) = (redis.query::<Vec<String>>(&["KEYS", "*"]).await, Vec::new());
    keys.sort();
    for key in &keys {
        match &*redis.query::<String>(&["TYPE", key]).await {
            "string" => commands.push(json!([
                "SET",
                key,
                postpone(&redis.query::<String>(&["GET", key]).await)
            ])),
            "hash" => {
                let fields: Vec<(String, String)> = redis.query(&["HGETALL", key]).await;
                commands.extend(
                    fields
                        .iter()
                        .map(|(field, value)| json!(["HSET", key, field, postpone(value)])),
                );
            }
            _ => {
                let members: Vec<(String, String)> =
                    redis.query(&["ZRANGE", key, "0", "-1", "WITHSCORES"]).await;
                commands.extend(
                    members
                        .iter()
                        .map(|(member, score)| json!(["ZADD", key, postpone(score), member])),
                );
            }
        }
        let end: i64 = redis.query(&["PEXPIRETIME", key]).await;
        commands
            .extend((end > 0).then(|| json!(["PEXPIREAT", key, (end + POSTPONED_MS).to_string()])));
    }
    write_lines("redis.jsonl", &commands);
}
