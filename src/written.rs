//! Reads values as people write them. The API, the flags and the command share these rules.

use std::time::{Duration, UNIX_EPOCH};

use time::UtcOffset;
use time::format_description::well_known::Iso8601;

use crate::limits::TEXT_BYTES;

pub const NAME_RULE: &str = "1 to 256 bytes of UTF-8 without control characters, and not . or ..";
pub const INSTANT_RULE: &str = "a date and time with its time zone, as in RFC 3339: \
                                2026-03-01T02:00:00Z or 2026-03-01T03:00:00+01:00";

/// Whether `text` keeps [`NAME_RULE`].
pub fn is_name(text: &str) -> bool {
    (1..=TEXT_BYTES).contains(&text.len())
        && !matches!(text, "." | "..")
        && !text.contains(char::is_control)
}

/// Reads `3`, `3.0` or `3e2` exactly: a float would round 999999999999999.01 to a whole number.
///
/// Outside a JSON number, `3.000` is refused: it is three thousand in much of the world.
pub fn whole_number(text: &str, is_json_number: bool) -> Option<u64> {
    let text = text.trim();
    if let Ok(plain) = text.parse() {
        return Some(plain);
    }
    if !is_json_number && text.ends_with(".000") {
        return None;
    }
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let zeros = exponent.parse::<u32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    format!("{whole}{fraction}").parse::<u64>().ok()?.checked_mul(10u64.checked_pow(zeros)?)
}

/// Reads a [`whole_number`] that may have a sign.
pub fn signed_number(text: &str, is_json_number: bool) -> Option<i64> {
    let (sign, digits) = match text.trim().strip_prefix('-') {
        Some(digits) if digits.starts_with(|c: char| c.is_ascii_digit()) => (-1, digits),
        _ => (1, text),
    };
    Some(sign * i64::try_from(whole_number(digits, is_json_number)?).ok()?)
}

/// Reads an RFC 3339 instant as Unix milliseconds. One without a time zone is ambiguous.
pub fn instant_ms(text: &str) -> Option<u64> {
    const DATE_AND_TIME: usize = "2026-03-01T02:00:00".len();
    let text = text.trim().to_ascii_uppercase();
    let zone_at = DATE_AND_TIME + text.get(DATE_AND_TIME..)?.find(['Z', '+', '-', ' '])?;
    let (local, zone) = text.split_at(zone_at);
    let local = humantime::parse_rfc3339_weak(local).ok()?.duration_since(UNIX_EPOCH).ok()?;
    let offset_ms = i64::from(offset(zone.trim_start())?.whole_seconds()) * 1000;
    let utc_ms = (local.as_millis() as u64).checked_add_signed(-offset_ms)?;
    // The year 10000 could not be written back.
    (utc_ms < 253_402_300_800_000).then_some(utc_ms)
}

/// Reads `Z`, `+01:00`, `+0100` or `+01`. A form turns an unescaped `+` into a space.
fn offset(zone: &str) -> Option<UtcOffset> {
    let (sign, digits) = match zone.strip_prefix('-') {
        _ if matches!(zone, "Z" | "UTC") => return Some(UtcOffset::UTC),
        Some(digits) => ('-', digits),
        None => ('+', zone.trim_start_matches([' ', '+'])),
    };
    let (hours, minutes) = digits.split_at_checked(2).filter(|_| !digits.ends_with(':'))?;
    let basic = format!("{sign}{hours}{}", minutes.trim_start_matches(':'));
    UtcOffset::parse(&basic, &Iso8601::DEFAULT).ok().filter(|it| it.whole_hours().abs() < 24)
}

/// A duration within `allowed`, or what is wrong with it.
pub fn duration(
    text: &str,
    allowed: std::ops::RangeInclusive<Duration>,
) -> Result<Duration, String> {
    // In lower case, `10M` is minutes and not months.
    let text = text.trim().to_ascii_lowercase();
    let duration = match text.parse::<f64>() {
        Ok(0.0) => Some(Duration::ZERO),
        Ok(bare) if bare > 0.0 && bare.is_finite() => {
            return Err(format!("needs a unit: write {bare}s or {bare}ms"));
        }
        _ => sum_of_spans(&text),
    };
    duration.filter(|duration| allowed.contains(duration)).ok_or_else(|| {
        let [min, max] = [*allowed.start(), *allowed.end()].map(humantime::format_duration);
        format!("must be a duration from {min} to {max}, with a unit, such as 500ms, 30s or 1h30m")
    })
}

/// Adds up spans such as `1h 30.5m`. Programs print a float with any number of digits, or as
/// `5e-05`, and humantime refuses those, so it reads only the units.
fn sum_of_spans(mut text: &str) -> Option<Duration> {
    let mut nanos = 0.0;
    loop {
        // No unit starts with an e, so that letter belongs to the number.
        let unit_at = text.find(|c: char| c.is_alphabetic() && c != 'e')?;
        let (number, rest) = text.split_at(unit_at);
        let (unit, rest) =
            rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
        let number: f64 = number.replace(char::is_whitespace, "").parse().ok()?;
        if number.is_sign_negative() {
            return None;
        }
        nanos += number * humantime::parse_duration(&format!("1{unit}")).ok()?.as_nanos() as f64;
        if rest.is_empty() {
            return (nanos < u64::MAX as f64).then(|| Duration::from_nanos(nanos.round() as u64));
        }
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_are_exact() {
        for (text, number) in [("3", 3), ("3.0", 3), ("30.00", 30), ("1.5e3", 1500), ("1E+2", 100)]
        {
            assert_eq!(whole_number(text, false), Some(number), "{text}");
        }
        for text in ["999999999999999.01", "-1", "1.5", "1e30", "1,000", ".", "e3", "0x10"] {
            assert_eq!(whole_number(text, true), None, "{text}");
        }
    }

    #[test]
    fn a_thousands_separator_is_not_taken_for_a_point() {
        assert_eq!(whole_number("12.000", false), None);
        assert_eq!(whole_number("12.000", true), Some(12));
    }

    #[test]
    fn signs_are_read_once() {
        for (text, number) in [("-3", -3), ("+3", 3), (" 3", 3), ("-3.0", -3), ("-0", 0)] {
            assert_eq!(signed_number(text, false), Some(number), "{text}");
        }
        for text in ["--3", "-+3", "- 3", "-", "-1.5", "9223372036854775808"] {
            assert_eq!(signed_number(text, false), None, "{text}");
        }
    }

    #[test]
    fn an_instant_is_the_same_in_every_time_zone() {
        for time in [
            "T02:00:00Z",
            "t02:00:00.000123z",
            " 02:00:00 UTC",
            "T03:00:00+01:00",
            "T03:00:00 01:00",
            " 03:00:00 +0100",
            " 03:00:00+01",
            "T00:30:00.0-01:30",
            "T01:30:00-00:30",
        ] {
            assert_eq!(instant_ms(&format!("2026-03-01{time}")), Some(1_772_330_400_000), "{time}");
        }
        for time in ["", "T02:00:00", "T02:00Z", "T02:00:00+25:00", "T02:00:00+1", "T02:00:00 PM"] {
            assert_eq!(instant_ms(&format!("2026-03-01{time}")), None, "{time}");
        }
    }

    #[test]
    fn units_take_any_case() {
        let any = || Duration::ZERO..=Duration::MAX;
        assert_eq!(duration("10M\r", any()), Ok(Duration::from_secs(600)));
        assert_eq!(duration("24H", any()), duration("1d", any()));
    }
}
