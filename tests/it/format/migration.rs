//! A store serves while it is migrated, and the migration ends however it is interrupted.

use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

use super::*;

const MIGRATED: &str = "the store is migrated";
const LOCKS: usize = 3500;
/// They share one lock, which takes several steps.
const READERS: usize = 450;

#[tokio::test]
async fn all_is_read_before_the_migration_has_reached_it() {
    for format in FORMATS.into_iter().filter(|&format| format < 3) {
        let redis = restored_redis(format).await;
        let progress = format!("{}migration:3", key_start_of(0));
        redis.run(&["HSET", &progress, "holds up", "the first step"]).await;
        let service = Service::on(&redis).await;
        check(&service, format, "redis-answers.jsonl").await;
        assert_eq!(redis.query::<String>(&["GET", "lockstock:format"]).await, "migrating 3");

        let file = service.home().join("backup");
        let mut backup = lockstock_command();
        let backup = backup.arg("backup").arg(&file).args(["--redis-url", &redis.url()]);
        let refusal = String::from_utf8(backup.output().unwrap().stderr).unwrap();
        assert!(refusal.contains("being migrated") && !file.exists(), "{refusal}");

        redis.run(&["DEL", &progress]).await;
        until_migrated(&service).await;
    }
}

#[tokio::test]
async fn format_1_gets_its_lists_and_the_order_of_its_turns() {
    let (redis, start) = (restored_redis(1).await, key_start("turn"));
    let (id, due) = (id_of("turn", "first"), 9_000_000_000_000_u64);
    let header = format!("0 1 1 0 0 0 1 0 {due} awaited - exclusive");
    let place = format!("place exclusive 1 1 0 {due} - - ");
    redis.run(&["HSET", &format!("{start}lock:turn"), "", &header, &id, &place]).await;
    for (set, score, member) in [
        ("queue:turn", 1, &*id),
        ("kept:turn", due, &id),
        ("names", 0, "turn"),
        ("awaited", due, "turn"),
    ] {
        redis.run(&["ZADD", &format!("{start}{set}"), &score.to_string(), member]).await;
    }
    let service = Service::on(&redis).await;
    until_migrated(&service).await;
    assert!(
        service
            .get("/locks?sort=waiters")
            .await
            .ok()
            .each("items", "name")
            .contains(&"turn".into())
    );
    assert_eq!(service.get("/latches").await.ok().each("items", "name"), ["shards"]);
    assert_eq!(service.get("/reservations?sku=cup").await.ok().each("items", "buyer"), ["ann"]);
    service
        .post("/locks/turn?keep_place=1m&priority=9&owner=second&token=second")
        .await
        .problem(409, "lock_busy");
    service
        .get("/locks/turn")
        .await
        .ok()
        .has(json!({"waiters": [{"id": id}, {"owner": "second"}]}));
    service.post("/locks/turn").token("first").await.ok();
}

pub async fn until_migrated(service: &Service) {
    eventually(MIGRATED, async || service.logs().contains(MIGRATED)).await;
}

fn checksum(text: &str) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(text.as_bytes())
}

fn key_start_of(shard: u16) -> String {
    let tag = (0..).find(|tag: &u32| checksum(&tag.to_string()) % 16_384 / 1024 == shard);
    format!("lockstock:{{{}}}:", tag.unwrap())
}

fn key_start(name: &str) -> String {
    key_start_of(checksum(name) % 16)
}

fn id_of(name: &str, token: &str) -> String {
    let mut hash = Sha256::new();
    for part in [name, token] {
        hash.update((part.len() as u32).to_le_bytes());
        hash.update(part);
    }
    const_hex::encode(&hash.finalize()[..16])
}

/// A key, a field or member, and the value or score. A string has no field.
enum Row {
    String(String, String),
    Field(String, String, String),
    Score(String, String, u64),
}

/// Locks and SKUs as format 2 stored them.
fn old_rows() -> Vec<Row> {
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let (due, mut rows) = (now + 600_000, Vec::new());
    let mut add_lock = |name: &str, tokens: &[String]| {
        let (start, count, is_shared) = (key_start(name), tokens.len(), tokens.len() > 1);
        let (key, writer) = (format!("{start}lock:{name}"), id_of(name, &tokens[0]));
        let (counts, sharers, writer) =
            if is_shared { ("0 1", count, "-") } else { ("1 0", 0, &*writer) };
        let header = format!("{count} 0 0 {sharers} 0 0 0 0 {due} due {writer} -");
        rows.push(Row::Field(key.clone(), String::new(), header));
        rows.push(Row::Score(format!("{start}names"), name.into(), 0));
        rows.push(Row::Score(format!("{start}due"), name.into(), due));
        for (token, fence) in tokens.iter().zip(1..) {
            let hold = format!("hold {counts} - {fence} {due} 600000 {now} - - {token}");
            rows.push(Row::Field(key.clone(), id_of(name, token), hold));
            for (set, score) in [("fences", fence), ("leases", due)].iter().filter(|_| is_shared) {
                rows.push(Row::Score(format!("{start}{set}:{name}"), id_of(name, token), *score));
            }
        }
    };
    (0..LOCKS).for_each(|n| add_lock(&format!("lock-{n}"), &["holder".into()]));
    add_lock("shared", &Vec::from_iter((0..READERS).map(|n| format!("reader-{n}"))));
    rows.push(Row::Field(key_start("shared") + "history", "head".into(), format!("{READERS} 0")));
    for n in 0..1200 {
        let record = format!("{n} 0 0 5 0 4503599627370496 5 -7 0 0");
        rows.push(Row::String(format!("lockstock:{{stock}}:sku:{n}"), record));
        rows.push(Row::Score("lockstock:{stock}:skus".into(), n.to_string(), 0));
    }
    rows
}

async fn holders_keep_their_locks(launch: Launch) {
    let mut service = launch.start().await;
    let renew = async |service: &Service, n: usize| {
        let renewed = service.post(format!("/locks/lock-{}/renew", n % LOCKS)).token("holder");
        renewed.await.ok().has(json!({"fence": 1, "owner": "holder"}));
    };
    eventually("it has begun", async || service.logs().contains("migrating the store")).await;
    let mut is_migrated = service.logs().contains(MIGRATED);
    service.restart().await;
    let mut renewals = 0;
    while !is_migrated {
        renew(&service, renewals * 7).await;
        renewals += 1;
        // The first process may have finished just before it was killed.
        is_migrated = service.logs().contains(MIGRATED) || renewals == 2 * LOCKS;
    }
    let totals = json!({"held": LOCKS + 1, "holders": LOCKS + READERS});
    eventually("all are counted", async || service.get("/lock-totals").await["held"] == LOCKS + 1)
        .await;
    service.get("/lock-totals").await.has(totals);
    service.get("/stock-totals").await.has(json!({"skus": 1200, "sold_out": 1}));
    service.post("/locks/lock-999").await.problem(409, "lock_busy");
    service.post("/locks/shared/evict?all=true").await.ok().has(json!({"evicted": READERS}));
    for sku in [1, 1199] {
        service
            .post(format!("/stock/{sku}/decrement"))
            .await
            .ok()
            .has(json!({"quantity": sku - 1}));
    }
}

#[tokio::test]
async fn holders_keep_their_locks_on_redis() {
    let (redis, mut commands) = (Redis::start().await, redis::pipe());
    commands.set("lockstock:format", "2");
    for row in old_rows() {
        match row {
            Row::String(key, value) => commands.set(key, value),
            Row::Field(key, field, value) => commands.hset(key, field, value),
            Row::Score(key, member, score) => commands.zadd(key, member, score),
        };
    }
    commands.exec_async(&mut redis.connection().await).await.unwrap();
    holders_keep_their_locks(Service::launch().redis(&redis.url())).await;
}

#[tokio::test]
async fn holders_keep_their_locks_on_the_embedded_store() {
    let folder = restored_folder(1);
    let mut database = rusqlite::Connection::open(folder.path().join("lockstock.db")).unwrap();
    let tables = database.transaction().unwrap();
    tables.execute_batch("DELETE FROM hashes; DELETE FROM sorted_sets").unwrap();
    for row in old_rows() {
        match &row {
            Row::String(key, value) => tables.execute(
                "INSERT INTO strings VALUES (?, ?, NULL)",
                (key.as_bytes(), value.as_bytes()),
            ),
            Row::Field(key, field, value) => tables.execute(
                "INSERT INTO hashes VALUES (?, ?, ?)",
                [key, field, value].map(String::as_bytes),
            ),
            Row::Score(key, member, score) => tables.execute(
                "INSERT INTO sorted_sets VALUES (?, ?, ?)",
                (key.as_bytes(), member.as_bytes(), *score as i64),
            ),
        }
        .unwrap();
    }
    tables.commit().unwrap();
    drop(database);
    holders_keep_their_locks(on_folder(&folder)).await;
}

#[tokio::test]
async fn holders_keep_their_locks_on_postgres() {
    let database = restored_postgres(2).await;
    let rows = old_rows().into_iter().map(|row| match row {
        Row::String(key, value) => format!("('{key}', '', '{value}', NULL, NULL, 'string')"),
        Row::Field(key, field, value) => {
            format!("('{key}', '{field}', '{value}', NULL, NULL, 'hash')")
        }
        Row::Score(key, member, score) => {
            format!("('{key}', '{member}', NULL, {score}, NULL, 'set')")
        }
    });
    let rows = Vec::from_iter(rows).join(",");
    database
        .query(&format!(
            "UPDATE lockstock_shards SET clock_us = 0;
             DELETE FROM lockstock_entries WHERE encode(key, 'escape') NOT LIKE '%:format';
             INSERT INTO lockstock_entries VALUES {rows}"
        ))
        .await;
    holders_keep_their_locks(Service::launch().postgres(&database.url())).await;
}
