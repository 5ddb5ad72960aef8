//! Why a stock call fails. The scripts answer with these names.

use serde::Deserialize;

use crate::store::StoreError;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StockError {
    /// Every line that failed, in the order of the request.
    Refused(Vec<Refusal>),
    UnknownReservation,
    /// The reservation has a SKU that the caller's key does not allow.
    Forbidden,
    ReservationExpired,
    /// With its state, as `NotCommitted` has.
    AlreadySettled(String),
    /// It was committed with other items than these.
    CommittedOtherwise,
    CartChanged,
    NotCommitted(String),
    AllRefunded,
    RefundMismatch,
    CountedInFuture,
    CountedBeforeStep,
    MovementsGone,
    /// It has the name of the lock.
    NotHeld(String),
    IdempotencyMismatch,
    #[serde(skip)]
    Store(StoreError),
}

#[derive(Debug, Deserialize)]
pub struct Refusal {
    pub sku: String,
    pub reason: Reason,
}

/// Why one SKU cannot be read or changed as asked.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    UnknownSku,
    VersionMismatch,
    Insufficient {
        available: u64,
        requested: u64,
    },
    /// A commit asks for more than its reservation has.
    NotReserved {
        reserved: u64,
        requested: u64,
    },
    BuyerLimit {
        per_buyer: u64,
        allowance: u64,
        requested: u64,
    },
    OverRefund {
        refundable: u64,
        requested: u64,
    },
    /// A count is below this number of reserved units.
    BelowReserved(u64),
    /// The SKU to be deleted has this number of reserved units.
    StillReserved(u64),
    /// A change since the count has left the ledger.
    HistoryGone,
    BuyerNeeded,
    QuantityNeeded,
    TooMany,
}

impl From<StoreError> for StockError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}
