//! Why a lock operation fails. `routes/problems.rs` puts each reason into words.

use serde::Deserialize;

use super::view::{Freeze, LockView};
use crate::http::Problem;
use crate::store::StoreError;

/// An answer of a script that is not a success. Each variant has the name of that answer.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Busy(Box<LockView>),
    Frozen(Box<Freeze>),
    /// With the higher sequence, and whose it is.
    Outdated {
        latest: u64,
        owner: Option<String>,
    },
    UpgradeRefused,
    /// With the `slots` of those who share the lock.
    SlotsMismatch(u64),
    /// Those who share the lock took it as a pool.
    SharedAsPool,
    UnknownPool,
    NoSuchMember,
    /// The token holds the pool, but not with the members that it now asks for.
    OtherMembers,
    PoolInUse(Box<LockView>),
    TooManyFreezes,
    TooManyOwnFreezes(u64),
    /// With those that the prefix has.
    SeveralFreezes(Vec<Freeze>),
    Superseded,
    Evicted,
    QueueFull,
    NotHeld,
    /// The token holds both modes, and the release names neither.
    ModeNeeded,
    IdempotencyMismatch,
}

impl Refusal {
    /// Whether waiting could have led to a grant. With such an answer, the script must already have
    /// removed the request's place or made it a kept place, since nothing is undone afterwards.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Busy(_) | Self::Frozen(_))
    }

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
    /// This needs a queue, and RedLock has none.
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
