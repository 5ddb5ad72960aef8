//! Turns a query and a JSON or form body into one typed set of fields.
//!
//! Forms and queries are rewritten as JSON members, so one derived `Deserialize` serves all three
//! and finds unknown and repeated fields wherever they were written.

use std::borrow::Cow;
use std::fmt::Display;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::to_raw_value;
use serde_json::{Map, Value};

use super::members::Members;
use super::{Name, Problem};
use crate::limits::FORM_FIELDS;

/// The fields of one route. Implementers derive `Deserialize` with `deny_unknown_fields`.
pub trait Fields: DeserializeOwned + Send {
    /// The names and SKUs among the fields, which the caller's key must allow.
    fn names(&self) -> impl Iterator<Item = &Name> {
        std::iter::empty()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFields {}

impl Fields for NoFields {}

pub fn invalid_field(field: &str, fault: impl Display) -> Problem {
    Problem::invalid(format!("`{field}` {fault}.")).with("field", field)
}

pub fn parse<T: DeserializeOwned>(query: &str, body: &str) -> Result<T, Problem> {
    let body = body.trim_start().trim_start_matches('\u{feff}').trim_ascii();
    let mut form = Map::new();
    add_form(&mut form, query)?;
    let json = match body.as_bytes() {
        [b'{', ..] => Some(body),
        [] => None,
        _ if is_table(body) => {
            return Err(Problem::invalid(
                "The body looks like CSV, but must be a JSON object or a form. To set stock from \
                 a file, run `lockstock stock import FILE`.",
            ));
        }
        b"null" | [b'[' | b'"' | b'\'', ..] | [b'-', b'-', ..] => {
            return Err(Problem::invalid(
                "The body must be a JSON object, starting with {, or a form such as a=1&b=2. \
                 Lists, null, quotes around the whole body and multipart forms are not read.",
            ));
        }
        // The later lines would be read as part of one value, and their fields would be lost.
        _ if body.contains(['\r', '\n']) => {
            return Err(Problem::invalid(
                "The form has a line break. Join its fields with &, and write a line break inside \
                 a value as %0A.",
            ));
        }
        _ => {
            add_form(&mut form, body)?;
            None
        }
    };
    let as_json = |value| to_raw_value(value).expect("strings are valid JSON");
    let form: Vec<_> = form.iter().map(|(name, value)| (name.as_str(), as_json(value))).collect();
    let mut members = json.map(Members::of).transpose()?.unwrap_or_default();
    members.0.splice(..0, form.iter().map(|(name, value)| (Cow::from(*name), &**value)));
    members.read("")
}

/// Whether `body` has several lines with separators, and does not start as JSON or a form does.
fn is_table(body: &str) -> bool {
    body.split_once(['\r', '\n']).is_some_and(|(first, rest)| {
        !first.starts_with('[') && !first.contains('=') && rest.contains([',', ';', '\t'])
    })
}

/// A field that a form repeats becomes a list.
fn add_form(members: &mut Map<String, Value>, form: &str) -> Result<(), Problem> {
    for (count, pair) in form.split('&').filter(|pair| !pair.is_empty()).enumerate() {
        if count == FORM_FIELDS {
            return Err(Problem::invalid(format!("A form has at most {FORM_FIELDS} fields.")));
        }
        let (field, value) = pair.split_once('=').unwrap_or((pair, ""));
        let field = decode(field).ok_or_else(|| Problem::invalid("A field name is not UTF-8."))?;
        let value = decode(value).ok_or_else(|| invalid_field(&field, "is not UTF-8"))?.into();
        match members.entry(field).or_insert(Value::Null) {
            unset @ Value::Null => *unset = value,
            Value::Array(values) => values.push(value),
            first => *first = Value::Array(vec![first.take(), value]),
        }
    }
    Ok(())
}

/// Refuses invalid UTF-8. Form crates replace such bytes, which could turn two names into one.
fn decode(text: &str) -> Option<String> {
    let spaced = text.replace('+', " ");
    percent_encoding::percent_decode_str(&spaced).decode_utf8().ok().map(Cow::into_owned)
}
