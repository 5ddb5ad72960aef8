//! RedLock: the scripts of `lua/redlock` run on independent nodes, and a majority decides.
//!
//! A hold is what a majority has under one fence. Leftovers of different grants on different nodes
//! never add up to one.

mod acquire;
mod counting;
mod inspect;
mod nodes;
mod release;
mod renew;
mod round;

pub use nodes::RedLock;
pub use release::Prepared;
