//! What all routes share: reading input, answering with problems, and admitting long requests.

mod body;
mod caller;
mod fields;
mod input;
mod lifecycle;
mod page;
mod problem;
mod replay;
mod values;

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Serialize, Serializer};

pub use caller::{Caller, Role};
pub use fields::{Fields, Lines, NoFields, invalid_field};
pub use input::{Input, Named};
pub use lifecycle::Lifecycle;
pub use page::{Cursor, Limit, Page, PageFields};
pub use problem::{Code, Problem, ProblemBody};
pub use replay::{Answer, KeyHeader, Memo};
pub use values::{Flag, Integer, Name, Span, Text, Ttl, Wait, scalar};

/// A moment on the store's clock in Unix milliseconds, which is written as RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment(pub u64);

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let time = UNIX_EPOCH + Duration::from_millis(self.0);
        serializer.collect_str(&humantime::format_rfc3339_millis(time))
    }
}

/// 128 random bits, as text that needs no quoting in a URL or a shell and never reads as a flag.
pub fn random_id() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

/// 128 bits that identify `parts` without showing them.
pub fn digest(parts: &[&[u8]]) -> [u8; 16] {
    use sha2::Digest;
    let mut hash = sha2::Sha256::new();
    for part in parts {
        hash.update((part.len() as u32).to_le_bytes());
        hash.update(part);
    }
    let whole = hash.finalize();
    std::array::from_fn(|index| whole[index])
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}
