//! `lockstock stock export`.

use std::io::{IsTerminal, stdout};

use serde_json::{Value, json};

use super::spreadsheet;
use crate::cli::client::{Client, given};
use crate::cli::failure::Failure;
use crate::cli::output::{self, LiveLine, plural};

/// The byte order mark tells Excel that the file is UTF-8.
pub const CSV_HEADER: &str = "\u{feff}sku,quantity,per_buyer\n";

/// Write every SKU's quantity and cap to stdout
///
/// Reservations and what each buyer has bought are not exported, and the list is read a page at a
/// time. For an exact copy of everything, use `lockstock backup`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lockstock stock export --format csv > stock.csv")]
pub struct Export {
    /// Only the SKUs that start with this
    #[arg(long)]
    prefix: Option<String>,
    /// What to write
    #[arg(long, value_enum, ignore_case = true, default_value = "jsonl")]
    format: FileFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FileFormat {
    /// One JSON object a line
    Jsonl,
    /// For a spreadsheet
    Csv,
}

impl Export {
    pub async fn execute(self, client: &Client) -> Result<(), Failure> {
        let (mut exported, mut with_reservations) = (0, 0);
        let progress = LiveLine;
        client
            .pages("stock", self.prefix.as_deref(), |views| {
                if self.format == FileFormat::Csv && exported == 0 {
                    output::write(CSV_HEADER.as_bytes())?;
                }
                output::write(&match self.format {
                    FileFormat::Jsonl => json_lines(views),
                    FileFormat::Csv => csv_rows(views),
                })?;
                with_reservations += views.iter().filter(|view| view["reserved"] != 0).count();
                exported += views.len();
                if !stdout().is_terminal() {
                    progress.show(&format!("exported {}", plural(exported, "SKU")));
                }
                Ok(())
            })
            .await?;
        output::say(&format!("exported {}", plural(exported, "SKU")));
        if with_reservations > 0 {
            let skus = plural(with_reservations, "SKU");
            output::say(&format!("the reserved units of {skus} are exported as unsold"));
        }
        Ok(())
    }
}

fn json_lines(views: &[Value]) -> Vec<u8> {
    let line = |view: &Value| {
        let (sku, quantity, cap) = (&view["sku"], &view["quantity"], &view["per_buyer"]);
        format!("{}\n", given(json!({ "sku": sku, "quantity": quantity, "per_buyer": cap })))
    };
    views.iter().map(line).collect::<String>().into()
}

pub fn csv_rows(views: &[Value]) -> Vec<u8> {
    // Every SKU is quoted, since some spreadsheets split a row at semicolons too.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    for view in views {
        let sku = spreadsheet::escape(view["sku"].as_str().unwrap_or_default());
        let row = (sku, view["quantity"].as_u64(), view["per_buyer"].as_u64());
        writer.serialize(row).expect("memory can be written to");
    }
    writer.into_inner().expect("memory can be written to")
}
