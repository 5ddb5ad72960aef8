//! `lockstock stock import`: read the whole file, report every bad row, and only then write.

mod columns;
mod json;
#[cfg(test)]
#[path = "../../../../tests/model/import.rs"]
mod model;
mod near_matches;
mod quotes;
mod rows;
mod table;

use std::io::{IsTerminal, Read, stdin};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::write::Labels;
use crate::api::{Identity, StockViews};
use crate::cli::client::{Client, given};
use crate::cli::failure::{Failure, USAGE};
use crate::cli::output::{self, Format, LiveLine, plural};
use crate::cli::values;
use crate::limits::BULK_ITEMS;
use columns::Choice;
use rows::{LineCounter, Row, Rows};

/// Set quantities and caps from CSV, JSON Lines or a JSON array
///
/// The whole file is checked before anything is written, and every bad row is named. SKUs that it
/// does not name stay as they are.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock stock import count.csv --counted-at 2026-03-01T02:00:00Z
  lockstock stock import shopify.csv --quantity-column Available --sum-repeats --skip-invalid")]
pub struct Import {
    /// The file [default: stdin]
    file: Option<PathBuf>,
    /// When the quantities were true. Every sale, refund and adjustment since is added to them
    #[arg(long, value_name = "INSTANT", value_parser = values::instant)]
    counted_at: Option<String>,
    #[command(flatten)]
    columns: Choice,
    /// Add up the rows of one SKU, such as those of several locations
    #[arg(long)]
    sum_repeats: bool,
    /// Import the good rows even if some are bad
    #[arg(long)]
    skip_invalid: bool,
    /// Accept quantities below what is reserved
    #[arg(long)]
    allow_shortfall: bool,
    /// Create a SKU even if the store has one that differs only in case, leading zeros or the like
    #[arg(long)]
    allow_similar: bool,
    /// Check the file, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    labels: Labels,
}

impl Import {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let unusable = |why| Failure::new(USAGE, format!("{why}; nothing was imported"));
        let mut rows = parse(&self.read().map_err(unusable)?, &self.columns).map_err(unusable)?;
        let key: Identity = client.get(&["whoami"]).await?;
        rows.merge_repeats(self.sum_repeats);
        if let Some(prefixes) = &key.prefixes {
            rows.keep_under(prefixes);
        }
        let new_skus = near_matches::check(client, &mut rows, self.allow_similar).await?;

        rows.report().for_each(|line| output::say(&line));
        let bad_rows = plural(rows.faults.len(), "bad row");
        if rows.good.is_empty() {
            return Err(unusable(match rows.faults.len() {
                0 => "the input has no rows".into(),
                _ => format!("{bad_rows}, and no good one"),
            }));
        }
        if !rows.faults.is_empty() && !self.skip_invalid {
            return Err(unusable(format!("{bad_rows}: mend the file, or give --skip-invalid")));
        }

        if self.dry_run {
            output::say(&format!("{} would be new", plural(new_skus, "SKU")));
        } else {
            self.write(client, &rows.good).await?;
            output::say(&format!(
                "{} {} new",
                plural(new_skus, "SKU"),
                if new_skus == 1 { "was" } else { "were" }
            ));
        }
        let verb = if self.dry_run { "checked" } else { "imported" };
        let skipped = self.skip_invalid.then_some(rows.faults.len());
        format.print(&given(json!({ verb: rows.good.len(), "skipped": skipped })), || {
            let skipped = skipped.map(|_| format!(", and skipped {bad_rows}")).unwrap_or_default();
            format!("{verb} {}{skipped}", plural(rows.good.len(), "SKU"))
        })
    }

    fn read(&self) -> Result<Vec<u8>, String> {
        match &self.file {
            Some(path) if path != "-" => {
                std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))
            }
            None if stdin().is_terminal() => Err("name a file, or pipe one in".into()),
            _ => {
                let mut bytes = Vec::new();
                stdin().read_to_end(&mut bytes).map(|_| bytes).map_err(|error| error.to_string())
            }
        }
    }

    /// The rows are sorted by SKU, so a batch touches few pages of the store's indexes.
    async fn write(&self, client: &Client, rows: &[Row]) -> Result<(), Failure> {
        let (progress, all) = (LiveLine, plural(rows.len(), "SKU"));
        let mut oversold = 0;
        for (batch, done) in rows.chunks(BULK_ITEMS).zip((0..).step_by(BULK_ITEMS)) {
            progress.show(&format!("imported {done} of {all}"));
            let items: Vec<Value> = batch.iter().map(Row::item).collect();
            let fields = self.labels.with(json!({
                "items": items,
                "allow_shortfall": self.allow_shortfall,
                "counted_at": self.counted_at,
            }));
            let written =
                client.put::<StockViews>(&["stock"], fields).await.map_err(|mut error| {
                    let (done, next) = (plural(done, "SKU"), &batch[0].sku);
                    error.detail = format!(
                        "after importing {done}, all that sort before {next:?}: {}",
                        error.detail
                    );
                    error
                })?;
            oversold += written.items.iter().filter(|view| view.oversold > 0).count();
        }
        // The service warns of only the first few in each batch.
        if oversold > 0 {
            output::say(&format!(
                "oversold: {}; see lockstock stock list --max-available 0",
                plural(oversold, "SKU")
            ));
        }
        Ok(())
    }
}

/// An error is about the whole file.
fn parse(bytes: &[u8], columns: &Choice) -> Result<Rows, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        // The rest of such a file may pass for UTF-8 by chance, and give wrong SKUs.
        let line =
            LineCounter::new(&text).line_at(text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        return Err(format!(
            "the file is not UTF-8, as line {line} shows: save it as UTF-8 (\"CSV UTF-8\" in Excel)"
        ));
    }
    let mut rows = Rows::default();
    let start: String = text.chars().filter(|it| !it.is_whitespace()).take(2).collect();
    match start.as_bytes() {
        // An export that failed at the other end of a pipe looks like this.
        [] => return Err("the input is empty".into()),
        [b'{', ..] => json::read_lines(&text, &mut rows),
        b"[{" | b"[]" => json::read_array(&text, &mut rows)?,
        _ => table::read(&text, columns, &mut rows)?,
    }
    Ok(rows)
}
