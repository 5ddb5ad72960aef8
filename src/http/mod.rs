//! What all routes share: reading input, answering with problems, and admitting long requests.

mod body;
mod caller;
mod fields;
mod hang_up;
mod holders;
mod idempotency;
mod input;
mod lifecycle;
mod lists;
mod members;
mod moment;
mod page;
mod problem;
mod stream;
mod values;
mod warnings;

pub use caller::{Caller, LockPolicy, Role};
#[cfg(test)]
pub use fields::parse as parse_fields;
pub use fields::{Fields, NoFields, invalid_field};
pub use holders::{Fenced, Holders};
pub use idempotency::{KeyHeader, idempotency_mismatch};
pub use input::{Input, Named};
pub(crate) use input::{header_name, path_name};
pub use lifecycle::{Lifecycle, WaitPermit};
pub use lists::{Lines, NameList};
pub use moment::Moment;
pub use page::{Cursor, Limit, Page, PageFields};
pub use problem::Problem;
pub(crate) use problem::problem;
pub use stream::{Resumption, event_stream, stream_message};
pub use values::{Count, Flag, Integer, Millis, Name, Signed, Text, Ttl, Wait, scalar};
pub use warnings::{Warned, Warnings, refuse_missing_value};

pub use crate::api::{Code, Timestamp};
