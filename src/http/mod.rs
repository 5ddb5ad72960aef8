//! What all routes share: reading input, answering with problems, and admitting long requests.

mod body;
mod caller;
mod fields;
mod input;
mod lifecycle;
mod moment;
mod page;
mod problem;
mod replay;
mod values;

pub use caller::{Caller, Role};
pub use fields::{Fields, Lines, NoFields, invalid_field};
pub use input::{Input, Named};
pub use lifecycle::Lifecycle;
pub use moment::Moment;
pub use page::{Cursor, Limit, Page, PageFields};
pub use problem::{Code, Problem, ProblemBody};
pub use replay::{Answer, KeyHeader, Memo};
pub use values::{Flag, Integer, Name, Span, Text, Ttl, Wait, scalar};
