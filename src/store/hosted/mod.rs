//! Runs the scripts in this process, for the stores that are not Redis.
//!
//! [`Host`] is the Lua interpreter. It turns each `redis.call` into calls of [`Data`], which a store
//! implements.

mod commands;
mod host;
mod key;
mod msgpack;

use serde::{Deserialize, Serialize};

#[cfg(test)]
pub use commands::execute;
pub use host::{Host, Output};
pub use key::{Entry, Key};

use super::StoreError;

pub type Bytes = Vec<u8>;

/// Stands for a sorted set of the keys of all strings. It may lack those that this process has written.
pub const ALL_STRINGS: &[u8] = b"";

/// A member of a sorted set, with its score first: a set is in the order of these pairs.
pub type Scored = (i64, Bytes);

/// Up to `limit` members of a sorted set, from `start` to just before `end`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: Scored,
    pub end: Scored,
    /// Whether the members are taken from `end` downwards.
    pub is_reversed: bool,
    pub limit: usize,
}

impl Span {
    /// Sorts members of the span from several sources, and drops those past the limit.
    pub fn keep_first(&self, members: &mut Vec<Scored>) {
        members.sort_by(|a, b| if self.is_reversed { b.cmp(a) } else { a.cmp(b) });
        members.truncate(self.limit);
    }
}

/// Strings, hashes and sorted sets, inside one transaction. No key is used as two types.
///
/// After an error the transaction must be rolled back.
pub trait Data {
    /// The value, and the last Unix millisecond of its life if it expires.
    fn string(&mut self, key: &[u8]) -> Result<Option<(Bytes, Option<i64>)>, StoreError>;

    fn field(&mut self, key: &[u8], field: &[u8]) -> Result<Option<Bytes>, StoreError>;

    fn score(&mut self, key: &[u8], member: &[u8]) -> Result<Option<i64>, StoreError>;

    fn members(&mut self, key: &[u8], span: &Span) -> Result<Vec<Scored>, StoreError>;

    fn write(&mut self, key: &[u8], change: Change) -> Result<(), StoreError>;
}

/// The embedded store's journal keeps these, so the names and the order of the fields are fixed.
#[derive(Serialize, Deserialize)]
pub enum Change<'a> {
    SetString {
        #[serde(with = "serde_bytes")]
        value: &'a [u8],
        expires_ms: Option<i64>,
    },
    SetField {
        #[serde(with = "serde_bytes")]
        field: &'a [u8],
        #[serde(with = "serde_bytes")]
        value: &'a [u8],
    },
    SetScore {
        #[serde(with = "serde_bytes")]
        member: &'a [u8],
        score: i64,
    },
    RemoveField(#[serde(with = "serde_bytes")] &'a [u8]),
    RemoveMember(#[serde(with = "serde_bytes")] &'a [u8]),
    RemoveKey,
}
