//! The subcommands for locks, apart from `run`.

mod acquire;
mod events;
mod evict;
mod hold;
mod sequence;
mod status;

pub use hold::{Release, Renew};
pub use {acquire::Acquire, sequence::ForgetSequence};
pub use {events::Events, evict::Evict, status::Status};
