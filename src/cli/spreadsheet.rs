//! Keeps a name as text in a spreadsheet, which would run `=1+1`, and make numbers or dates of `007`
//! and `MAR1`. An apostrophe before the text prevents that, and Shopify and WooCommerce write one too.

use std::borrow::Cow;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const TOTALS: [&str; 4] = ["total", "totals", "subtotal", "grand total"];

pub fn escape(text: &str) -> Cow<'_, str> {
    if needs_closing(text) {
        format!("'{text}'").into()
    } else if needs_apostrophe(text) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Undoes [`escape`], and the formula `="007"` that other programs write for the same purpose.
pub fn unescape(cell: &str) -> &str {
    let Some(rest) = cell.strip_prefix('\'') else {
        return cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
    };
    match rest.strip_suffix('\'') {
        Some(text) if needs_closing(text) => text,
        _ if needs_apostrophe(rest) => rest,
        _ => cell,
    }
}

/// Padding before a quote keeps the reader from seeing that quote, so it is taken off here.
pub fn unpadded(cell: &str) -> &str {
    let text = cell.trim();
    let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| !cell.starts_with('"')).map_or(text, str::trim)
}

/// Says why a cell in the column of SKUs is probably a spreadsheet's own work.
pub fn is_no_sku(cell: &str) -> Option<&'static str> {
    if TOTALS.iter().any(|total| cell.trim_end_matches(':').eq_ignore_ascii_case(total)) {
        return Some("looks like a row of totals");
    }
    let is_rounded = cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok();
    is_rounded.then_some("looks like a long number that a spreadsheet has rounded")
}

fn needs_apostrophe(text: &str) -> bool {
    let lower = text.to_lowercase();
    let day = lower.trim_start_matches(char::is_alphabetic);
    let is_date = MONTHS.iter().any(|month| lower.starts_with(month))
        && day.contains(|it: char| it.is_ascii_digit())
        && !day.contains(char::is_alphabetic);
    !text.starts_with(char::is_alphabetic)
        || is_date
        || matches!(&*lower, "true" | "false")
        || is_no_sku(text).is_some()
}

/// White space at the end would be read as padding, so a second apostrophe follows it.
fn needs_closing(text: &str) -> bool {
    text.ends_with(|it: char| it.is_whitespace() || it == '\'')
}
