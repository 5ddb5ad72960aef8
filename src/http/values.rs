//! The types of single fields. Each accepts its value as people write it, or says what it takes.

use std::borrow::Cow;
use std::ops::Deref;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::limits::{MAX_TTL_MS, MAX_WAIT_MS, MIN_TTL_MS, TEXT_BYTES};
use crate::written;

/// Reads a string or a number as the text that was written, so no digit is rounded away.
/// `accepted` describes the values that `parse` takes.
pub fn scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    accepted: impl FnOnce() -> String,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    read_scalar(<&RawValue>::deserialize(deserializer)?.get(), accepted, parse)
}

fn read_scalar<T, E: Error>(
    json: &str,
    accepted: impl FnOnce() -> String,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, E> {
    let text = match json.as_bytes()[0] {
        b'[' | b'{' => Err("takes one value, given once:"),
        b'n' => Err("is required, and must be"),
        // A failed lookup gives `false` in some languages, so many callers would share that token.
        b't' | b'f' => Err("is a boolean, but must be"),
        b'"' if json.len() == 2 => Err("is empty (an unset variable?). It must be"),
        b'"' if !json.contains('\\') => Ok(Cow::Borrowed(&json[1..json.len() - 1])),
        b'"' => serde_json::from_str(json).map(Cow::Owned).map_err(|_| "is not Unicode. Give"),
        _ => Ok(Cow::Borrowed(json)),
    };
    text.and_then(|text| parse(&text).ok_or("must be"))
        .map_err(|fault| E::custom(format!("{fault} {}", accepted())))
}

/// The name of a lock, SKU or latch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name(String);

impl Name {
    pub fn new(text: &str) -> Option<Self> {
        written::is_name(text).then(|| Self(text.to_owned()))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, || written::NAME_RULE.into(), Self::new)
    }
}

/// A label: an owner, a buyer, a party or a prefix.
#[derive(Clone, Debug, Serialize)]
pub struct Text(pub String);

impl Text {
    /// Scripts take the empty string, which no caller can send, for "none".
    pub fn or_empty(text: &Option<Self>) -> &str {
        text.as_ref().map_or("", |text| &text.0)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let accepted = || format!("text of 1 to {TEXT_BYTES} bytes");
        scalar(deserializer, accepted, |text| (text.len() <= TEXT_BYTES).then(|| Self(text.into())))
    }
}

#[derive(Clone, Copy)]
pub struct Flag(bool);

impl Flag {
    pub fn is_set(flag: Option<Self>) -> bool {
        flag.is_some_and(|flag| flag.0)
    }
}

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| text.trim().to_ascii_lowercase().parse().ok().map(Self);
        let json = <&RawValue>::deserialize(deserializer)?.get();
        parse(json).map_or_else(|| read_scalar(json, || "true or false".into(), parse), Ok)
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Integer<const MIN: u64, const MAX: u64>(pub u64);

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Integer<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let accepted = || format!("a whole number from {MIN} to {MAX}, without separators");
        let json = <&RawValue>::deserialize(deserializer)?.get();
        read_scalar(json, accepted, |text| {
            written::whole_number(text, !json.starts_with('"'))
                .filter(|number| (MIN..=MAX).contains(number))
                .map(Self)
        })
    }
}

/// A whole number that may be negative.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Signed<const MIN: i64, const MAX: i64>(pub i64);

impl<'de, const MIN: i64, const MAX: i64> Deserialize<'de> for Signed<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let accepted = || format!("a whole number from {MIN} to {MAX}, without separators");
        let json = <&RawValue>::deserialize(deserializer)?.get();
        read_scalar(json, accepted, |text| {
            written::signed_number(text, !json.starts_with('"'))
                .filter(|number| (MIN..=MAX).contains(number))
                .map(Self)
        })
    }
}

/// An optional count, whose field is marked `#[serde(default)]`. Unlike an `Option`, it tells
/// `null` from a field that was left out, so that `null` can earn a warning.
#[derive(Clone, Copy, Debug, Default)]
pub enum Count<const MIN: u64, const MAX: u64> {
    #[default]
    Omitted,
    Null,
    Given(u64),
}

impl<const MIN: u64, const MAX: u64> Count<MIN, MAX> {
    pub fn given(self) -> Option<u64> {
        if let Self::Given(count) = self { Some(count) } else { None }
    }
}

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Count<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let count = Option::<Integer<MIN, MAX>>::deserialize(deserializer)?;
        Ok(count.map_or(Self::Null, |count| Self::Given(count.0)))
    }
}

/// A duration in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Millis<const MIN_MS: u64, const MAX_MS: u64>(pub u64);

pub type Ttl = Millis<MIN_TTL_MS, MAX_TTL_MS>;
pub type Wait = Millis<0, MAX_WAIT_MS>;

impl<const MIN_MS: u64, const MAX_MS: u64> Millis<MIN_MS, MAX_MS> {
    pub fn ms_or(span: Option<Self>, default_ms: u64) -> u64 {
        span.map_or(default_ms, |span| span.0)
    }
}

impl<'de, const MIN_MS: u64, const MAX_MS: u64> Deserialize<'de> for Millis<MIN_MS, MAX_MS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let allowed = Duration::from_millis(MIN_MS)..=Duration::from_millis(MAX_MS);
        let accepted = || "a duration with a unit, such as 500ms, 30s or 1h30m".into();
        let duration =
            scalar(deserializer, accepted, |text| Some(written::duration(text, allowed)))?;
        duration.map(|duration| Self(duration.as_millis() as u64)).map_err(D::Error::custom)
    }
}
