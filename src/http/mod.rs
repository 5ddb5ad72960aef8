//! What all routes share: reading input, answering with problems, and admitting long requests.

mod body;
mod caller;
mod fields;
mod idempotency;
mod input;
mod lifecycle;
mod page;
mod problem;
mod timestamp;
mod values;

pub use caller::{Caller, Role};
pub use fields::{Fields, Lines, NoFields, invalid_field};
pub use idempotency::{KeyHeader, idempotency_mismatch};
pub use input::{Input, Named};
pub use lifecycle::Lifecycle;
pub use page::{Cursor, Limit, Page, PageFields};
pub use problem::{Code, Problem, ProblemBody};
pub use timestamp::Timestamp;
pub use values::{Flag, Integer, Millis, Name, Text, Ttl, Wait, scalar};
