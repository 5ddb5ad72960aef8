//! Backup and restore of a Redis store, and of its RedLock nodes.
//!
//! Redis has no snapshot that a client can read, so writes to a shard are paused while it is read.

mod dump;
mod load;
mod partition;
mod pause;

pub use dump::dump;
pub use load::load;
