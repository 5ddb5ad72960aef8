//! PostgreSQL: the scripts run in this process, over rows that any number of instances share.
//!
//! A `worker` makes one `transaction` of each batch. It locks the batch's shards, runs the scripts
//! over each shard's `working_set`, writes the changed `rows`, and commits.
//!
//! Invariants:
//! - A shard is read and written only under its lock, which is held until the commit is confirmed.
//!   So a call whose outcome is unknown still comes before every later call.
//! - Rows in memory are used only while the shard's version is the one that they were read at.
//! - No answer rests on a commit that the synchronous standbys may lack.
//! - The clock is the server's, read under the lock, and it never goes back.

pub mod backup;
mod cache;
mod durability;
mod endpoint;
#[cfg(test)]
#[path = "../../../tests/model/postgres.rs"]
mod model;
mod parameters;
mod passfile;
mod primary;
mod relay;
mod rows;
mod server;
mod tables;
mod tls;
mod transaction;
mod url;
mod worker;
mod working_set;

use std::sync::Arc;

use tokio::sync::watch;

use super::{Engine, Identity, Shard, Store, queue};
use durability::Policy;
use endpoint::Endpoint;
use primary::Primary;
use relay::Relay;
use worker::Worker;

/// Our advisory locks have a first key of "LS" and two more bytes, to keep clear of other programs'.
const FIRST_STORE_ID: i32 = 0x4c53_0000;

/// What the threads of one store share.
struct Postgres {
    identity: Arc<Identity>,
    endpoints: Vec<Endpoint>,
    policy: Policy,
    primary: watch::Sender<Primary>,
    relay: Relay,
}

/// The global shard has a worker of its own, so that its large calls hold up no other shard.
#[derive(Clone)]
pub struct Queues {
    hashed: queue::Sender,
    global: queue::Sender,
}

impl Queues {
    pub fn of(&self, shard: Shard) -> &queue::Sender {
        if shard == Shard::GLOBAL { &self.global } else { &self.hashed }
    }
}

/// Returns the store, and a description that is free of credentials.
pub fn open(
    url: &str,
    identity: Arc<Identity>,
    allow_volatile: bool,
) -> anyhow::Result<(Store, String)> {
    let endpoints = endpoint::all(url)?;
    let policy =
        if allow_volatile { Policy::ALLOW_VOLATILE } else { Policy::for_hosts(endpoints.len()) };
    let addresses: Vec<_> = endpoints.iter().map(|endpoint| &*endpoint.address).collect();
    let description = format!("PostgreSQL at {}", addresses.join(" or "));
    let postgres = Arc::new(Postgres {
        identity: identity.clone(),
        endpoints,
        policy,
        primary: watch::Sender::new(Primary::Sought),
        relay: Relay::new(identity.clone()),
    });
    // No connection is driven by the threads that read requests, or it could hold a lock while they are busy.
    let new_runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    let start_worker = || -> std::io::Result<_> {
        let (sender, receiver) = queue::channel();
        let (postgres, runtime) = (postgres.clone(), new_runtime()?);
        let thread = std::thread::Builder::new().name("store".into());
        thread.spawn(move || Worker::run(postgres, runtime, receiver))?;
        Ok(sender)
    };
    let queues = Queues { hashed: start_worker()?, global: start_worker()? };
    let (thread, runtime) = (std::thread::Builder::new().name("postgres".into()), new_runtime()?);
    thread.spawn(move || runtime.block_on(primary::follow(postgres)))?;
    Ok((Store { identity, engine: Engine::Postgres(queues) }, description))
}
