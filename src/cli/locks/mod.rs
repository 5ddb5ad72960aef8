//! The subcommands for locks, apart from `run`.

mod acquire;
mod admin;
mod event_csv;
mod events;
mod hold;
mod status;

pub use admin::{Evict, ForgetSequence};
pub use hold::{Release, Renew};
pub use {acquire::Acquire, events::Events, status::Status};
