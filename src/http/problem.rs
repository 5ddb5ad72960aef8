//! RFC 9457 errors.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::store::StoreError;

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

/// A refusal or failure. Its response carries the [`Code`] as an extension.
#[derive(Clone, Debug)]
pub struct Problem {
    pub code: Code,
    pub detail: String,
    members: Vec<(&'static str, Value)>,
}

/// An error, as RFC 9457 describes. Some codes add members of their own.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemBody {
    /// Always `about:blank`: `code` tells errors apart.
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// Stable, for programs. Later releases may add codes.
    code: &'static str,
    /// What to do about it, for people.
    detail: String,
    #[serde(flatten)]
    #[schema(ignore)]
    members: Map<String, Value>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into(), members: Vec::new() }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, detail)
    }

    /// Adds a member to the body.
    pub fn with(mut self, member: &'static str, value: impl Serialize) -> Self {
        self.members.push((member, serde_json::json!(value)));
        self
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unavailable(why) | StoreError::Refused(why) => Self::new(
                Code::StoreUnavailable,
                format!("Nothing was changed; try again shortly. The store is unavailable: {why}"),
            ),
            StoreError::Halted(halt) => Self::new(Code::StoreHalted, halt.to_string()),
            StoreError::Unknown(why) => Self::new(
                Code::OutcomeUnknown,
                format!(
                    "This may have been applied: repeat it with the same token or \
                     Idempotency-Key. The store did not confirm it: {why}"
                ),
            ),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.code.status();
        let body = ProblemBody {
            kind: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code: self.code.as_str(),
            detail: self.detail,
            members: self.members.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        };
        let mut response = (status, axum::Json(body)).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        match status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
            }
            StatusCode::UNAUTHORIZED => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            _ => {}
        }
        response.extensions_mut().insert(self.code);
        response
    }
}
