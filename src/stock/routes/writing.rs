//! The fields that every write takes, and the lock that some may name.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::IntoParams;

use crate::http::{Fields, Input, Name, Problem, Text, Warnings, header_name, invalid_field};
use crate::stock::Stock;
use crate::stock::calls::{HeldLock, Write};
use crate::store::read_before_change;

const TOKEN_HEADER: &str = "Lock-Token";

pub trait WriteFields {
    /// `reference` and `reason`.
    fn labels(&self) -> [&Option<Text>; 2];

    /// `lock` and `token`, where the route takes them.
    fn lock(&self) -> (Option<&Name>, Option<&str>) {
        (None, None)
    }
}

/// Declares the body of a write: its own fields, `reference` and `reason`, and after `under_lock` also
/// `lock` and `token`. With serde's `flatten`, unknown fields would no longer be refused.
macro_rules! write_request {
    (under_lock $(#[$meta:meta])* struct $name:ident { $($own:tt)* }) => {
        write_request! {
            $(#[$meta])*
            struct $name {
                $($own)*
                /// Write only if the token holds this lock, and no later holder that excludes it has written.
                #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
                lock: Option<crate::http::Name>,
                /// The token that holds `lock`; also taken as the header `Lock-Token`.
                #[schema(value_type = Option<String>, min_length = 1, max_length = 255)]
                token: Option<crate::http::Text>,
            }
            fn lock(&self) -> (Option<&crate::http::Name>, Option<&str>) {
                (self.lock.as_ref(), super::writing::text(&self.token))
            }
        }
    };
    ($(#[$meta:meta])* struct $name:ident { $($own:tt)* } $($method:tt)*) => {
        #[derive(serde::Deserialize, utoipa::ToSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name {
            $($own)*
            /// Your id for this change, such as an order's or a delivery's. Its movements show it.
            #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
            reference: Option<crate::http::Text>,
            /// Why, for people. Its movements show it.
            #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
            reason: Option<crate::http::Text>,
        }

        impl super::writing::WriteFields for $name {
            fn labels(&self) -> [&Option<crate::http::Text>; 2] {
                [&self.reference, &self.reason]
            }
            $($method)*
        }
    };
}
pub(super) use write_request;

/// The fields of a `DELETE`.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LabelFields {
    /// Your id for this change. Its movements show it.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    reference: Option<Text>,
    /// Why, for people. Its movements show it.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    reason: Option<Text>,
}

impl Fields for LabelFields {}

impl WriteFields for LabelFields {
    fn labels(&self) -> [&Option<Text>; 2] {
        [&self.reference, &self.reason]
    }
}

header_name! {
    LockTokenHeader, "The token that holds `lock`. Without that field it is not read.",
    rename = "Lock-Token"
}

pub fn text(field: &Option<Text>) -> Option<&str> {
    field.as_ref().map(|text| text.0.as_str())
}

/// Starts the warnings of a write.
pub fn warnings(input: &Input<impl WriteFields>) -> Warnings {
    let (lock, token) = input.fields.lock();
    if lock.is_some() || token.is_none() && matches!(input.header(TOKEN_HEADER), Ok(None)) {
        return input.warnings();
    }
    input.warnings().say(
        "The Lock-Token was not checked. A decrement, increment, set or adjustment checks it if \
         the field `lock` names its lock.",
    )
}

fn token<'a, T>(input: &'a Input<T>, field: Option<&'a str>) -> Result<&'a str, Problem> {
    match (input.header(TOKEN_HEADER)?, field) {
        (Some(header), Some(field)) if header != field => {
            Err(invalid_field("token", "is given twice, once as Lock-Token: give it once"))
        }
        (Some(token), _) | (_, Some(token)) => Ok(token),
        (None, None) => Err(invalid_field(
            "token",
            "is required with `lock`: send the grant's token as the header Lock-Token or as this field",
        )),
    }
}

impl Stock {
    /// Reads what all writes share, and asks for the fence of the lock if one is named.
    ///
    /// `scope` is what the path names, and `meaning` gives the route's own fields for the
    /// fingerprint. A new field must not change the fingerprint of a request that does not use it.
    pub(super) async fn prepare<'a, T: WriteFields, M: Serialize>(
        &self,
        input: &'a Input<T>,
        scope: &str,
        meaning: impl FnOnce() -> M,
    ) -> Result<Write<'a>, Problem> {
        let ([reference, reason], (lock, token_field)) =
            (input.fields.labels().map(text), input.fields.lock());
        let mut write =
            Write { actor: input.caller.name.as_deref(), reference, reason, ..Write::default() };
        if input.idempotency_key()?.is_some() {
            let meaning = extended(meaning(), [reference, reason, lock.map(|name| &**name)]);
            write.idempotency = input.idempotency([scope, ""], meaning, self.idempotency_window)?;
        }
        if let Some(name) = lock {
            input.caller.admit(name)?;
            let fence = self.holders.fence(name, token(input, token_field)?);
            write.lock = Some(HeldLock { name, hold: read_before_change(fence).await?? });
        }
        Ok(write)
    }
}

/// `meaning` alone if no `later` field is given, or else both.
pub fn extended<L: Serialize, const N: usize>(
    meaning: impl Serialize,
    later: [Option<L>; N],
) -> Value {
    match later.iter().any(Option::is_some) {
        true => json!({"fields": meaning, "later": &later[..]}),
        false => json!(meaning),
    }
}
