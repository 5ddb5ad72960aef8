//! Reads values as people write them. The API, the flags and the command share these rules.

use std::time::Duration;

use crate::limits::TEXT_BYTES;

pub const NAME_RULE: &str = "1 to 256 bytes of UTF-8 without control characters, and not . or ..";

/// For a lock, a SKU or a latch.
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
        _ => humantime::parse_duration(&text).ok(),
    };
    duration.filter(|duration| allowed.contains(duration)).ok_or_else(|| {
        let [min, max] = [*allowed.start(), *allowed.end()].map(humantime::format_duration);
        format!("must be a duration from {min} to {max}, with a unit, such as 500ms, 30s or 1h30m")
    })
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
    fn units_take_any_case() {
        let any = || Duration::ZERO..=Duration::MAX;
        assert_eq!(duration("10M\r", any()), Ok(Duration::from_secs(600)));
        assert_eq!(duration("24H", any()), duration("1d", any()));
    }
}
