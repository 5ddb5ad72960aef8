//! Parsers for the values that people type.

use std::time::Duration;

use url::Url;

pub fn duration(text: &str) -> Result<Duration, String> {
    // In lower case, `10M` is minutes, as it is to the service, and not months.
    let text = text.trim().to_lowercase();
    let duration = match text.parse::<f64>() {
        Ok(0.0) => Duration::ZERO,
        Ok(_) => return Err(format!("add a unit, as in {text}s or {text}ms")),
        Err(_) => humantime::parse_duration(&text)
            .map_err(|_| "write a duration such as 500ms, 30s, 10m or 1h30m")?,
    };
    // Also keeps every sum of instants and durations far from overflow.
    if duration > Duration::from_hours(30 * 24) {
        return Err("the most is 30d".into());
    }
    Ok(duration)
}

/// A lock name or SKU. Checked here because a URL cannot carry an empty segment, `.` or `..`.
pub fn name(text: &str) -> Result<String, String> {
    if !(1..=256).contains(&text.len()) {
        Err("a name has 1 to 256 bytes".into())
    } else if text == "." || text == ".." {
        Err("`.` and `..` are not names".into())
    } else if text.chars().any(char::is_control) {
        Err("a name has no control characters".into())
    } else {
        Ok(text.into())
    }
}

pub fn url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let scheme = if text.contains("://") { "" } else { "http://" };
    match Url::parse(&format!("{scheme}{text}")) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err("give the service's address, such as http://127.0.0.1:5625".into()),
    }
}

/// 128 random bits, for a token or an idempotency key.
pub fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// A duration as the API takes it.
pub fn wire(duration: Duration) -> String {
    format!("{}ms", duration.as_millis())
}
