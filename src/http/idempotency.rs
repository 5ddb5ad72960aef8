//! Idempotency keys. The record itself is read and written by `lua/runtime/idempotency.lua`.

use std::time::Duration;

use axum::http::HeaderValue;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;

use super::{Code, Input, Problem, header_name, invalid_field, refuse_missing_value};
use crate::ids::digest;
use crate::limits::SECRET_CHARS;
use crate::store::{Idempotency, Success};

pub fn idempotency_mismatch() -> Problem {
    let detail = "This Idempotency-Key was used with other fields. Repeat the first request \
                  exactly, or use a new key for a new request.";
    Problem::new(Code::IdempotencyMismatch, detail)
}

impl<T> Input<T> {
    pub fn idempotency_key(&self) -> Result<Option<&str>, Problem> {
        let Some(written) = self.header("Idempotency-Key")? else { return Ok(None) };
        let quoted = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let key = quoted.unwrap_or(written);
        refuse_missing_value("Idempotency-Key", key)?;
        if (1..=SECRET_CHARS).contains(&key.chars().count()) {
            Ok(Some(key))
        } else {
            let fault = format_args!("must be 1 to {SECRET_CHARS} characters");
            Err(invalid_field("Idempotency-Key", fault))
        }
    }

    /// What a script needs to recognise a repeat of this request, if it has an idempotency key.
    ///
    /// `scope` is the name in the path, and for locks the token. `meaning` is the fields with their
    /// defaults filled in. Records are read after an upgrade, so its JSON form must never change.
    pub fn idempotency(
        &self,
        scope: [&str; 2],
        meaning: impl Serialize,
        window: Duration,
    ) -> Result<Option<Idempotency>, Problem> {
        let Some(key) = self.idempotency_key()? else { return Ok(None) };
        let method = self.parts.method.as_str();
        let identity = [self.caller.actor(), method, self.route(), scope[0], scope[1], key];
        let record = URL_SAFE_NO_PAD.encode(digest(&identity.map(str::as_bytes)));
        let meaning = serde_json::json!(meaning).to_string();
        let fingerprint = URL_SAFE_NO_PAD.encode(digest(&[meaning.as_bytes()]));
        Ok(Some(Idempotency { record, fingerprint, window_ms: window.as_millis() as u64 }))
    }
}

header_name! {
    KeyHeader, "Makes a retry safe: copies of the request have one effect, and get the first answer.",
    rename = "Idempotency-Key", min_length = 1, max_length = 255
}

impl<T: IntoResponse> IntoResponse for Success<T> {
    fn into_response(self) -> Response {
        let mut response = self.value.into_response();
        if self.replayed {
            response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
        }
        response
    }
}
