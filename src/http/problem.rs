//! RFC 9457 errors.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::Value;

use crate::api::{Code, ProblemBody};
use crate::store::StoreError;

/// A refusal or failure. Its response carries the [`Code`] as an extension.
#[derive(Clone, Debug)]
pub struct Problem {
    pub code: Code,
    pub detail: String,
    members: Vec<(&'static str, Value)>,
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

/// Makes a problem from the name of its code, and the arguments of `format!` for its detail.
macro_rules! problem {
    ($code:ident, $($detail:tt)*) => {
        $crate::http::Problem::new($crate::http::Code::$code, format!($($detail)*))
    };
}
pub(crate) use problem;

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unavailable(why) | StoreError::Refused(why) => Self::new(
                Code::StoreUnavailable,
                format!("Nothing was changed; try again shortly. The store is unavailable: {why}"),
            ),
            StoreError::Halted(halt) => Self::new(Code::StoreHalted, halt.to_string()),
            StoreError::Busy => problem!(
                Overloaded,
                "Try again shortly. Lists and totals get only the time that locks and sales leave the \
                 store, and {error}."
            ),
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
            kind: "about:blank".into(),
            title: status.canonical_reason().unwrap_or_default().into(),
            status: status.as_u16(),
            code: self.code.as_str().into(),
            detail: self.detail,
            members: Value::from_iter(self.members),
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
