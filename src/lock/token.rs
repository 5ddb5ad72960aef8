//! Tokens, and the ids by which the store knows them.

use serde::{Deserialize, Deserializer, Serialize};

use crate::http::scalar;
use crate::ids::{digest, random_id};
use crate::limits::SECRET_CHARS;
use crate::store::Shard;

/// A holder's secret. It has no `Debug`, so that it cannot slip into a log.
#[derive(Clone, PartialEq, Serialize)]
pub struct Token(String);

impl Token {
    pub const RULE: &str = "1 to 255 visible ASCII characters, without spaces";

    pub fn new(text: &str) -> Option<Self> {
        let fits = (1..=SECRET_CHARS).contains(&text.len());
        (fits && text.bytes().all(|byte| byte.is_ascii_graphic())).then(|| Self(text.into()))
    }

    pub fn random() -> Self {
        Self(random_id())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, || Self::RULE.into(), Self::new)
    }
}

/// What a call is about: a lock, and usually one holder or waiter of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    /// A digest of the token, which differs from lock to lock. The store never sees the token.
    pub id: Option<String>,
}

impl Target {
    pub fn new(name: &str, token: Option<&Token>) -> Self {
        let id = |token: &Token| const_hex::encode(digest(&[name.as_bytes(), token.0.as_bytes()]));
        Self { name: name.into(), id: token.map(id) }
    }

    pub fn shard(&self) -> Shard {
        Shard::of(&self.name)
    }
}
