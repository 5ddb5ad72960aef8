//! The HTTP API as a caller sees it, on both stores.

mod search;
pub mod steps;

mod durability;
mod errors;
mod gate;
mod history;
mod idempotency;
mod input;
mod latches;
mod lists;
mod locks;
mod names;
mod size;
mod stock;
