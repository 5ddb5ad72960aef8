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
    /// Start or plan a freeze, or change the one with this reason (needs an admin key)
    Set {
        /// It covers every lock whose name starts with this
        #[arg(value_parser = values::name)]
        prefix: String,
        /// How long it lasts, from its start
        #[arg(long, value_name = "DURATION", value_parser = values::duration)]
        ttl: Duration,
        /// What the waiting jobs print
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// When it starts, such as 2026-11-27T00:00:00Z [default: now]
        #[arg(long, value_name = "INSTANT")]
        starts_at: Option<String>,
    },
    /// Show the freezes that are in force or planned
    List,
    /// Lift a freeze (needs an admin key)
    #[command(alias = "lift")]
    Delete {
        /// The freeze's own prefix, as `freeze list` shows it
        #[arg(value_parser = values::name)]
        prefix: String,
        /// Which one, if the prefix has several
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Every freeze of the prefix, planned ones too
        #[arg(long, conflicts_with = "reason")]
        all: bool,
        /// Why, for the event
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
}

impl Freeze {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        match self.action {
            Action::Set { prefix, ttl, reason, starts_at } => {
                let fields = json!({ "ttl": values::duration_field(ttl), "reason": reason, "starts_at": starts_at });
                let freeze: Answer<_> = client.put(&["freezes", &prefix], fields).await?;
                format.print(&freeze, || freeze_table(slice::from_ref(&freeze.value)))
            }
            Action::List => {
                let (list, _) = client.list(&["freezes"], json!({}), None).await?;
                format.print(&list, || freeze_table(&list))
            }
            Action::Delete { prefix, reason, all, note } => {
                let fields = json!({ "reason": reason, "all": all.then_some(true), "note": note });
                let done = client.delete_with(&["freezes", &prefix], fields).await?;
                // A lift of a mistyped reason succeeds too, so what is left is worth showing.
                let (mut left, _) = client
                    .list::<api::Freeze>(&["freezes"], json!({ "prefix": prefix }), None)
                    .await?;
                left.value.retain(|freeze| freeze.prefix == prefix);
                let prefix = output::escaped(&prefix);
                format.print(&done, || match &left[..] {
                    [] => format!("there is no freeze with the prefix {prefix} now"),
                    left => format!("{prefix} still has:\n{}", freeze_table(left)),
                })
            }
        }
    }
}

pub fn freeze_table(freezes: &[api::Freeze]) -> String {
    output::list(freezes, "no freezes", ["FROZEN", "FROM", "UNTIL", "KEY", "REASON"], |it| {
        [
            cell(&it.prefix),
            or_dash(&it.starts_at),
            cell(it.expires_at),
            or_dash(&it.actor),
            cell(&it.reason),
        ]
    })
}
