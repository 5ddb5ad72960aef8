//! Every embedded command answers as real Redis does, through seeded random sequences.

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use rand::{RngExt, rngs::StdRng};
use redis::Value;
use rusqlite::Connection;

use super::Clock;
use super::commands::Data;
use crate::model::seeded::{Pick, Seed, seeds};
use servers::Redis;

#[path = "../../../tests/it/support"]
#[allow(dead_code)]
mod servers {
    mod port;
    mod process;
    mod redis_server;
    mod wait;

    pub use redis_server::Redis;
    use {nix::sys::signal::Signal, port::Port, process::Process, wait::*};
}

/// Each form that the store serves. A word in lower case stands for a random value: see [`word`].
const FORMS: &[&str] = &[
    "GET string",
    "SET string text",
    "SET string text PXAT instant",
    "UNLINK key",
    "HGET hash text",
    "HMGET hash text text text",
    "HSET hash text text",
    "HSET hash text text text text text text",
    "HDEL hash text",
    "ZADD scored score text",
    "ZADD scored score text",
    "ZREM scored text",
    "ZREM scored text text",
    "ZSCORE scored text",
    "ZRANGE scored count count",
    "ZRANGE scored count count WITHSCORES",
    "ZRANGEBYSCORE scored score score LIMIT 0 count",
    "ZADD names 0 text",
    "ZADD names 0 text",
    "ZREM names text",
    "ZRANGEBYLEX names bound open LIMIT 0 count",
    "PUBLISH text text",
];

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
        "open" => [b"(", text].concat(),
        "bound" => [if random.random() { b"(" } else { b"[" }, text].concat(),
        "score" => SCORES.choose(random).unwrap().to_string().into(),
        "count" => random.random_range(0..8).to_string().into(),
        // Far from now, since the two clocks are not read at the same moment.
        "instant" => random.pick([now_ms - 3_600_000, now_ms + 3_600_000]).to_string().into(),
        literal => literal.into(),
    }
}

fn empty() -> Data {
    let database = super::prepare(Connection::open_in_memory().unwrap()).unwrap();
    Data { database, now_us: Clock::System.now_us(), published: Vec::new() }
}

#[tokio::test]
async fn replies_match_those_of_redis() {
    let redis = Redis::start().await;
    let mut connection = redis.connection().await;
    for Seed { mut random, _report } in seeds(20) {
        redis.run(&["FLUSHALL"]).await;
        let mut data = empty();
        let mut command = |_| {
            let form = FORMS.choose(&mut random).unwrap().split(' ');
            form.map(|kind| word(kind, &mut random, data.now_us / 1000)).collect()
        };
        let commands: Vec<Vec<Vec<u8>>> = (0..2000).map(&mut command).collect();
        let mut pipeline = redis::pipe();
        for command in &commands {
            pipeline.add_command(redis::Cmd::new()).arg(command);
        }
        let expected: Vec<Value> = pipeline.query_async(&mut connection).await.unwrap();
        for (step, command) in commands.iter().enumerate() {
            let words: Vec<&[u8]> = command.iter().map(Vec::as_slice).collect();
            let shown = command.join(&b' ');
            assert_eq!(
                data.execute(&words).unwrap(),
                expected[step],
                "step {step}: {}",
                shown.escape_ascii()
            );
            if step % 100 == 0 {
                data.purge(10).unwrap();
            }
        }
    }
}

#[tokio::test]
async fn time_has_the_form_that_redis_gives() {
    let redis = Redis::start().await;
    let expected: Value = redis.query(&["TIME"]).await;
    let (seconds, micros): (u64, u64) = redis::from_redis_value_ref(&expected).unwrap();
    let mut data = Data { now_us: seconds * 1_000_000 + micros, ..empty() };
    assert_eq!(data.execute(&[b"TIME"]).unwrap(), expected);
}

#[test]
fn no_command_is_left_out() {
    let arms =
        include_str!("commands.rs").split('[').filter_map(|it| it.trim_start().strip_prefix("b\""));
    let served: BTreeSet<_> = arms.filter_map(|arm| arm.split('"').next()).collect();
    let tested = FORMS.iter().filter_map(|form| form.split(' ').next()).chain(["TIME"]).collect();
    assert_eq!(served, tested);
}
