//! Real servers on loopback, and a terse client for them. Whatever is started here ends when it is dropped.
// A toolbox keeps its symmetric halves, such as `freeze` and `thaw`, whether or not a test needs each today.
#![allow(dead_code, unused_imports)]

mod client;
mod database;
mod deployment;
mod events;
pub mod issuer;
mod port;
mod postgres;
mod process;
mod proxy;
mod redis_server;
mod reply;
mod service;
mod slow_disk;
mod wait;

pub use client::{Call, Client, Pending, encode};
pub use database::Database;
pub use deployment::Deployment;
pub(crate) use deployment::on_every_store;
pub use events::{Event, Events};
pub use nix::sys::signal::Signal;
pub use port::Port;
pub use postgres::{Postgres, give_to_postgres, postgres_command};
pub use process::Process;
pub use proxy::Proxy;
pub use redis_server::Redis;
pub use reply::Reply;
pub use serde_json::{Value, json};
pub use service::{BINARY, Launch, Service, lockstock_command};
pub use slow_disk::SlowDisk;
pub use wait::{PATIENCE, eventually, eventually_some, sleep_ms, within};
