//! `lockstock pool`: the members that `run --pool` hands out.

use serde_json::json;

use super::client::{Answer, Client};
use super::failure::Failure;
use super::output::{self, Format, cell, or_dash, table};
use super::values;
use crate::api;

/// Define and show pools, whose members `run --pool` hands out
#[derive(clap::Args)]
#[command(alias = "pools")]
#[command(after_help = "Examples:
  lockstock pool set staging staging-a staging-b
  lockstock run --pool staging -- sh -c './test.sh \"$LOCKSTOCK_MEMBER\"'")]
pub struct Pool {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a pool, or replace its members. One that is removed stays with its holder
    Set {
        /// The pool
        #[arg(value_parser = values::name)]
        name: String,
        /// All its members
        #[arg(required_unless_present = "size", value_name = "MEMBER", value_parser = values::name)]
        members: Option<Vec<String>>,
        /// So many members, named 0, 1 and so on
        #[arg(long, value_name = "N", conflicts_with = "members")]
        size: Option<u32>,
    },
    /// Show a pool's members, and who holds each
    Get {
        /// The pool
        #[arg(value_parser = values::name)]
        name: String,
    },
    /// Show all pools
    List {
        /// Only the pools whose names start with this
        #[arg(long)]
        prefix: Option<String>,
    },
    /// Delete a pool; exits with 75 while it is in use
    Delete {
        /// The pool
        #[arg(value_parser = values::name)]
        name: String,
    },
}

impl Pool {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let pool: Answer<api::Pool> = match self.action {
            Action::Set { name, members, size } => {
                client.put(&["pools", &name], json!({ "members": members, "size": size })).await?
            }
            Action::Get { name } => client.get(&["pools", &name]).await?,
            Action::List { prefix } => {
                let (list, _) = client.list(&["pools"], json!({ "prefix": prefix }), None).await?;
                return format.print(&list, || pool_table(&list));
            }
            Action::Delete { name } => {
                let done = client.delete(&["pools", &name]).await?;
                return format.print(&done, || format!("deleted {}", output::escaped(&name)));
            }
        };
        let rows = pool.members.iter().map(|member| {
            let state = if member.held { "held" } else { "free" };
            [cell(&member.name), state.into(), or_dash(&member.owner)]
        });
        format.print(&pool, || table(["MEMBER", "STATE", "OWNER"], rows))
    }
}

fn pool_table(pools: &[api::Pool]) -> String {
    output::list(pools, "no pools", ["POOL", "MEMBERS", "HELD"], |pool| {
        let held = pool.members.iter().filter(|member| member.held).count();
        [cell(&pool.name), cell(pool.members.len()), cell(held)]
    })
}
