//! Turns a query and a JSON or form body into one typed set of fields.
//!
//! Forms and queries are rewritten as JSON members, so one derived `Deserialize` serves all three
//! and finds unknown and repeated fields wherever they were written.

use std::borrow::Cow;
use std::fmt::Display;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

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

pub fn parse<T: DeserializeOwned>(query: &str, body: &[u8]) -> Result<T, Problem> {
    let body = str::from_utf8(body).map_err(|_| Problem::invalid("The body is not UTF-8."))?;
    let body = body.trim_start().trim_start_matches('\u{feff}').trim_ascii();
    let mut members = Map::new();
    add_form(&mut members, query)?;
    let json = match body.as_bytes() {
        [b'{', ..] => body,
        [] => "{}",
        b"null" | [b'[' | b'"' | b'\'', ..] | [b'-', b'-', ..] => {
            return Err(Problem::invalid(
                "The body must be a JSON object, starting with {, or a form such as a=1&b=2. \
                 Lists, null, quotes around the whole body and multipart forms are not read.",
            ));
        }
        // Read as one value, the fields on later lines would be lost.
        _ if body.contains(['\r', '\n']) => {
            return Err(Problem::invalid(
                "The form has a line break. Join its fields with &, and write a line break inside \
                 a value as %0A.",
            ));
        }
        _ => {
            add_form(&mut members, body)?;
            "{}"
        }
    };
    if members.is_empty() {
        return from_json(json, "");
    }
    let mut joined = Value::Object(members).to_string();
    joined.pop();
    let rest = json[1..].trim_ascii_start();
    joined.extend([if rest.starts_with('}') { "" } else { "," }, rest]);
    from_json(&joined, "")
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

/// Strict, where form crates replace bad bytes and so could make two names one.
fn decode(text: &str) -> Option<String> {
    let spaced = text.replace('+', " ");
    percent_encoding::percent_decode_str(&spaced).decode_utf8().ok().map(Cow::into_owned)
}

pub(super) fn from_json<T: DeserializeOwned>(json: &str, within: &str) -> Result<T, Problem> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let fields = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let path = error.path().to_string();
        explain(error.inner(), within, &path)
    })?;
    reader.end().map_err(|error| explain(&error, within, ""))?;
    Ok(fields)
}

fn explain(error: &serde_json::Error, within: &str, path: &str) -> Problem {
    let message = error.to_string();
    if !error.is_data() {
        return Problem::invalid(format!("The body is not valid JSON: {message}."));
    }
    let fault = message.rsplit_once(" at line ").map_or(message.as_str(), |(fault, _)| fault);
    let quoted = |start| fault.strip_prefix(start).and_then(|rest| rest.strip_suffix('`'));
    let (field, fault) = if let Some(field) = quoted("missing field `") {
        (field, "is required".to_owned())
    } else if let Some(field) = quoted("duplicate field `") {
        (field, "is given twice: give it once".to_owned())
    } else if fault.starts_with("unknown field") {
        let accepted = match fault.rsplit_once(", expected ") {
            Some((_, list)) => list.trim_start_matches("one of "),
            None => "no fields",
        };
        (
            &path[..path.floor_char_boundary(64)],
            format!("is not a field here. Accepted: {accepted}"),
        )
    } else {
        (path, fault.to_owned())
    };
    invalid_field(&format!("{within}{field}"), fault)
}
