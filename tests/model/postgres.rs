//! PostgreSQL's cache answers every command as real Redis does, whatever it has in memory and whatever it guessed.
//!
//! It needs the store's private types, so `src/store/postgres/mod.rs` includes it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rand::RngExt;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use super::cache::Cache;
use super::durability::Policy;
use super::primary::{self, Primary};
use super::server::Server;
use super::transaction::Transaction;
use super::{endpoint, rows};
use crate::model::commands::servers::{Database, Redis};
use crate::model::commands::{Step, record};
use crate::model::seeded::{Seed, seeds};
use crate::store::Shard;

const SHARD: Shard = Shard::GLOBAL;

struct Store {
    runtime: Rc<Runtime>,
    server: Arc<Server>,
    cache: Cache,
    now_us: u64,
}

impl Store {
    /// One transaction, as a worker makes it. After `trials` wrong guesses, each miss is fetched at once.
    fn run(&mut self, steps: &[Step], trials: usize) {
        let Self { runtime, server, cache, now_us } = self;
        let connection = runtime.block_on(server.connection()).unwrap();
        let transaction =
            Rc::new(runtime.block_on(Transaction::begin(server, connection, &[SHARD])).unwrap());
        for trial in 0.. {
            cache.fetcher = (trial >= trials).then(|| (transaction.clone(), runtime.clone()));
            cache.start(SHARD);
            let replies: Vec<_> = steps.iter().map(|step| step.run(cache, *now_us)).collect();
            if runtime.block_on(cache.fetch_misses(&transaction, &[SHARD])).unwrap().is_empty() {
                steps.iter().zip(&replies).for_each(|(step, reply)| step.check(reply));
                break;
            }
        }
        cache.fetcher = None;
        let (set, transaction) =
            (&mut cache.sets[SHARD.index()], Rc::into_inner(transaction).unwrap());
        runtime.block_on(transaction.commit(&[(SHARD, 1)], rows::store(set.writes()))).unwrap();
        set.commit(1);
    }
}

#[test]
fn replies_match_those_of_redis() {
    crate::install_cryptography();
    let runtime = Rc::new(Builder::new_current_thread().enable_all().build().unwrap());
    let (redis, database) =
        runtime.block_on(async { tokio::join!(Redis::start(), Database::new()) });
    let (endpoints, found) =
        (endpoint::all(&database.url()).unwrap(), watch::Sender::new(Primary::Sought));
    let server =
        runtime.block_on(primary::search(&endpoints, "test", Policy::ALLOW_VOLATILE, &found));
    for Seed { mut random, _report } in seeds(6) {
        runtime.block_on(database.query("TRUNCATE lockstock_entries"));
        let now_us = UNIX_EPOCH.elapsed().unwrap().as_micros() as u64;
        let mut store =
            Store { runtime: runtime.clone(), server: server.clone(), cache: Cache::new(), now_us };
        let mut steps = runtime.block_on(record(&redis, &mut random, 2000, now_us));
        while !steps.is_empty() {
            let batch: Vec<_> =
                steps.drain(..random.random_range(1..16).min(steps.len())).collect();
            store.run(&batch, random.random_range(0..6));
            // So it does when another instance has written, or when the cache is full.
            if random.random_ratio(1, 3) {
                store.cache.sets[SHARD.index()].forget_rows();
            }
        }
    }
}
