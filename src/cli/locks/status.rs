//! `lockstock status`: looking at locks.

use std::fmt::Write;

use reqwest::Method;
use serde_json::Value;

use crate::cli::client::Service;
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format, cell, items, lease_left, plural, table};
use crate::cli::values;

/// Show the locks in use, or the holders and waiters of one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock status
  lockstock status --prefix ci:
  lockstock status deploy --json | jq .locked")]
pub struct Status {
    /// The lock [default: all that are held or awaited]
    #[arg(value_parser = values::name)]
    name: Option<String>,
    /// Only the locks whose names start with this
    #[arg(long, conflicts_with = "name")]
    prefix: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Status {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        if let Some(name) = &self.name {
            let view = client.send(client.request(Method::GET, &["locks", name])).await?;
            self.format.print(&view, || one_lock(&view))
        } else {
            let list = client.list("locks", self.prefix.as_deref()).await?;
            self.format.print(&list, || all_locks(items(&list["items"])))
        }
    }
}

fn mode(view: &Value) -> String {
    view["slots"].as_u64().map_or_else(|| cell(&view["mode"]), |slots| plural(slots, "slot"))
}

fn all_locks(views: &[Value]) -> String {
    if views.is_empty() {
        return "no lock is held or awaited".into();
    }
    let rows = views.iter().map(|view| {
        let first = view["holders"].get(0);
        [
            cell(&view["name"]),
            mode(view),
            cell(&view["holder_count"]),
            cell(&view["waiter_count"]),
            first.map_or("-".into(), lease_left),
            first.map_or("-".into(), |holder| cell(&holder["owner"])),
        ]
    });
    table(["NAME", "MODE", "HOLDERS", "WAITERS", "LEASE", "OWNER"], rows)
}

fn one_lock(view: &Value) -> String {
    let name = output::escaped(&cell(&view["name"]));
    if view["locked"] == false {
        return format!("{name} is free");
    }
    let holder_count = plural(&view["holder_count"], "holder");
    let waiter_count = plural(&view["waiter_count"], "waiter");
    let mut text = format!("{name} is locked ({}): {holder_count}, {waiter_count}", mode(view));
    let (holders, waiters) = (items(&view["holders"]), items(&view["waiters"]));
    if !holders.is_empty() {
        let rows = holders.iter().map(|holder| {
            let [id, mode, count, slot, fence, since, owner] =
                ["id", "mode", "count", "slot", "fence", "acquired_at", "owner"]
                    .map(|field| cell(&holder[field]));
            [id, mode, count, slot, fence, since, lease_left(holder), owner]
        });
        let headings = ["HOLDER", "MODE", "COUNT", "SLOT", "FENCE", "SINCE", "LEASE", "OWNER"];
        let _ = write!(text, "\n\n{}", table(headings, rows).trim_end());
    }
    if !waiters.is_empty() {
        let fields = ["id", "mode", "since", "owner"];
        let rows = waiters.iter().map(|waiter| fields.map(|field| cell(&waiter[field])));
        let _ =
            write!(text, "\n\n{}", table(["WAITER", "MODE", "SINCE", "OWNER"], rows).trim_end());
    }
    if view["holder_count"] != holders.len() || view["waiter_count"] != waiters.len() {
        text.push_str("\n\nonly the first of them are shown");
    }
    text
}
