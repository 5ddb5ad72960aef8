//! What a script answers. The other side is `lua/runtime/batch.lua`.
//!
//! An answer is a name, or a name with a value, which is how serde writes an enum. The names `ok`,
//! `replayed`, `again`, `paused`, `checking`, `halted`, `failed` and `failed_midway` mean the same for
//! every script.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::format::Format;
use super::losses::Found;
use super::{Identity, StoreError};

/// MessagePack's first bytes for a map with one entry, and for nil.
const ONE_ENTRY: u8 = 0x81;
const NIL: u8 = 0xc0;

/// The store's clock when a script ran.
#[derive(Clone, Copy, Debug)]
pub struct StoreTime {
    /// In Unix milliseconds.
    pub now_ms: u64,
    /// An instant on this machine that is no later than that reading.
    pub read_at: Instant,
}

impl StoreTime {
    /// When a deadline on the store's clock comes on this machine's. It can be early, but never late.
    pub fn instant_of(self, deadline_ms: u64) -> Instant {
        self.read_at + Duration::from_millis(deadline_ms.saturating_sub(self.now_ms))
    }
}

/// A success, which may be the replay of an earlier one.
#[derive(Clone, Debug)]
pub struct Success<T> {
    pub value: T,
    pub replayed: bool,
}

impl<T> Success<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Success<U> {
        Success { value: change(self.value), replayed: self.replayed }
    }
}

/// The answer to one call.
#[derive(Debug)]
pub struct Reply {
    packed: Vec<u8>,
    pub time: StoreTime,
}

impl Reply {
    /// Reads the value of an answer that can only be a success.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        unpack(self.split().1)
    }

    /// Reads the answer as the variant of `T` that has its name.
    pub fn variant<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        unpack(&self.packed)
    }

    /// Reads `ok` and `replayed` as a success, and any other answer as a variant of `Refusal`.
    pub fn outcome<T: DeserializeOwned, Refusal: DeserializeOwned>(
        &self,
    ) -> Result<Result<Success<T>, Refusal>, StoreError> {
        if !self.is_success() {
            return self.variant().map(Err);
        }
        Ok(Ok(Success { value: self.value()?, replayed: self.name() == "replayed" }))
    }

    pub(super) fn name(&self) -> &str {
        self.split().0
    }

    pub(super) fn is_success(&self) -> bool {
        matches!(self.name(), "ok" | "replayed")
    }

    /// The name and the packed value. A name alone has the value nil.
    fn split(&self) -> (&str, &[u8]) {
        let entry = self.packed.strip_prefix(&[ONE_ENTRY]).unwrap_or(&self.packed);
        let (name, value) = rmp::decode::read_str_from_slice(entry).unwrap_or_default();
        (name, if value.is_empty() { &[NIL] } else { value })
    }

    /// Turns the answer of a call that raised a Lua error into the error that it means.
    fn unless_failed(self) -> Result<Self, StoreError> {
        let failure = match self.name() {
            "failed" => StoreError::Unavailable,
            "failed_midway" => StoreError::Unknown,
            _ => return Ok(self),
        };
        let why: String = self.value()?;
        tracing::error!(
            target: "lockstock::repeating",
            error = why,
            "a script failed: were its keys changed by another program?"
        );
        Err(failure(format!("a script failed: {why}")))
    }
}

fn unpack<'a, T: Deserialize<'a>>(packed: &'a [u8]) -> Result<T, StoreError> {
    rmp_serde::from_slice(packed).map_err(|error| {
        StoreError::Unknown(format!("it holds data that this release cannot read: {error}"))
    })
}

/// The result of one run of a script.
pub(super) enum Run {
    /// It has one outcome for each call.
    Ran { now_ms: u64, outcomes: Vec<Result<Reply, StoreError>>, found: Option<Found> },
    /// It arrived after its deadline and did nothing.
    Late { now_ms: u64 },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum PackedRun<'a> {
    Ran {
        now_ms: u64,
        #[serde(borrow)]
        answers: Vec<&'a [u8]>,
        notifications: Option<&'a [u8]>,
        found: Option<Found>,
    },
    Late {
        now_ms: u64,
    },
    OtherFormat(&'a str),
}

impl Run {
    /// Reads a run that was sent at `sent_at`, and delivers its notifications for this instance.
    pub fn read(packed: &[u8], sent_at: Instant, identity: &Identity) -> Result<Self, StoreError> {
        match unpack(packed)? {
            PackedRun::Ran { now_ms, answers, notifications, found } => {
                if let Some(message) = notifications {
                    identity.listeners.deliver(message);
                }
                let time = StoreTime { now_ms, read_at: sent_at };
                let outcome = |packed: &[u8]| Reply { packed: packed.into(), time }.unless_failed();
                Ok(Self::Ran {
                    now_ms,
                    outcomes: answers.into_iter().map(outcome).collect(),
                    found,
                })
            }
            PackedRun::Late { now_ms } => Ok(Self::Late { now_ms }),
            PackedRun::OtherFormat(text) => Err(Format::parse(text).refusal()),
        }
    }
}
