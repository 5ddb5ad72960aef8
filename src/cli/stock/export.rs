//! `lockstock stock export`.

use std::io::{IsTerminal, stdout};

use serde_json::json;

use crate::api::StockView;
use crate::cli::client::{Client, given};
use crate::cli::failure::Failure;
use crate::cli::output::{self, LiveLine, plural};
use crate::cli::spreadsheet;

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
        let write = |views: Vec<StockView>| {
            if self.format == FileFormat::Csv && exported == 0 {
                output::write(CSV_HEADER.as_bytes())?;
            }
            output::write(&match self.format {
                FileFormat::Jsonl => json_lines(&views),
                FileFormat::Csv => csv_rows(&views),
            })?;
            with_reservations += views.iter().filter(|view| view.reserved > 0).count();
            exported += views.len();
            if !stdout().is_terminal() {
                progress.show(&format!("exported {}", plural(exported, "SKU")));
            }
            Ok(())
        };
        client.pages(&["stock"], json!({ "prefix": self.prefix }), None, write).await?;
        output::say(&format!("exported {}", plural(exported, "SKU")));
        if with_reservations > 0 {
            let skus = plural(with_reservations, "SKU");
            output::say(&format!("the reserved units of {skus} are exported as unsold"));
        }
        Ok(())
    }
}

fn json_lines(views: &[StockView]) -> Vec<u8> {
    let line = |StockView { sku, quantity, per_buyer, .. }: &StockView| {
        format!("{}\n", given(json!({ "sku": sku, "quantity": quantity, "per_buyer": per_buyer })))
    };
    views.iter().map(line).collect::<String>().into()
}

pub fn csv_rows(views: &[StockView]) -> Vec<u8> {
    // Every SKU is quoted, since some spreadsheets split a row at semicolons too.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    for view in views {
        let row = (spreadsheet::escape(&view.sku), view.quantity, view.per_buyer);
        writer.serialize(row).expect("memory can be written to");
    }
    writer.into_inner().expect("memory can be written to")
}
