//! Why a request failed, and which exit status that means.

use reqwest::StatusCode;
use serde_json::Value;

use crate::cli::failure::{BUSY, FAILED, Failure, LOST, UNAVAILABLE, USAGE};

#[derive(Debug)]
pub struct Error {
    pub detail: String,
    pub(super) kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    /// The service's own refusal.
    Problem(StatusCode, Value),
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
    pub fn problem(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Problem(_, body) => Some(body),
            _ => None,
        }
    }

    pub fn is(&self, code: &str) -> bool {
        self.problem().is_some_and(|problem| problem["code"] == code)
    }

    pub fn may_have_arrived(&self) -> bool {
        !matches!(self.kind, Kind::NoConnection | Kind::Unsendable)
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
            _ if error.is("lock_busy") => BUSY,
            _ if error.is("not_held") => LOST,
            _ if error.is("not_found") => UNAVAILABLE,
            Kind::Problem(status, _) => match status.as_u16() {
                400 | 413 | 422 => USAGE,
                404 | 409 | 410 | 412 => FAILED,
                _ => UNAVAILABLE,
            },
            Kind::Unsendable => USAGE,
            Kind::NotLockstock(_) | Kind::NoConnection | Kind::NoAnswer => UNAVAILABLE,
        };
        match error.is("unauthenticated") {
            true => {
                Failure::new(status, "the API key is missing or unknown: set LOCKSTOCK_API_KEY")
            }
            false => Failure::new(status, error.detail),
        }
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
