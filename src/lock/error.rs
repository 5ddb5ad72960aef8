//! Why a lock operation fails. `routes/problems.rs` puts each reason into words.

use serde::Deserialize;

use super::view::LockView;
use crate::http::Problem;
use crate::store::StoreError;

/// An answer of a script that is not a success. Each variant has the name of that answer.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Busy(Box<LockView>),
    UpgradeRefused,
    /// With the `slots` of those who share the lock.
    SlotsMismatch(u64),
    Superseded,
    Evicted,
    QueueFull,
    NotHeld,
    /// The token holds both modes, and the release names neither.
    ModeNeeded,
    IdempotencyMismatch,
}

impl Refusal {
    pub fn of(self, name: &str) -> LockError {
        LockError::Refused { name: name.into(), refusal: self }
    }
}

#[derive(Debug)]
pub enum LockError {
    Refused {
        name: String,
        refusal: Refusal,
    },
    /// Of several locks, the token does not hold these. The others were renewed or released.
    Lost(Vec<String>),
    /// A wait for the lock to be let go ran out of time.
    StillHeld(Box<LockView>),
    /// RedLock cannot keep this field.
    Unsupported(&'static str),
    /// This instance lets the request wait no longer: it has too many waits, or is shutting down.
    CannotWait(Problem),
    Store(StoreError),
}

impl From<StoreError> for LockError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}
