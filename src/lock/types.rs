//! Tokens, holds and views, and how each is read from a script's record.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::http::{Timestamp, scalar};
use crate::ids::{digest, random_id};
use crate::limits::SECRET_CHARS;
use crate::store::positional::Reply;
use crate::store::{Shard, StoreError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Exclusive,
    Shared,
}

impl Mode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Exclusive => "exclusive",
            Self::Shared => "shared",
        }
    }

    fn parse(word: &str) -> Option<Self> {
        match word {
            "exclusive" | "write" => Some(Self::Exclusive),
            "shared" | "read" => Some(Self::Shared),
            _ => None,
        }
    }
}

impl<'de> Deserialize<'de> for Mode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let accepted = || "exclusive (also write) or shared (also read)".into();
        scalar(deserializer, accepted, |word| Self::parse(&word.trim().to_ascii_lowercase()))
    }
}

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

/// A lock's name, and the id of one of its holders or waiters.
#[derive(Clone, Debug)]
pub struct Party {
    pub name: String,
    pub id: String,
}

impl Party {
    /// The store sees only this digest of a token, which differs from lock to lock.
    pub fn new(name: &str, token: Option<&Token>) -> Self {
        let id = |token: &Token| const_hex::encode(digest(&[name.as_bytes(), token.0.as_bytes()]));
        Self { name: name.into(), id: token.map_or_else(|| "-".into(), id) }
    }

    pub fn shard(&self) -> Shard {
        Shard::of(&self.name)
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Hold {
    /// A label for people.
    #[schema(required)]
    pub owner: Option<String>,
    /// `exclusive` or `shared`; the stronger, if the token holds both.
    #[schema(value_type = String)]
    pub mode: Mode,
    /// How many times the token has entered.
    pub count: u64,
    /// With `slots`: which one, from 0.
    #[schema(required)]
    pub slot: Option<u64>,
    /// Greater than that of every earlier grant of this name.
    pub fence: u64,
    /// What is left of the lease.
    pub ttl_ms: u64,
    #[schema(value_type = String, format = DateTime)]
    pub acquired_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// The `ttl` that the acquire asked for.
    #[serde(skip)]
    pub asked_ttl_ms: u64,
}

pub fn label(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

impl Hold {
    pub fn read(reply: &mut Reply) -> Result<Self, StoreError> {
        Self::parse(&reply.text()?, reply.now_ms)
    }

    fn parse(record: &str, now_ms: u64) -> Result<Self, StoreError> {
        let [_, writes, reads, slot, fence, deadline, ttl, since, _, _, owner] =
            Reply::parts(record, ' ')?;
        let (writes, deadline) = (Reply::digits(writes)?, Reply::digits(deadline)?);
        Ok(Self {
            owner: label(owner),
            mode: if writes > 0 { Mode::Exclusive } else { Mode::Shared },
            count: writes + Reply::digits(reads)?,
            slot: slot.parse().ok(),
            fence: Reply::digits(fence)?,
            ttl_ms: deadline.saturating_sub(now_ms),
            acquired_at: Timestamp(Reply::digits(since)?),
            expires_at: Timestamp(deadline),
            asked_ttl_ms: Reply::digits(ttl)?,
        })
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Holder {
    /// For evicting it.
    pub id: String,
    #[serde(flatten)]
    pub hold: Hold,
    /// Whether the request's token is this holder's.
    pub mine: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Waiter {
    /// For evicting it.
    pub id: String,
    #[schema(required)]
    pub owner: Option<String>,
    #[schema(value_type = String)]
    pub mode: Mode,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// Whether the request's token is this waiter's.
    pub mine: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct LockView {
    pub name: String,
    /// Also true while it is kept for a waiter whose turn has come.
    pub locked: bool,
    /// `exclusive` or `shared`; null when it is free.
    #[schema(value_type = Option<String>, required)]
    pub mode: Option<Mode>,
    #[schema(required)]
    pub slots: Option<u64>,
    pub holder_count: u64,
    pub waiter_count: u64,
    /// The first 100, oldest first.
    pub holders: Vec<Holder>,
    /// The first 100, in queue order.
    pub waiters: Vec<Waiter>,
    /// The lowest and the highest fence of all holders; both 0 if there is none.
    #[serde(skip)]
    pub fences: (u64, u64),
}

impl LockView {
    pub fn read(party: &Party, reply: &mut Reply) -> Result<Self, StoreError> {
        let mode = Mode::parse(&reply.text()?);
        let mut view = Self {
            name: party.name.clone(),
            locked: mode.is_some(),
            mode,
            slots: Some(reply.number()?).filter(|&slots| slots > 0),
            holder_count: reply.number()?,
            waiter_count: reply.number()?,
            fences: (reply.number()?, reply.number()?),
            holders: Vec::new(),
            waiters: Vec::new(),
        };
        for (id, record) in reply.rest(|reply| Ok((reply.text()?, reply.text()?)))? {
            if record.starts_with("hold") {
                let hold = Hold::parse(&record, reply.now_ms)?;
                view.holders.push(Holder { id, hold, mine: false });
            } else {
                let [_, mode, _, since, _, _, _, _, owner] = Reply::parts(&record, ' ')?;
                let mode = Mode::parse(mode).ok_or_else(Reply::malformed)?;
                let since = Timestamp(Reply::digits(since)?);
                view.waiters.push(Waiter { id, owner: label(owner), mode, since, mine: false });
            }
        }
        Ok(view.seen_by(party))
    }

    pub fn seen_by(mut self, party: &Party) -> Self {
        self.holders.iter_mut().for_each(|holder| holder.mine = holder.id == party.id);
        self.waiters.iter_mut().for_each(|waiter| waiter.mine = waiter.id == party.id);
        self
    }
}
