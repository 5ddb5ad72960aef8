//! The codes of errors, and the body that carries one.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

macro_rules! codes {
    ($($variant:ident = $status:literal $text:literal,)*) => {
        /// What went wrong, for programs. Its text and status never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            pub fn status(self) -> StatusCode {
                match self {
                    $(Self::$variant => const { status($status) },)*
                }
            }
        }
    };
}

const fn status(number: u16) -> StatusCode {
    match StatusCode::from_u16(number) {
        Ok(status) => status,
        Err(_) => panic!("not a status"),
    }
}

codes! {
    InvalidRequest = 400 "invalid_request",
    Unauthenticated = 401 "unauthenticated",
    Forbidden = 403 "forbidden",
    NotFound = 404 "not_found",
    UnknownSku = 404 "unknown_sku",
    UnknownReservation = 404 "unknown_reservation",
    UnknownLatch = 404 "unknown_latch",
    UnknownPool = 404 "unknown_pool",
    MethodNotAllowed = 405 "method_not_allowed",
    RequestTimeout = 408 "request_timeout",
    LockBusy = 409 "lock_busy",
    UpgradeRefused = 409 "upgrade_refused",
    SlotsMismatch = 409 "slots_mismatch",
    Superseded = 409 "superseded",
    Evicted = 409 "evicted",
    Outdated = 409 "outdated",
    Frozen = 409 "frozen",
    NoSuchMember = 409 "no_such_member",
    InsufficientStock = 409 "insufficient_stock",
    BuyerLimit = 409 "buyer_limit",
    BelowReserved = 409 "below_reserved",
    AlreadySettled = 409 "already_settled",
    OverRefund = 409 "over_refund",
    LatchClosed = 409 "latch_closed",
    LatchExists = 409 "latch_exists",
    NotHeld = 410 "not_held",
    ReservationExpired = 410 "reservation_expired",
    HistoryGone = 410 "history_gone",
    VersionMismatch = 412 "version_mismatch",
    TooLarge = 413 "too_large",
    IdempotencyMismatch = 422 "idempotency_mismatch",
    Overloaded = 429 "overloaded",
    HeadTooLarge = 431 "too_large",
    Unsupported = 501 "unsupported",
    StoreUnavailable = 503 "store_unavailable",
    StoreHalted = 503 "store_halted",
    ShuttingDown = 503 "shutting_down",
    OutcomeUnknown = 504 "outcome_unknown",
}

/// An error, as RFC 9457 describes. Some codes add members of their own.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemBody {
    /// Always `about:blank`: `code` tells errors apart.
    #[serde(rename = "type", default)]
    #[schema(required)]
    pub kind: String,
    #[serde(default)]
    #[schema(required)]
    pub title: String,
    #[serde(default)]
    #[schema(required)]
    pub status: u16,
    /// Stable, for programs. Later releases may add codes.
    pub code: String,
    /// What to do about it, for people.
    pub detail: String,
    #[serde(flatten)]
    #[schema(ignore)]
    pub members: Value,
}
