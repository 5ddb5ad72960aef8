//! `lockstock pool`: the members that `run --pool` hands out.

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Service, given};
use super::failure::Failure;
use super::output::{self, Format, cell, items, table};
use super::values;

/// Define and show pools, whose members `run --pool` hands out
#[derive(clap::Args)]
#[command(alias = "pools")]
#[command(after_help = "Examples:
  lockstock pool set staging staging-a staging-b
  lockstock run --pool staging -- sh -c './test.sh \"$LOCKSTOCK_MEMBER\"'")]
pub struct Pool {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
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
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        match self.action {
            Action::Set { name, members, size } => {
                let fields = given(json!({ "members": members, "size": size }));
                let request = client.request(Method::PUT, &["pools", &name]).json(&fields);
                let pool = client.change(request).await?;
                self.format.print(&pool, || member_table(&pool))
            }
            Action::Get { name } => {
                let pool = client.send(client.request(Method::GET, &["pools", &name])).await?;
                self.format.print(&pool, || member_table(&pool))
            }
            Action::List { prefix } => {
                let list = client.list("pools", prefix.as_deref()).await?;
                self.format.print(&list, || pool_table(items(&list["items"])))
            }
            Action::Delete { name } => {
                let done = client.change(client.request(Method::DELETE, &["pools", &name])).await?;
                self.format.print(&done, || format!("deleted {}", output::escaped(&name)))
            }
        }
    }
}

fn member_table(pool: &Value) -> String {
    let rows = items(&pool["members"]).iter().map(|member| {
        let state = if member["held"] == true { "held" } else { "free" };
        [cell(&member["name"]), state.into(), cell(&member["owner"])]
    });
    table(["MEMBER", "STATE", "OWNER"], rows)
}

fn pool_table(pools: &[Value]) -> String {
    if pools.is_empty() {
        return "no pools".into();
    }
    let rows = pools.iter().map(|pool| {
        let members = items(&pool["members"]);
        let held = members.iter().filter(|member| member["held"] == true).count();
        [cell(&pool["name"]), members.len().to_string(), held.to_string()]
    });
    table(["POOL", "MEMBERS", "HELD"], rows)
}
