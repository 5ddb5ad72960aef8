//! Parsers for the values that people type.

use std::time::Duration;

use crate::limits::MAX_TTL_MS;
use crate::written::{self, NAME_RULE};

pub fn duration(text: &str) -> Result<Duration, String> {
    // The bound also keeps every sum of instants and durations far from overflow.
    written::duration(text, Duration::ZERO..=Duration::from_millis(MAX_TTL_MS))
}

/// How long events are kept. The service checks the exact range.
pub fn history(text: &str) -> Result<Duration, String> {
    written::duration(text, Duration::ZERO..=Duration::from_hours(400 * 24))
}

/// A lock name or SKU. Checked here because a URL cannot carry an empty segment, `.` or `..`.
pub fn name(text: &str) -> Result<String, String> {
    written::is_name(text).then(|| text.into()).ok_or_else(|| format!("a name is {NAME_RULE}"))
}

/// It is sent as written, so that no digit of it is lost.
pub fn instant(text: &str) -> Result<String, String> {
    let is_instant = written::instant_ms(text).is_some();
    is_instant.then(|| text.trim().into()).ok_or_else(|| format!("give {}", written::INSTANT_RULE))
}

/// A duration as the API takes it.
pub fn duration_field(duration: Duration) -> String {
    format!("{}ms", duration.as_millis())
}
