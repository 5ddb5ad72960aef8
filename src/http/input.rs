//! The one extractor. It reads a request's fields and checks every name against the caller's key.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, MatchedPath, RawPathParams, Request};
use axum::http::request::Parts;

use super::members::GIVEN_TWICE;
use super::{Caller, Code, Fields, Name, Problem, body, fields, invalid_field};
use crate::written::NAME_RULE;

/// The input of a route that has no name in its path.
pub struct Input<T> {
    pub fields: T,
    pub caller: Arc<Caller>,
    pub(super) parts: Parts,
}

/// The input of a route that has a name in its path, such as a lock's or a SKU.
pub struct Named<T>(pub Name, pub Input<T>);

/// Declares a type that describes a route's name to the OpenAPI document, with an example.
macro_rules! path_name {
    ($type:ident, $field:ident = $example:tt) => {
        path_name!(
            $type,
            $field = $example,
            "Any text of up to 256 bytes, without control characters."
        );
    };
    ($type:ident, $field:ident = $example:tt, $description:tt) => {
        #[derive(utoipa::IntoParams)]
        #[into_params(parameter_in = Path)]
        #[allow(dead_code, reason = "only its description is used")]
        pub struct $type {
            #[doc = $description]
            #[param(example = $example, min_length = 1, max_length = 256)]
            $field: String,
        }
    };
}
pub(crate) use path_name;

/// Declares a type that describes a request header to the OpenAPI document.
macro_rules! header_name {
    ($type:ident, $description:tt, $($attribute:tt)*) => {
        #[derive(utoipa::IntoParams)]
        #[into_params(parameter_in = Header)]
        #[allow(dead_code, reason = "only its description is used")]
        pub struct $type {
            #[doc = $description]
            #[param(nullable = false, $($attribute)*)]
            value: Option<String>,
        }
    };
}
pub(crate) use header_name;

impl<T> Input<T> {
    /// A single-valued header. Like a field, it may not be empty or given twice.
    pub fn header(&self, name: &'static str) -> Result<Option<&str>, Problem> {
        let mut values = self.parts.headers.get_all(name).iter();
        let Some(value) = values.next() else { return Ok(None) };
        match str::from_utf8(value.as_bytes()) {
            _ if values.next().is_some() => Err(invalid_field(name, GIVEN_TWICE)),
            Ok("") => Err(invalid_field(name, "is empty (an unset variable?)")),
            Ok(text) => Ok(Some(text)),
            Err(_) => Err(invalid_field(name, "is not UTF-8")),
        }
    }

    pub(super) fn route(&self) -> &str {
        self.parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str)
    }
}

impl<T: Fields, S: Sync> FromRequest<S> for Input<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let caller: Arc<Caller> = parts.extensions.remove().ok_or_else(|| {
            Problem::new(Code::Unauthenticated, "This route needs an authenticated caller.")
        })?;
        let body = body::read(body).await?;
        let body = body::text(&body, &parts.headers)?;
        let fields: T = fields::parse(parts.uri.query().unwrap_or_default(), body)?;
        fields.names().try_for_each(|name| caller.admit(name))?;
        Ok(Self { fields, caller, parts })
    }
}

impl<T: Fields, S: Send + Sync> FromRequest<S> for Named<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let mut input = Input::<T>::from_request(request, state).await?;
        let params = RawPathParams::from_request_parts(&mut input.parts, state).await.ok();
        let name =
            params.and_then(|params| Name::new(params.iter().next()?.1)).ok_or_else(|| {
                let field = input.route().split(['{', '}']).nth(1).unwrap_or("name");
                invalid_field(field, format_args!("in the path must be {NAME_RULE}"))
            })?;
        input.caller.admit(&name)?;
        Ok(Self(name, input))
    }
}

impl<T> Input<T> {
    /// Frees the request's buffers, which a waiter should not keep while it sleeps.
    pub fn into_caller(self) -> Arc<Caller> {
        self.caller
    }
}
