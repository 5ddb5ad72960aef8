//! Reading and changing stock.

mod change;
mod export;
mod history;
mod import;
mod reservation;
mod write;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::Client;
use super::failure::Failure;
use super::output::{self, Format, cell, escaped, or_dash};
use super::values;
use crate::api::StockView;

/// Read and change stock
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock stock set mug 100
  lockstock stock decrement mug 2
  lockstock stock list --max-available 0")]
pub struct Stock {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show one SKU
    #[command(after_help = "Example:\n  lockstock stock get mug --json | jq .available")]
    Get {
        /// The item's name
        #[arg(value_parser = values::name)]
        sku: String,
    },
    /// Show all SKUs
    #[command(after_help = "Example:\n  lockstock stock list --prefix shirt:")]
    List {
        /// Only the SKUs that start with this
        #[arg(long)]
        prefix: Option<String>,
        /// Only the SKUs that have this anywhere, in either case
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        /// Only the SKUs with at most so many available; 0 shows what is sold out
        #[arg(long, value_name = "N")]
        max_available: Option<u64>,
    },
    Set(change::Set),
    /// Sell units; exits with 1 if there are too few
    #[command(after_help = "Example:
  lockstock stock decrement mug 2 --buyer customer-7 --idempotency-key order-1042")]
    Decrement(change::Step),
    /// Add units, for a delivery or a return
    #[command(after_help = "Example:\n  lockstock stock increment mug 24")]
    Increment(change::Step),
    Adjust(change::Adjust),
    /// Delete a SKU. Its movements stay in the ledger
    #[command(after_help = "Example:\n  lockstock stock delete mug --reason discontinued")]
    Delete {
        /// The item's name
        #[arg(value_parser = values::name)]
        sku: String,
        #[command(flatten)]
        write: write::Write,
    },
    History(history::History),
    Reservation(reservation::Reservation),
    Export(export::Export),
    Import(import::Import),
}

impl Stock {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let view = match self.action {
            Action::Get { sku } => client.get(&["stock", &sku]).await?,
            Action::List { prefix, search, max_available } => {
                let filter =
                    json!({ "prefix": prefix, "search": search, "max_available": max_available });
                let (list, _) = client.list(&["stock"], filter, None).await?;
                return format.print(&list, || stock_table(&list));
            }
            Action::Set(set) => set.send(client).await?,
            Action::Decrement(step) => step.send(client, "decrement").await?,
            Action::Increment(step) => step.send(client, "increment").await?,
            Action::Adjust(adjust) => {
                let list = adjust.send(client).await?;
                return format.print(&list, || stock_table(&list.items));
            }
            Action::Delete { sku, write } => {
                let request = client.request(Method::DELETE, &["stock", &sku]);
                let done: Value = write.send(client, request, json!({})).await?;
                return format.print(&done, || format!("deleted {}", escaped(&sku)));
            }
            Action::History(history) => return history.execute(client, format).await,
            Action::Reservation(it) => return it.execute(client, format).await,
            Action::Export(export) => return export.execute(client).await,
            Action::Import(import) => return import.execute(client, format).await,
        };
        format.print(&view, || stock_table(std::slice::from_ref(&view.value)))
    }
}

fn stock_table(views: &[StockView]) -> String {
    let headings = ["SKU", "QUANTITY", "RESERVED", "AVAILABLE", "PER BUYER", "VERSION"];
    output::list(views, "no SKUs", headings, |it| {
        let [quantity, reserved, available] = [it.quantity, it.reserved, it.available].map(cell);
        let quantity = match it.oversold {
            0 => quantity,
            units => format!("{quantity} ({units} oversold)"),
        };
        [cell(&it.sku), quantity, reserved, available, or_dash(&it.per_buyer), cell(it.version)]
    })
}
