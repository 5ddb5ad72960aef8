//! Redis: one server, a primary that Sentinels name, or a Cluster.
//!
//! A call goes from `routes` to the queue of a `node`, whose `link` sends it. `sentinel` and
//! `cluster` keep the routes up to date. The `redis` crate's own clients for those are not used:
//! the first misses planned failovers, and the second sends a script again after a timeout.

mod backup;
mod checks;
mod cluster;
mod connection;
mod context;
mod endpoint;
mod failure;
mod link;
mod node;
mod options;
mod replicas;
mod routes;
mod scripts;
mod sentinel;
mod settings;
mod store;
mod subscriber;

pub use backup::{dump, load};
pub use options::Options;
pub use store::{Redis, Topology};
