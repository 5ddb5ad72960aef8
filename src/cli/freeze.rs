//! `lockstock freeze`: keeping new holders out of every lock under a prefix.

use std::slice;
use std::time::Duration;

use serde_json::json;

use super::client::{Answer, Client};
use super::failure::Failure;
use super::output::{self, Format, cell, or_dash};
use super::values;
use crate::api;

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
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        match self.action {
            Action::Set { prefix, ttl, reason } => {
                let fields = json!({ "ttl": values::duration_field(ttl), "reason": reason });
                let freeze: Answer<_> = client.put(&["freezes", &prefix], fields).await?;
                format.print(&freeze, || freeze_table(slice::from_ref(&freeze.value)))
            }
            Action::List => {
                let (list, _) = client.list(&["freezes"], json!({}), None).await?;
                format.print(&list, || freeze_table(&list))
            }
            Action::Delete { prefix } => {
                let done = client.delete(&["freezes", &prefix]).await?;
                let prefix = output::escaped(&prefix);
                format.print(&done, || format!("there is no freeze with the prefix {prefix} now"))
            }
        }
    }
}

pub fn freeze_table(freezes: &[api::Freeze]) -> String {
    output::list(freezes, "no freezes", ["FROZEN", "UNTIL", "KEY", "REASON"], |it| {
        [cell(&it.prefix), cell(it.expires_at), or_dash(&it.actor), cell(&it.reason)]
    })
}
