//! The subcommands that change counts.

use reqwest::Method;
use reqwest::header::IF_NONE_MATCH;
use serde_json::json;

use super::write::{self, UnderLock, Write};
use crate::api::{StockView, StockViews};
use crate::cli::client::{Answer, Client};
use crate::cli::failure::Failure;
use crate::cli::values;

/// Create a SKU, or set its quantity or cap
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock stock set mug 100 --per-buyer 2
  lockstock stock set mug 80 --counted-at 2026-03-01T02:00:00Z    # less what has sold since")]
pub struct Set {
    /// The item's name
    #[arg(value_parser = values::name)]
    sku: String,
    /// The unsold units, reserved ones included
    #[arg(required_unless_present = "per_buyer", allow_negative_numbers = true)]
    quantity: Option<u64>,
    /// When the quantity was true. Every sale, refund and adjustment since is added to it
    #[arg(long, value_name = "INSTANT", value_parser = values::instant)]
    counted_at: Option<String>,
    /// The most that one buyer may take; 0 lifts the cap
    #[arg(long, value_name = "N")]
    per_buyer: Option<u64>,
    /// Accept a quantity below what is reserved
    #[arg(long)]
    allow_shortfall: bool,
    /// Only if the SKU does not exist yet
    #[arg(long, conflicts_with = "if_version")]
    if_new: bool,
    /// Only if the SKU still has this version
    #[arg(long, value_name = "VERSION")]
    if_version: Option<u64>,
    #[command(flatten)]
    under_lock: UnderLock,
    #[command(flatten)]
    write: Write,
}

impl Set {
    pub async fn send(self, client: &Client) -> Result<Answer<StockView>, Failure> {
        let mut request = client.request(Method::PUT, &["stock", &self.sku]);
        if self.if_new {
            request = request.header(IF_NONE_MATCH, "*");
        }
        let fields = self.under_lock.with(json!({
            "quantity": self.quantity,
            "counted_at": self.counted_at,
            "per_buyer": self.per_buyer,
            "allow_shortfall": self.allow_shortfall,
        }));
        self.write.send(client, write::if_version(request, self.if_version), fields).await
    }
}

/// A decrement or an increment.
#[derive(clap::Args)]
pub struct Step {
    /// The item's name
    #[arg(value_parser = values::name)]
    sku: String,
    /// How many units
    #[arg(default_value_t = 1, allow_negative_numbers = true)]
    amount: u64,
    /// Whose allowance this counts towards, where the SKU has a cap
    #[arg(long)]
    buyer: Option<String>,
    /// Only if the SKU still has this version
    #[arg(long, value_name = "VERSION")]
    if_version: Option<u64>,
    #[command(flatten)]
    under_lock: UnderLock,
    #[command(flatten)]
    write: Write,
}

impl Step {
    pub async fn send(
        self,
        client: &Client,
        direction: &str,
    ) -> Result<Answer<StockView>, Failure> {
        let request = client.request(Method::POST, &["stock", &self.sku, direction]);
        let fields = self.under_lock.with(json!({ "amount": self.amount, "buyer": self.buyer }));
        self.write.send(client, write::if_version(request, self.if_version), fields).await
    }
}

/// Book a delivery, a breakage or a transfer: all its lines, or none
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock stock adjust mug +24 tea +100 --reference delivery-88
  lockstock stock adjust mug -1 --reason 'dropped in packing'")]
pub struct Adjust {
    /// Each SKU, followed by the units to add or, below 0, to take away
    #[arg(required = true, value_name = "SKU CHANGE", allow_negative_numbers = true)]
    items: Vec<String>,
    /// Take reserved units too
    #[arg(long)]
    allow_shortfall: bool,
    #[command(flatten)]
    under_lock: UnderLock,
    #[command(flatten)]
    write: Write,
}

impl Adjust {
    pub async fn send(self, client: &Client) -> Result<Answer<StockViews>, Failure> {
        let items = write::items(&self.items, "change")?;
        let fields = json!({ "items": items, "allow_shortfall": self.allow_shortfall });
        let request = client.request(Method::POST, &["stock-adjustments"]);
        self.write.send(client, request, self.under_lock.with(fields)).await
    }
}
