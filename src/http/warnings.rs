//! Notices input that is legal but is probably a mistake, and says so in a success's `warnings`.
//!
//! A route that acquires or creates something names the values to look at, and wraps its answer:
//!
//! ```text
//! let warnings = input.warnings().name("sku", &sku).label("buyer", &fields.buyer);
//! Ok(warnings.attach(Json(view)))
//! ```

use std::fmt::Display;

use axum::body::{Body, to_bytes};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;

use super::{Count, Input, Name, Problem, Text, invalid_field};

/// What common languages print for a value that is missing.
const MISSING_VALUES: [&str; 7] =
    ["undefined", "null", "None", "nil", "<nil>", "NaN", "[object Object]"];
const IS_MISSING_VALUE: &str = "is what a program prints for a missing value";
const IS_VARIABLE: &str = "looks like a variable that was not expanded";
/// A bulk write can make one mistake a thousand times.
const MAX_WARNINGS: usize = 10;

/// Refuses a token or idempotency key that every caller with the same bug would share.
pub fn refuse_missing_value(field: &str, secret: &str) -> Result<(), Problem> {
    if !MISSING_VALUES.contains(&secret) {
        return Ok(());
    }
    let fault = format_args!(
        "is {secret:?}, which {IS_MISSING_VALUE}. Unrelated callers would share it: send a value \
         of your own"
    );
    Err(invalid_field(field, fault))
}

/// The warnings of one request. It allocates nothing while there are none.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Warnings(Vec<String>);

impl<T> Input<T> {
    /// Starts this request's warnings, with any about its `Idempotency-Key`.
    pub fn warnings(&self) -> Warnings {
        Warnings::default().secret("Idempotency-Key", self.idempotency_key().ok().flatten())
    }
}

impl Warnings {
    /// Adds a whole sentence.
    pub fn say(mut self, sentence: impl Display) -> Self {
        if self.0.len() < MAX_WARNINGS {
            self.0.push(sentence.to_string());
        }
        self
    }

    /// Looks at the name of a lock, SKU, latch, pool or cart.
    pub fn name(self, field: impl Display, name: &str) -> Self {
        let is_padded = name.trim() != name;
        let padding = is_padded.then_some("starts or ends with white space, which is part of it");
        let Some(fault) = padding.or_else(|| placeholder(name)) else { return self };
        self.say(format_args!("`{field}` {name:?} {fault}."))
    }

    /// Looks at each name of a list, and for several names that were written as one.
    pub fn names(self, field: &str, names: &[Name]) -> Self {
        // Names may hold spaces, so those suggest a list only where no other name was given.
        let separators: &[char] = if names.len() == 1 { &[',', ';', ' '] } else { &[','] };
        names.iter().fold(self, |warnings, name| {
            let is_bracketed = name.starts_with("[\"") || name.starts_with("['");
            if !is_bracketed && !name.trim().contains(separators) {
                return warnings.name(field, name);
            }
            warnings.say(format_args!(
                "`{field}` {:?} looks like a list, but was taken as one name. For several, repeat \
                 the field or send a JSON list.",
                &**name
            ))
        })
    }

    /// Looks at a buyer or a party.
    pub fn label(self, field: &str, label: &Option<Text>) -> Self {
        let label = Text::or_empty(label);
        let Some(fault) = placeholder(label) else { return self };
        self.say(format_args!("`{field}` {label:?} {fault}. All who send it count as one."))
    }

    /// Looks at a token or an idempotency key. The warning does not repeat it.
    pub fn secret(self, field: &str, secret: Option<&str>) -> Self {
        if !secret.is_some_and(has_variable) {
            return self;
        }
        self.say(format_args!("`{field}` {IS_VARIABLE}. All who send it count as one."))
    }

    /// Looks for a count that was `null`, which is how JavaScript writes `NaN` in JSON.
    pub fn count<const MIN: u64, const MAX: u64>(
        self,
        field: impl Display,
        count: Count<MIN, MAX>,
    ) -> Self {
        match count {
            Count::Null => self.say(format_args!("`{field}` is null, so its default was used.")),
            Count::Omitted | Count::Given(_) => self,
        }
    }

    /// Adds the warnings to `answer`, whose body is a JSON object.
    pub fn attach<A>(self, answer: A) -> Warned<A> {
        Warned { answer, warnings: self }
    }
}

/// An answer that gains the member `warnings` if there are any.
pub struct Warned<A> {
    answer: A,
    warnings: Warnings,
}

impl<A: IntoResponse> IntoResponse for Warned<A> {
    fn into_response(self) -> Response {
        let response = self.answer.into_response();
        if self.warnings.0.is_empty() {
            return response;
        }
        response.map(|body| {
            let json = to_bytes(body, usize::MAX).now_or_never().and_then(Result::ok);
            let mut object: serde_json::Value = json
                .and_then(|json| serde_json::from_slice(&json).ok())
                .expect("warnings are attached only to JSON that is in memory");
            object["warnings"] = self.warnings.0.into();
            Body::from(object.to_string())
        })
    }
}

/// Says why `text` seems to stand in for the value that was meant, if it does.
fn placeholder(text: &str) -> Option<&'static str> {
    let missing = MISSING_VALUES.contains(&text).then_some(IS_MISSING_VALUE);
    missing.or_else(|| has_variable(text).then_some(IS_VARIABLE))
}

/// Whether `text` holds `$NAME`, `${…`, `$(…`, `{{…`, `{name}` or `%NAME%`.
fn has_variable(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphabetic() || c == '_';
    text.match_indices(['$', '{', '%']).any(|(at, sign)| {
        let rest = &text[at + 1..];
        let (word, after) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
        let is_capitals = word.len() > 2 && !word.contains(|c: char| c.is_ascii_lowercase());
        match sign {
            "$" if word.is_empty() => rest.starts_with(['{', '(']),
            // Java's `Outer$Inner` is an ordinary name.
            "$" => is_capitals || !text[..at].ends_with(char::is_alphanumeric),
            "{" if word.is_empty() => rest.starts_with('{'),
            "{" => after.starts_with('}'),
            _ => is_capitals && after.starts_with('%'),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_told_from_ordinary_names() {
        let variables = [
            "$job",
            "run$CI_JOB_ID",
            "a-${X}",
            "$(date)",
            "${{ a.b }}",
            "{{id}}",
            "o-{id}",
            "%JOB%",
        ];
        for text in variables {
            assert!(has_variable(text), "{text}");
        }
        for text in ["", "deploy", "$5", "US$", "Outer$Inner", "50%", "caf%C3%A9", "{42}:a", "é{"]
        {
            assert!(!has_variable(text), "{text}");
        }
    }

    #[test]
    fn lists_and_null_counts_are_noticed() {
        let about = |names: &[&str]| {
            let names: Vec<_> = names.iter().filter_map(|name| Name::new(name)).collect();
            Warnings::default().names("names", &names).0
        };
        assert!(about(&["db,cache"])[0].contains("looks like a list"));
        assert!(about(&["db cache"])[0].contains("looks like a list"));
        assert!(about(&["main db", "cache"]).is_empty());
        assert_eq!(about(&["null"; 50]).len(), MAX_WARNINGS);
        assert_eq!(Warnings::default().count("amount", Count::<1, 9>::Null).0.len(), 1);
        assert!(Warnings::default().count("amount", Count::<1, 9>::Omitted).0.is_empty());
    }
}
