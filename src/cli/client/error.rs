//! Why a request failed, and which exit status that means.

use reqwest::StatusCode;
use serde::Deserialize;

use crate::api::{Code, Freeze, LockView, ProblemBody};
use crate::cli::failure::{BUSY, FAILED, Failure, LOST, OUTDATED, UNAVAILABLE, USAGE};

#[derive(Debug)]
pub struct Error {
    pub detail: String,
    pub(super) kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    /// The service's own refusal.
    Problem(StatusCode, Box<ProblemBody>),
    /// The answer of a proxy, or of some other server.
    NotLockstock(StatusCode),
    /// The request certainly did not reach the service.
    NoConnection,
    /// The request may have reached the service.
    NoAnswer,
    /// The request could not be built from the input.
    Unsendable,
}

impl Error {
    pub fn problem(&self) -> Option<&ProblemBody> {
        match &self.kind {
            Kind::Problem(_, body) => Some(body),
            _ => None,
        }
    }

    pub fn is(&self, code: Code) -> bool {
        self.problem().is_some_and(|problem| problem.code == code.as_str())
    }

    /// The lock that a `lock_busy` shows.
    pub fn lock(&self) -> Option<LockView> {
        LockView::deserialize(&self.problem()?.members["lock"]).ok()
    }

    /// The freeze that a `frozen` describes.
    pub fn freeze(&self) -> Option<Freeze> {
        Freeze::deserialize(&self.problem()?.members).ok()
    }

    /// Whether a lock was refused only for now, so that a waiter asks again.
    pub fn is_busy(&self) -> bool {
        self.is(Code::LockBusy) || self.is(Code::Frozen)
    }

    /// Whether the service lacks the route, which means that it is an older release.
    fn needs_upgrade(&self) -> bool {
        self.is(Code::NotFound) || self.is(Code::MethodNotAllowed)
    }

    pub fn may_have_arrived(&self) -> bool {
        !matches!(self.kind, Kind::NoConnection | Kind::Unsendable)
    }

    /// Whether a change may have been made in spite of this error.
    pub fn may_be_applied(&self) -> bool {
        match self.kind {
            Kind::Problem(status, _) => matches!(status.as_u16(), 500 | 504),
            Kind::NotLockstock(_) | Kind::NoAnswer => true,
            Kind::NoConnection | Kind::Unsendable => false,
        }
    }

    /// Whether the same request may succeed in a moment.
    pub fn is_transient(&self) -> bool {
        match self.kind {
            Kind::Problem(status, _) | Kind::NotLockstock(status) => {
                matches!(status.as_u16(), 408 | 429 | 500 | 502..)
            }
            Kind::NoConnection | Kind::NoAnswer => true,
            Kind::Unsendable => false,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match &error.kind {
            _ if error.is_busy() || error.is(Code::LatchClosed) => BUSY,
            _ if error.is(Code::Outdated) => OUTDATED,
            _ if error.is(Code::NotHeld) => LOST,
            _ if error.needs_upgrade() => UNAVAILABLE,
            Kind::Problem(status, _) => match status.as_u16() {
                400 | 413 | 422 => USAGE,
                404 | 409 | 410 | 412 => FAILED,
                _ => UNAVAILABLE,
            },
            Kind::Unsendable => USAGE,
            Kind::NotLockstock(_) | Kind::NoConnection | Kind::NoAnswer => UNAVAILABLE,
        };
        let message = if error.is(Code::Unauthenticated) {
            let said = error.detail.split(". ").next().unwrap_or_default().trim_end_matches('.');
            format!("the API key is missing, unknown or expired: set LOCKSTOCK_API_KEY ({said})")
        } else if error.needs_upgrade() {
            let said = error.detail.split(". ").next().unwrap_or_default();
            format!("the service is older than this command: upgrade it, or check --url ({said})")
        } else {
            error.detail
        };
        Failure::new(status, message)
    }
}

pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Whether TLS failed because the server's CA is not trusted.
pub(super) fn is_unknown_ca(error: &(dyn std::error::Error + 'static)) -> bool {
    // `source` skips the error that an `io::Error` wraps.
    let wrapped = error.downcast_ref().and_then(std::io::Error::get_ref).map(|inner| inner as _);
    error.downcast_ref() == Some(&rustls::Error::from(rustls::CertificateError::UnknownIssuer))
        || wrapped.or(error.source()).is_some_and(is_unknown_ca)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(status: u16, code: &str, detail: &str) -> Failure {
        let body = serde_json::from_value(serde_json::json!({ "code": code, "detail": detail }));
        let kind = Kind::Problem(StatusCode::from_u16(status).unwrap(), body.unwrap());
        Error { detail: detail.into(), kind }.into()
    }

    #[test]
    fn a_missing_route_asks_for_an_upgrade() {
        let old = failure(
            404,
            "not_found",
            "No route has the path /halt. The routes are listed at /docs.",
        );
        assert!(old.status == UNAVAILABLE && old.message.contains("upgrade it"), "{old:?}");
        assert_eq!(failure(400, "invalid_request", "`history` must be a duration.").status, USAGE);
    }
}
