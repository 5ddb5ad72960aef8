//! `lockstock stock reservation`: carts, and how they end.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::write::{self, Write};
use crate::api::{self, ReservedItem};
use crate::cli::client::{Answer, Client};
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format, cell, or_dash};
use crate::cli::values;

/// List, show, edit and settle reservations
#[derive(clap::Args)]
#[command(alias = "reservations")]
#[command(after_help = "Examples:
  lockstock stock reservation list --sku mug
  lockstock stock reservation set order-1042 mug 2 tea 1 --ttl 15m
  lockstock stock reservation commit order-1042 --late --if-version 1798218000123456
  lockstock stock reservation cancel order-1042")]
pub struct Reservation {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the held reservations
    List {
        /// Only those that hold units of this SKU
        #[arg(long, value_parser = values::name)]
        sku: Option<String>,
    },
    /// Show one reservation
    #[command(alias = "show")]
    Get {
        /// The reservation
        #[arg(value_parser = values::name)]
        id: String,
    },
    /// Create a cart, or replace all its lines
    Set {
        #[command(flatten)]
        lines: Lines,
        /// How long the units are held [default: 15m, or the cart's own]
        #[arg(long, value_name = "DURATION", value_parser = values::duration)]
        ttl: Option<Duration>,
        /// Whose allowance this counts towards, where a SKU has a cap
        #[arg(long)]
        buyer: Option<String>,
    },
    /// Sell all of it, or only the given lines
    Commit {
        #[command(flatten)]
        lines: Lines,
        /// If it has expired, sell its units if they are still available. A refusal then stands until the cart is set again
        #[arg(long)]
        late: bool,
        /// Only if it is still at this version, which is the one that was paid for
        #[arg(long, value_name = "VERSION")]
        if_version: Option<u64>,
    },
    /// Put its units back on sale
    Cancel {
        /// The reservation
        #[arg(value_parser = values::name)]
        id: String,
        #[command(flatten)]
        write: Write,
    },
    /// Take back all that it sold, or only the given lines
    Refund {
        #[command(flatten)]
        lines: Lines,
        /// Your id for this refund. Repeating it does nothing more
        #[arg(long, value_name = "ID")]
        refund: String,
        /// Put no units back on sale, as for damaged goods
        #[arg(long)]
        no_restock: bool,
    },
}

#[derive(clap::Args)]
struct Lines {
    /// The reservation
    #[arg(value_parser = values::name)]
    id: String,
    /// Each SKU, followed by its amount
    #[arg(value_name = "SKU AMOUNT")]
    items: Vec<String>,
    #[command(flatten)]
    write: Write,
}

impl Reservation {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let reservation = match self.action.unwrap_or(Action::List { sku: None }) {
            Action::List { sku } => {
                let filter = json!({ "sku": sku });
                let (mut list, rest) = client.list(&["reservations"], filter, None).await?;
                list.json["next_cursor"] = rest.into();
                return format.print(&list, || reservation_table(&list));
            }
            Action::Get { id } => client.get(&["reservations", &id]).await?,
            Action::Set { lines: Lines { id, items, write }, ttl, buyer } => {
                let items = write::items(&items, "amount")?.unwrap_or_default();
                let ttl = ttl.map(values::duration_field);
                let request = client.request(Method::PUT, &["reservations", &id]);
                let fields = json!({ "items": items, "ttl": ttl, "buyer": buyer });
                write.send(client, request, fields).await?
            }
            Action::Commit { lines, late, if_version } => {
                lines
                    .post(client, "commit", if_version, json!({ "late": late.then_some(true) }))
                    .await?
            }
            Action::Cancel { id, write } => {
                let request = client.request(Method::DELETE, &["reservations", &id]);
                write.send(client, request, json!({})).await?
            }
            Action::Refund { lines, refund, no_restock } => {
                let fields = json!({ "refund": refund, "restock": no_restock.then_some(false) });
                lines.post(client, "refund", None, fields).await?
            }
        };
        format.print(&reservation, || reservation_table(std::slice::from_ref(&reservation.value)))
    }
}

impl Lines {
    async fn post(
        self,
        client: &Client,
        action: &str,
        version: Option<u64>,
        mut fields: Value,
    ) -> Result<Answer<api::Reservation>, Failure> {
        fields["items"] = json!(write::items(&self.items, "amount")?);
        let request = client.request(Method::POST, &["reservations", &self.id, action]);
        self.write.send(client, write::if_version(request, version), fields).await
    }
}

fn reservation_table(all: &[api::Reservation]) -> String {
    let line = |ReservedItem { sku, amount, refunded }: &ReservedItem| match refunded {
        0 => format!("{} {amount}", cell(sku)),
        _ => format!("{} {amount} ({refunded} refunded)", cell(sku)),
    };
    output::list(
        all,
        "no reservations",
        ["ID", "STATE", "EXPIRES", "BUYER", "ITEMS", "VERSION"],
        |it| {
            let expires = or_dash(&(it.state == "held").then_some(it.expires_at));
            let lines = Vec::from_iter(it.items.iter().map(line)).join(", ");
            [cell(&it.id), cell(&it.state), expires, or_dash(&it.buyer), lines, cell(it.version)]
        },
    )
}
