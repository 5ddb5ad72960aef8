//! Results go to stdout and remarks to stderr. Control characters in users' text are escaped.

use std::fmt::{Display, Write as _};
use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;

use super::failure::Failure;
use crate::api::Freeze;

const ERASE_LINE: &str = "\r\x1b[K";

static LIVE_LINE_SHOWN: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}

impl Format {
    /// Prints `answer` as it is, or what `for_people` makes of it.
    pub fn print(
        &self,
        answer: &impl Serialize,
        for_people: impl FnOnce() -> String,
    ) -> Result<(), Failure> {
        let text = if self.json { serde_json::json!(answer).to_string() } else { for_people() };
        write(format!("{}\n", text.trim_end()).as_bytes())
    }
}

pub fn write(bytes: &[u8]) -> Result<(), Failure> {
    let mut stdout = stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        // The reader, such as `head`, closed the pipe. 141 is the status that SIGPIPE gives.
        ErrorKind::BrokenPipe => Failure::silent(141),
        _ => error.into(),
    })
}

/// One line on stderr. A failed write is ignored, so that a closed stderr cannot stop the renewals.
pub fn say(message: &str) {
    erase_live_line();
    let _ = stderr().write_all(format!("lockstock: {}\n", escaped(message)).as_bytes());
}

/// Whether a person is looking at stderr: it is a terminal, and this is no background job.
pub fn is_interactive() -> bool {
    stderr().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
        && nix::unistd::tcgetpgrp(stderr()).ok().is_none_or(|group| group == nix::unistd::getpgrp())
}

/// A line on the terminal that is rewritten in place, and erased when this is dropped.
pub struct LiveLine;

impl LiveLine {
    pub fn show(&self, message: &str) {
        if is_interactive() {
            LIVE_LINE_SHOWN.store(true, Ordering::Relaxed);
            // Line wrapping is turned off for this line, because ERASE_LINE clears only one row.
            let line = format!("{ERASE_LINE}\x1b[?7llockstock: {}\x1b[?7h", escaped(message));
            let _ = stderr().write_all(line.as_bytes());
        }
    }
}

impl Drop for LiveLine {
    fn drop(&mut self) {
        erase_live_line();
    }
}

fn erase_live_line() {
    if LIVE_LINE_SHOWN.swap(false, Ordering::Relaxed) && is_interactive() {
        let _ = stderr().write_all(ERASE_LINE.as_bytes());
    }
}

/// Spells out control characters, line separators and those that reverse the direction of text.
pub fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut text = headings.join("\t");
    for row in rows {
        let _ = write!(text, "\n{}", row.map(|cell| escaped(&cell)).join("\t"));
    }
    let mut columns = tabwriter::TabWriter::new(Vec::new());
    columns.write_all(text.as_bytes()).expect("memory can be written to");
    let aligned = columns.into_inner().expect("memory can be written to");
    String::from_utf8_lossy(&aligned).into_owned()
}

/// A table with a row for each item, or the words `if_none`.
pub fn list<T, const N: usize>(
    items: &[T],
    if_none: &str,
    headings: [&str; N],
    row: impl Fn(&T) -> [String; N],
) -> String {
    if items.is_empty() { if_none.into() } else { table(headings, items.iter().map(row)) }
}

/// A field of an answer, as the text of a cell.
pub fn cell(value: impl Display) -> String {
    let text = value.to_string();
    // Without quotes, "ABC " would look like "ABC".
    if text.trim() == text { text } else { format!("\"{text}\"") }
}

pub fn or_dash(value: &Option<impl Display>) -> String {
    value.as_ref().map_or("-".into(), cell)
}

pub fn joined(names: &[String]) -> String {
    names.iter().map(cell).collect::<Vec<_>>().join(", ")
}

pub fn frozen(freeze: &Freeze) -> String {
    format!("frozen until {}: {}", freeze.expires_at, cell(&freeze.reason))
}

/// `1m 30s`: to the nearest second, unless that would be 0.
pub fn rounded(duration: Duration) -> String {
    let ms = duration.as_millis() as u64;
    let ms = if ms < 1000 { ms } else { (ms + 500) / 1000 * 1000 };
    humantime::format_duration(Duration::from_millis(ms)).to_string()
}

pub fn rounded_ms(ms: u64) -> String {
    rounded(Duration::from_millis(ms))
}

pub fn plural(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
