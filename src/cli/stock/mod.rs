//! Reading and changing stock.

mod change;
mod export;
mod history;
mod import;
mod reservation;
mod spreadsheet;
mod write;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::Service;
use super::failure::Failure;
use super::output::{Format, cell, escaped, items, table};
use super::values;

/// Read and change stock
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock stock set mug 100
  lockstock stock decrement mug 2
  lockstock stock list --json | jq '.items[] | select(.available == 0) | .sku'")]
pub struct Stock {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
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
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        let view = match self.action {
            Action::Get { sku } => {
                client.send(client.request(Method::GET, &["stock", &sku])).await?
            }
            Action::List { prefix, search } => {
                let filter = json!({ "prefix": prefix, "search": search });
                let list =
                    json!({ "items": client.first(&["stock"], &filter, None).await?["items"] });
                return self.format.print(&list, || stock_table(items(&list["items"])));
            }
            Action::Set(set) => set.send(&client).await?,
            Action::Decrement(step) => step.send(&client, "decrement").await?,
            Action::Increment(step) => step.send(&client, "increment").await?,
            Action::Adjust(adjust) => {
                let list = adjust.send(&client).await?;
                return self.format.print(&list, || stock_table(items(&list["items"])));
            }
            Action::Delete { sku, write } => {
                let request = client.request(Method::DELETE, &["stock", &sku]);
                let done = write.send(&client, request, json!({})).await?;
                return self.format.print(&done, || format!("deleted {}", escaped(&sku)));
            }
            Action::History(history) => return history.execute(&client, &self.format).await,
            Action::Reservation(it) => return it.execute(&client, &self.format).await,
            Action::Export(export) => return export.execute(&client).await,
            Action::Import(import) => return import.execute(&client, &self.format).await,
        };
        self.format.print(&view, || stock_table(std::slice::from_ref(&view)))
    }
}

fn stock_table(views: &[Value]) -> String {
    if views.is_empty() {
        return "no SKUs".into();
    }
    let fields = ["sku", "quantity", "reserved", "available", "per_buyer", "version"];
    let rows = views.iter().map(|view| fields.map(|field| cell(&view[field])));
    table(["SKU", "QUANTITY", "RESERVED", "AVAILABLE", "PER BUYER", "VERSION"], rows)
}
