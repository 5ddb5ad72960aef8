//! Reading and changing stock.

mod export;
mod import;

use reqwest::header::{IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::client::{Client, Service};
use super::failure::Failure;
use super::output::{Format, cell, items, table};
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
    },
    Set(Set),
    /// Sell units; exits with 1 if there are too few
    #[command(after_help = "Example:
  lockstock stock decrement mug 2 --buyer customer-7 --idempotency-key order-1042")]
    Decrement(Adjust),
    /// Add units, for a delivery or a return
    #[command(after_help = "Example:\n  lockstock stock increment mug 24")]
    Increment(Adjust),
    Export(export::Export),
    Import(import::Import),
}

/// Create a SKU, or set its quantity or cap
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock stock set mug 100 --per-buyer 2
  lockstock stock set mug 80 --if-version 1798218000123456    # unless it has changed meanwhile")]
struct Set {
    /// The item's name
    #[arg(value_parser = values::name)]
    sku: String,
    /// The unsold units, reserved ones included
    #[arg(required_unless_present = "per_buyer", allow_negative_numbers = true)]
    quantity: Option<u64>,
    /// The most that one buyer may take; 0 lifts the cap
    #[arg(long, value_name = "N")]
    per_buyer: Option<u64>,
    /// Accept a quantity below what is reserved
    #[arg(long)]
    allow_shortfall: bool,
    /// Only if the SKU does not exist yet
    #[arg(long, conflicts_with = "if_version")]
    if_new: bool,
    #[command(flatten)]
    conditions: Conditions,
}

#[derive(clap::Args)]
struct Adjust {
    /// The item's name
    #[arg(value_parser = values::name)]
    sku: String,
    /// How many units
    #[arg(default_value_t = 1, allow_negative_numbers = true)]
    amount: u64,
    /// Whose allowance this counts towards, where the SKU has a cap
    #[arg(long)]
    buyer: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
}

#[derive(clap::Args)]
struct Conditions {
    /// Only if the SKU still has this version
    #[arg(long, value_name = "VERSION")]
    if_version: Option<u64>,
    /// Commands with the same key have one effect between them [default: a random one]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl Stock {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        let view = match self.action {
            Action::Get { sku } => {
                client.send(client.request(Method::GET, &["stock", &sku])).await?
            }
            Action::List { prefix } => {
                let list = client.list("stock", prefix.as_deref()).await?;
                return self.format.print(&list, || stock_table(items(&list["items"])));
            }
            Action::Set(set) => set.send(&client).await?,
            Action::Decrement(adjust) => adjust.send(&client, "decrement").await?,
            Action::Increment(adjust) => adjust.send(&client, "increment").await?,
            Action::Export(export) => return export.execute(&client).await,
            Action::Import(import) => return import.execute(&client, &self.format).await,
        };
        self.format.print(&view, || stock_table(std::slice::from_ref(&view)))
    }
}

impl Set {
    async fn send(self, client: &Client) -> Result<Value, Failure> {
        let mut request = client.request(Method::PUT, &["stock", &self.sku]).json(&json!({
            "quantity": self.quantity,
            "per_buyer": self.per_buyer,
            "allow_shortfall": self.allow_shortfall,
        }));
        if self.if_new {
            request = request.header(IF_NONE_MATCH, "*");
        }
        self.conditions.send(client, request).await
    }
}

impl Adjust {
    async fn send(self, client: &Client, direction: &str) -> Result<Value, Failure> {
        let request = client.request(Method::POST, &["stock", &self.sku, direction]);
        let fields = json!({ "amount": self.amount, "buyer": self.buyer });
        self.conditions.send(client, request.json(&fields)).await
    }
}

impl Conditions {
    async fn send(self, client: &Client, mut request: RequestBuilder) -> Result<Value, Failure> {
        if let Some(version) = self.if_version {
            request = request.header(IF_MATCH, format!("\"{version}\""));
        }
        let key = self.idempotency_key.unwrap_or_else(crate::ids::random_id);
        client.send(request.header("Idempotency-Key", &key)).await.map_err(|mut error| {
            if error.is_transient() {
                error.detail += &format!("; to repeat this safely, use --idempotency-key {key}");
            }
            error.into()
        })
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
