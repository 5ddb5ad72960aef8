//! Why a stock call fails. The scripts answer with these names.

use serde::Deserialize;

use crate::store::StoreError;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StockError {
    Refused {
        sku: String,
        reason: Reason,
    },
    UnknownReservation,
    ReservationExpired,
    /// It has the reservation's state.
    AlreadySettled(String),
    IdempotencyMismatch,
    #[serde(skip)]
    Store(StoreError),
}

/// Why one SKU cannot be read or changed as asked.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    UnknownSku,
    VersionMismatch,
    Insufficient {
        available: u64,
        requested: u64,
    },
    BuyerLimit {
        per_buyer: u64,
        allowance: u64,
        requested: u64,
    },
    /// It has the number of reserved units.
    BelowReserved(u64),
    BuyerNeeded,
    QuantityNeeded,
    TooMany,
}

impl From<StoreError> for StockError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}
