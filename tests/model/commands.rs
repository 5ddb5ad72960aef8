//! Every command of the hosted stores answers as real Redis does, through seeded random sequences.

use std::collections::BTreeSet;
use std::time::UNIX_EPOCH;

use rand::seq::IndexedRandom;
use rand::{RngExt, rngs::StdRng};
use redis::Value;
use rusqlite::Connection;

use super::seeded::{Pick, Seed, seeds};
use crate::store::{Data, Journal, Tables, execute};
use servers::Redis;

#[path = "../it/support"]
#[allow(dead_code)]
pub mod servers {
    mod database;
    mod port;
    mod postgres;
    mod process;
    mod redis_server;
    mod wait;

    pub use {database::Database, redis_server::Redis};
    use {nix::sys::signal::Signal, port::Port, postgres::Postgres, process::Process, wait::*};
}

/// Each form that the store serves. A word in lower case stands for a random value: see [`word`].
const FORMS: &[&str] = &[
    "GET string",
    "MGET string string string",
    "SET string text",
    "SET string text PXAT instant",
    "SET string text KEEPTTL",
    "UNLINK key",
    "UNLINK string scored",
    "HGET hash text",
    "HMGET hash text text text",
    "HSET hash text text",
    "HSET hash text text text text text text",
    "HDEL hash text",
    "HDEL hash text text",
    "ZADD scored score text score text score text",
    "ZADD scored score text",
    "ZREM scored text",
    "ZREM scored text text",
    "ZSCORE scored text",
    "ZRANGE scored count count",
    "ZRANGE scored count count WITHSCORES",
    "ZRANGEBYSCORE scored limit limit LIMIT 0 count",
    "ZRANGEBYSCORE scored limit limit WITHSCORES LIMIT 0 count",
    "ZREVRANGEBYSCORE scored limit limit LIMIT 0 count",
    "ZREVRANGEBYSCORE scored limit limit LIMIT 0 count WITHSCORES",
    "ZADD names 0 text 0 text",
    "ZADD names 0 text",
    "ZREM names text",
    "ZRANGEBYLEX names bound bound LIMIT count count",
    "ZREVRANGEBYLEX names bound bound LIMIT 0 count",
];
/// A hosted store answers these with `OK`, where Redis counts.
const WRITES: &[&[u8]] = &[b"UNLINK", b"HSET", b"HDEL", b"ZADD", b"ZREM"];

/// Values that SQLite or Lua could be tempted to read as numbers, fold, trim or sort otherwise.
const TEXTS: &[&[u8]] = &[
    b"",
    b"a",
    b"A",
    b"a ",
    b"a\0",
    b"a\0b",
    b"ab",
    b"1",
    b"01",
    b"1.0",
    b"10",
    b"9",
    b"%",
    b"\xff",
    b"a\xff",
    "库".as_bytes(),
];
const SCORES: &[i64] = &[-1, 0, 1, 2, 10, 1_798_218_000_123, 1_798_218_000_123_456, (1 << 53) - 1];

fn word(kind: &str, random: &mut StdRng, now_ms: u64) -> Vec<u8> {
    let text = *TEXTS.choose(random).unwrap();
    match kind {
        "key" => word(random.pick(["string", "hash", "scored", "names"]), random, now_ms),
        "string" | "hash" | "scored" | "names" => {
            format!("{kind}{}", random.random_range(0..2)).into()
        }
        "text" => text.into(),
        "bound" if random.random_ratio(1, 4) => random.pick(["-", "+"]).into(),
        "limit" if random.random_ratio(1, 4) => random.pick(["-inf", "+inf"]).into(),
        "limit" => [random.pick(["", "("]).into(), word("score", random, now_ms)].concat(),
        "bound" => [if random.random() { b"(" } else { b"[" }, text].concat(),
        "score" => SCORES.choose(random).unwrap().to_string().into(),
        "count" => random.random_range(0..8).to_string().into(),
        // Far from now, since the two clocks are not read at the same moment.
        "instant" => random.pick([now_ms - 3_600_000, now_ms + 3_600_000]).to_string().into(),
        literal => literal.into(),
    }
}

fn empty() -> Journal {
    let tables = Tables::open(Connection::open_in_memory().unwrap()).unwrap();
    tables.upgrade().unwrap();
    Journal::new(tables)
}

/// A command, and what Redis answered.
pub struct Step(Vec<Vec<u8>>, Value);

impl Step {
    pub fn run(&self, data: &mut impl Data, now_us: u64) -> Value {
        execute(data, now_us, &Vec::from_iter(self.0.iter().map(Vec::as_slice))).unwrap()
    }

    #[track_caller]
    pub fn check(&self, reply: &Value) {
        let expected = if WRITES.contains(&&self.0[0][..]) { &Value::Okay } else { &self.1 };
        assert_eq!(reply, expected, "{}", self.0.join(&b' ').escape_ascii());
    }
}

/// Runs random commands on an empty Redis.
pub async fn record(redis: &Redis, random: &mut StdRng, count: usize, now_us: u64) -> Vec<Step> {
    redis.run(&["FLUSHALL"]).await;
    let command = |_| {
        let form = FORMS.choose(random).unwrap().split(' ');
        form.map(|kind| word(kind, random, now_us / 1000)).collect()
    };
    let commands: Vec<Vec<Vec<u8>>> = (0..count).map(command).collect();
    let mut pipeline = redis::pipe();
    for command in &commands {
        pipeline.add_command(redis::Cmd::new()).arg(command);
    }
    let replies: Vec<Value> = pipeline.query_async(&mut redis.connection().await).await.unwrap();
    commands.into_iter().zip(replies).map(|(command, reply)| Step(command, reply)).collect()
}

#[tokio::test]
async fn replies_match_those_of_redis() {
    let redis = Redis::start().await;
    for Seed { mut random, _report } in seeds(20) {
        let (mut data, now_us) = (empty(), UNIX_EPOCH.elapsed().unwrap().as_micros() as u64);
        let mut data_version = data.begin().unwrap();
        for step in record(&redis, &mut random, 2000, now_us).await {
            step.check(&step.run(&mut data, now_us));
            if random.random_ratio(1, 3) {
                data.save().unwrap();
                data.tables.purge(now_us / 1000, 10).unwrap();
                // Otherwise the journal is read again, as after a restart.
                if random.random() {
                    data.committed(data_version);
                }
                data_version = data.begin().unwrap();
            }
        }
    }
}

#[tokio::test]
async fn time_has_the_form_that_redis_gives() {
    let redis = Redis::start().await;
    let expected: Value = redis.query(&["TIME"]).await;
    let (seconds, micros): (u64, u64) = redis::from_redis_value_ref(&expected).unwrap();
    assert_eq!(execute(&mut empty(), seconds * 1_000_000 + micros, &[b"TIME"]).unwrap(), expected);
}

/// Redis gives the keys in no order, so this is not compared with it.
#[test]
fn a_scan_finds_each_string_of_a_prefix_once() {
    let mut data = empty();
    for key in ["a", "a*", "a*1", "a*2", "a*3", "a*4", "ab"] {
        data.tables.execute("INSERT INTO strings VALUES (?, x'', NULL)", [key.as_bytes()]).unwrap();
    }
    let (mut cursor, mut found) = (String::from("0"), Vec::new());
    while found.is_empty() || cursor != "0" {
        let words = ["SCAN", &cursor, "MATCH", r"\a\**", "COUNT", "2", "TYPE", "string"];
        let reply = execute(&mut data, 0, &words.map(str::as_bytes)).unwrap();
        let keys: Vec<String>;
        (cursor, keys) = redis::from_redis_value(reply).unwrap();
        found.extend(keys);
    }
    assert_eq!(found, ["a*", "a*1", "a*2", "a*3", "a*4"]);
}

#[test]
fn no_command_is_left_out() {
    let source = include_str!("../../src/store/hosted/commands.rs");
    let arms = source.split('[').filter_map(|it| it.trim_start().strip_prefix("b\""));
    let is_command = |word: &&str| !["LIMIT", "WITHSCORES"].contains(word);
    let served: BTreeSet<_> =
        arms.filter_map(|arm| arm.split('"').next()).filter(is_command).collect();
    let tested =
        FORMS.iter().filter_map(|form| form.split(' ').next()).chain(["TIME", "SCAN"]).collect();
    assert_eq!(served, tested);
}
