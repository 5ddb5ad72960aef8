//! Reads the members of a JSON object into a route's struct, and names the field that is at fault.

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Problem, invalid_field};
use crate::limits::FORM_FIELDS;

pub const GIVEN_TWICE: &str = "is given twice: give it once";
/// A problem repeats no more of an unknown field's name.
const SHOWN_NAME_BYTES: usize = 64;

/// Names with their unread values, in the order written. A name may occur twice.
#[derive(Default)]
pub struct Members<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> Members<'a> {
    pub fn of(json_object: &'a str) -> Result<Self, Problem> {
        serde_json::from_str(json_object)
            .map_err(|error| Problem::invalid(format!("The body is not valid JSON: {error}.")))
    }

    /// `within` goes before the name of a faulty field, as in `items[3].`.
    pub fn read<T: DeserializeOwned>(&self, within: impl Display) -> Result<T, Problem> {
        T::deserialize(MapAccessDeserializer::new(Reader(&self.0)))
            .map_err(|error| invalid_field(&format!("{within}{}", error.field), error.fault))
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        while let Some((Key(name), value)) = object.next_entry()? {
            // No route has this many fields, so one of those that are kept will be refused.
            if self.0.len() < FORM_FIELDS {
                self.0.push((name, value));
            }
        }
        Ok(self)
    }
}

/// The members that a derived `Deserialize` has yet to read.
struct Reader<'a>(&'a [(Cow<'a, str>, &'a RawValue)]);

impl<'de> MapAccess<'de> for Reader<'de> {
    type Error = FieldError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, FieldError> {
        self.0.first().map(|(name, _)| seed.deserialize(StrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, FieldError> {
        let (name, value) = self.0.split_off_first().expect("serde reads a key before its value");
        seed.deserialize(*value).map_err(|fault| FieldError::new(name, fault))
    }
}

/// Serde reports missing, unknown and repeated fields through the constructors of this type.
#[derive(Debug, thiserror::Error)]
#[error("`{field}` {fault}")]
struct FieldError {
    field: String,
    fault: String,
}

impl FieldError {
    fn new(field: &str, fault: impl Display) -> Self {
        Self { field: field.to_owned(), fault: fault.to_string() }
    }
}

impl de::Error for FieldError {
    fn custom<T: Display>(fault: T) -> Self {
        Self::new("body", fault)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(field, "is required")
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::new(field, GIVEN_TWICE)
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        let accepted =
            if known.is_empty() { "no fields".into() } else { format!("`{}`", known.join("`, `")) };
        let field = &field[..field.floor_char_boundary(SHOWN_NAME_BYTES)];
        Self::new(field, format_args!("is not a field here. Accepted: {accepted}"))
    }
}
