//! The subcommands for locks, apart from `run`.

mod events;
mod evict;
mod hold;
mod status;

pub use hold::{Acquire, Release, Renew};
pub use {events::Events, evict::Evict, status::Status};
