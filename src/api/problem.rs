//! The codes of errors, and the body that carries one.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

macro_rules! codes {
    ($($variant:ident = $status:ident $text:literal,)*) => {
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
                    $(Self::$variant => StatusCode::$status,)*
                }
            }
        }
    };
}

codes! {
    InvalidRequest = BAD_REQUEST "invalid_request",
    Unauthenticated = UNAUTHORIZED "unauthenticated",
    Forbidden = FORBIDDEN "forbidden",
    NotFound = NOT_FOUND "not_found",
    UnknownSku = NOT_FOUND "unknown_sku",
    UnknownReservation = NOT_FOUND "unknown_reservation",
    UnknownLatch = NOT_FOUND "unknown_latch",
    UnknownPool = NOT_FOUND "unknown_pool",
    MethodNotAllowed = METHOD_NOT_ALLOWED "method_not_allowed",
    RequestTimeout = REQUEST_TIMEOUT "request_timeout",
    LockBusy = CONFLICT "lock_busy",
    UpgradeRefused = CONFLICT "upgrade_refused",
    SlotsMismatch = CONFLICT "slots_mismatch",
    Superseded = CONFLICT "superseded",
    Evicted = CONFLICT "evicted",
    Outdated = CONFLICT "outdated",
    Frozen = CONFLICT "frozen",
    SeveralFreezes = CONFLICT "several_freezes",
    NoSuchMember = CONFLICT "no_such_member",
    InsufficientStock = CONFLICT "insufficient_stock",
    BuyerLimit = CONFLICT "buyer_limit",
    BelowReserved = CONFLICT "below_reserved",
    AlreadySettled = CONFLICT "already_settled",
    OverRefund = CONFLICT "over_refund",
    LatchClosed = CONFLICT "latch_closed",
    LatchExists = CONFLICT "latch_exists",
    NotHeld = GONE "not_held",
    ReservationExpired = GONE "reservation_expired",
    HistoryGone = GONE "history_gone",
    VersionMismatch = PRECONDITION_FAILED "version_mismatch",
    TooLarge = PAYLOAD_TOO_LARGE "too_large",
    IdempotencyMismatch = UNPROCESSABLE_ENTITY "idempotency_mismatch",
    Overloaded = TOO_MANY_REQUESTS "overloaded",
    HeadTooLarge = REQUEST_HEADER_FIELDS_TOO_LARGE "too_large",
    Unsupported = NOT_IMPLEMENTED "unsupported",
    StoreUnavailable = SERVICE_UNAVAILABLE "store_unavailable",
    StoreHalted = SERVICE_UNAVAILABLE "store_halted",
    ShuttingDown = SERVICE_UNAVAILABLE "shutting_down",
    OutcomeUnknown = GATEWAY_TIMEOUT "outcome_unknown",
}

/// An error, as RFC 9457 describes. Some codes add members of their own.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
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
