//! The types of single fields. Each accepts its value as people write it, or says what it takes.

use std::borrow::Cow;
use std::ops::Deref;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::limits::{MAX_TTL_MS, MAX_WAIT_MS, MIN_TTL_MS, TEXT_BYTES};

/// Reads a string, number or boolean as the text that was written, so no digit is rounded away.
/// `accepted` describes the values that `parse` takes.
pub fn scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    accepted: impl FnOnce() -> String,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let json = <&RawValue>::deserialize(deserializer)?.get();
    let text = match json.as_bytes()[0] {
        b'[' | b'{' => Err("takes one value, given once:"),
        b'n' => Err("is required, and must be"),
        b'"' if json.len() == 2 => Err("is empty (an unset variable?). It must be"),
        b'"' if !json.contains('\\') => Ok(Cow::Borrowed(&json[1..json.len() - 1])),
        b'"' => serde_json::from_str(json).map(Cow::Owned).map_err(|_| "is not Unicode. Give"),
        _ => Ok(Cow::Borrowed(json)),
    };
    text.and_then(|text| parse(&text).ok_or("must be"))
        .map_err(|fault| D::Error::custom(format!("{fault} {}", accepted())))
}

/// The name of a lock, SKU or latch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name(String);

impl Name {
    pub const RULE: &str = "1 to 256 bytes of UTF-8 without control characters, and not . or ..";

    pub fn new(text: &str) -> Option<Self> {
        let fits = (1..=TEXT_BYTES).contains(&text.len()) && !matches!(text, "." | "..");
        (fits && !text.contains(char::is_control)).then(|| Self(text.to_owned()))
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
        scalar(deserializer, || Self::RULE.into(), Self::new)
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
        scalar(deserializer, || "true or false".into(), parse)
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Integer<const MIN: u64, const MAX: u64>(pub u64);

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Integer<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let accepted = || format!("a whole number from {MIN} to {MAX}");
        scalar(deserializer, accepted, |text| {
            whole_number(text.trim()).filter(|number| (MIN..=MAX).contains(number)).map(Self)
        })
    }
}

/// Reads `3`, `3.0` or `3e2` exactly: a float would round 999999999999999.01 to a whole number.
fn whole_number(text: &str) -> Option<u64> {
    if let Ok(plain) = text.parse() {
        return Some(plain);
    }
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let zeros = exponent.parse::<u32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    format!("{whole}{fraction}").parse::<u64>().ok()?.checked_mul(10u64.checked_pow(zeros)?)
}

/// A duration in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Span<const MIN_MS: u64, const MAX_MS: u64>(pub u64);

pub type Ttl = Span<MIN_TTL_MS, MAX_TTL_MS>;
pub type Wait = Span<0, MAX_WAIT_MS>;

impl<const MIN_MS: u64, const MAX_MS: u64> Span<MIN_MS, MAX_MS> {
    pub fn ms_or(span: Option<Self>, default_ms: u64) -> u64 {
        span.map_or(default_ms, |span| span.0)
    }
}

impl<'de, const MIN_MS: u64, const MAX_MS: u64> Deserialize<'de> for Span<MIN_MS, MAX_MS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let accepted = || {
            let [min, max] =
                [MIN_MS, MAX_MS].map(|ms| humantime::format_duration(Duration::from_millis(ms)));
            format!("a duration from {min} to {max}, with a unit, such as 500ms, 30s or 1h30m")
        };
        let parse = |text: &str| {
            let text = text.trim().to_ascii_lowercase();
            let duration = match text.parse::<f64>() {
                Ok(0.0) => Duration::ZERO,
                Ok(bare) if bare > 0.0 && bare.is_finite() => return Some(Err(bare)),
                _ => humantime::parse_duration(&text).ok()?,
            };
            let allowed = Duration::from_millis(MIN_MS)..=Duration::from_millis(MAX_MS);
            allowed.contains(&duration).then(|| Ok(Self(duration.as_millis() as u64)))
        };
        scalar(deserializer, accepted, parse)?
            .map_err(|bare| D::Error::custom(format!("needs a unit: write {bare}s or {bare}ms")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_are_exact() {
        for (text, number) in [("3", 3), ("3.0", 3), ("30.00", 30), ("1.5e3", 1500), ("1E+2", 100)]
        {
            assert_eq!(whole_number(text), Some(number), "{text}");
        }
        for text in ["999999999999999.01", "-1", "1.5", "1e30", "1,000", ".", "e3", "0x10"] {
            assert_eq!(whole_number(text), None, "{text}");
        }
    }
}
