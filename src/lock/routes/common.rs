//! The fields and answers that several lock routes share.

use axum::Json;
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use serde::{Serialize, Serializer};

use crate::api::{Grant, Hold, Mode};
use crate::http::{Input, Integer, Problem, header_name, invalid_field, path_name};
use crate::limits::MAX_VERSION;
use crate::lock::token::Token;

path_name!(NamePath, name = "deploy");

header_name! {
    TokenHeader, "Identifies the holder; also taken as the field `token`. Make it unique to one job: a second acquire with the same token counts as the same job.",
    rename = "Lock-Token", example = "my-job-1", pattern = "^[!-~]{1,255}$"
}

pub type Fence = Integer<0, MAX_VERSION>;

/// A mode, as people write it.
#[derive(Clone, Copy)]
pub struct ModeField(pub Mode);

/// Reads a type from one of some words, in either case. `$rule` tells a caller which.
macro_rules! keywords {
    ($type:ty, $rule:literal, $($word:pat => $value:expr),+) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let parse = |word: &str| match word.trim().to_ascii_lowercase().as_str() {
                    $($word => Some($value),)+
                    _ => None,
                };
                crate::http::scalar(deserializer, || $rule.into(), parse)
            }
        }
    };
}
pub(super) use keywords;

keywords!(ModeField, "exclusive (also write) or shared (also read)",
    "exclusive" | "write" => Self(Mode::Exclusive), "shared" | "read" => Self(Mode::Shared));

impl<T> Input<T> {
    pub(super) fn token(&self, field: &Option<Token>) -> Result<Option<Token>, Problem> {
        let Some(header) = self.header("Lock-Token")? else { return Ok(field.clone()) };
        let token = Token::new(header)
            .ok_or_else(|| invalid_field("Lock-Token", format_args!("must be {}", Token::RULE)))?;
        if field.as_ref().is_some_and(|field| *field != token) {
            return Err(invalid_field("token", "is given twice, once as Lock-Token: give it once"));
        }
        Ok(Some(token))
    }

    pub(super) fn required_token(&self, field: &Option<Token>) -> Result<Token, Problem> {
        let fault = "is required: send the grant's token as the header Lock-Token or as this field";
        self.token(field)?.ok_or_else(|| invalid_field("token", fault))
    }
}

/// The fields that an idempotency record fingerprints: a route's first fields, and those added since only if
/// any is given. So a new field changes the fingerprint of no request that was possible before.
pub struct Meaning<Old, New>(pub Old, pub Option<New>);

impl<Old: Serialize, New: Serialize> Serialize for Meaning<Old, New> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self(old, None) => old.serialize(serializer),
            Self(old, Some(new)) => (old, new).serialize(serializer),
        }
    }
}

impl Grant {
    pub(super) fn new(name: &str, token: &Token, hold: Hold) -> Self {
        Self { name: name.into(), token: token.as_str().into(), hold }
    }
}

impl IntoResponse for Grant {
    fn into_response(self) -> Response {
        let token = HeaderValue::from_str(&self.token).expect("tokens are visible ASCII");
        let headers = [
            (const { HeaderName::from_static("lock-token") }, token),
            (const { HeaderName::from_static("lock-fence") }, self.hold.fence.into()),
        ];
        (headers, Json(self)).into_response()
    }
}
