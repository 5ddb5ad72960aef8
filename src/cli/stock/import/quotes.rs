//! Tells the quotes of CSV from those that are part of a title, such as in `"Best mug` or `Plate 10"`.
//!
//! Some programs escape no quotes. A reader that took theirs for CSV would join cells, and even whole rows.

/// The index of the first cell of a record that starts with a quote, but does not end with the one that closes it.
pub fn first_stray(record: &str, delimiter: char) -> Option<usize> {
    let mut rest = record.trim_end_matches(['\r', '\n']);
    for cell in 0.. {
        if let Some(quoted) = rest.strip_prefix('"') {
            let Some(after) = after_closing(quoted) else { return Some(cell) };
            rest = after.trim_start_matches(' ');
            if !rest.is_empty() && !rest.starts_with(delimiter) {
                return Some(cell);
            }
        }
        rest = rest.split_once(delimiter)?.1;
    }
    None
}

/// Inside quotes, two of them stand for one.
fn after_closing(mut quoted: &str) -> Option<&str> {
    loop {
        let after = quoted.split_once('"')?.1;
        match after.strip_prefix('"') {
            Some(more) => quoted = more,
            None => return Some(after),
        }
    }
}

/// The lines that are not blank, each split at every delimiter.
pub fn split_plainly(text: &str, delimiter: char) -> impl Iterator<Item = Vec<&str>> {
    let lines = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty());
    lines.map(move |line| line.split(delimiter).map(str::trim).collect())
}
