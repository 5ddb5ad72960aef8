//! `lockstock freeze`: keeping new holders out of every lock under a prefix.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::Service;
use super::failure::Failure;
use super::output::{self, Format, cell, items, table};
use super::values;

/// Keep new holders out of some locks for a time
#[derive(clap::Args)]
#[command(alias = "freezes")]
#[command(after_help = "Examples:
  lockstock freeze set deploy --ttl 3d --reason 'Black Friday'
  lockstock run deploy --override-freeze -- ./hotfix.sh
  lockstock freeze delete deploy")]
pub struct Freeze {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start a freeze, or change its reason and end (needs an admin key)
    Set {
        /// It covers every lock whose name starts with this
        #[arg(value_parser = values::name)]
        prefix: String,
        /// How long it lasts, from now
        #[arg(long, value_name = "DURATION", value_parser = values::duration)]
        ttl: Duration,
        /// What the waiting jobs print
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Show all freezes
    List,
    /// End a freeze now (needs an admin key)
    Delete {
        /// The freeze's own prefix, as `freeze list` shows it
        #[arg(value_parser = values::name)]
        prefix: String,
    },
}

impl Freeze {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        match self.action {
            Action::Set { prefix, ttl, reason } => {
                let fields = json!({ "ttl": values::duration_field(ttl), "reason": reason });
                let request = client.request(Method::PUT, &["freezes", &prefix]).json(&fields);
                let freeze = client.change(request).await?;
                self.format.print(&freeze, || freeze_table(std::slice::from_ref(&freeze)))
            }
            Action::List => {
                let list = client.list("freezes", None).await?;
                self.format.print(&list, || freeze_table(items(&list["items"])))
            }
            Action::Delete { prefix } => {
                let request = client.request(Method::DELETE, &["freezes", &prefix]);
                let done = client.change(request).await?;
                let prefix = output::escaped(&prefix);
                self.format
                    .print(&done, || format!("there is no freeze with the prefix {prefix} now"))
            }
        }
    }
}

pub fn freeze_table(freezes: &[Value]) -> String {
    if freezes.is_empty() {
        return "no freezes".into();
    }
    let fields = ["prefix", "expires_at", "actor", "reason"];
    let rows = freezes.iter().map(|freeze| fields.map(|field| cell(&freeze[field])));
    table(["FROZEN", "UNTIL", "KEY", "REASON"], rows)
}
