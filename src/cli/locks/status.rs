//! `lockstock status`: looking at locks.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::cli::client::{Client, Service};
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format, cell, items, lease_left, plural, table};
use crate::cli::{freeze, values};

/// Show the locks in use and the freezes, or the holders and waiters of one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock status
  lockstock status --totals
  lockstock status --search job-41
  lockstock status --sort waiters --limit 10    # the longest queues
  lockstock status deploy --json | jq .locked")]
pub struct Status {
    /// The lock [default: all that are held or awaited]
    #[arg(value_parser = values::name)]
    name: Option<String>,
    /// Only the locks whose names start with this
    #[arg(long, conflicts_with = "name")]
    prefix: Option<String>,
    /// Only the locks with this text in their name or in an owner
    #[arg(long, value_name = "TEXT", conflicts_with = "name")]
    search: Option<String>,
    /// By name, or the longest queues first [default: name]
    #[arg(long, value_parser = ["name", "waiters"], ignore_case = true, conflicts_with = "name")]
    sort: Option<String>,
    /// Show no more than so many locks
    #[arg(long, value_name = "N", conflicts_with = "name")]
    limit: Option<u64>,
    /// Count all locks, holders and waiters, and show the oldest hold and wait
    #[arg(long, conflicts_with_all = ["name", "prefix", "search", "sort", "limit"])]
    totals: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Status {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        if let Some(name) = &self.name {
            let view = with_whole_queue(&client, name).await?;
            return self.format.print(&view, || one_lock(&view));
        }
        if self.totals {
            let totals = client.send(client.request(Method::GET, &["lock-totals"])).await?;
            return self.format.print(&totals, || totals_table(&totals));
        }
        let filter = json!({ "prefix": self.prefix, "search": self.search, "sort": self.sort });
        let locks = client.first(&["locks"], &filter, self.limit).await?["items"].take();
        let mut text = match items(&locks) {
            [] if self.search.is_some() => "no lock matches".into(),
            [] => "no lock is held or awaited".into(),
            views => all_locks(views),
        };
        if !self.format.json {
            let freezes = self.freezes(&client).await?;
            if !freezes.is_empty() {
                text = format!("{}\n\n{}", text.trim_end(), freeze::freeze_table(&freezes));
            }
        }
        self.format.print(&json!({ "items": locks }), || text)
    }

    /// A freeze applies to some name under `--prefix` if either prefix starts with the other.
    async fn freezes(&self, client: &Client) -> Result<Vec<Value>, Failure> {
        let mut freezes = items(&client.list("freezes", None).await?["items"]).to_vec();
        let own = self.prefix.as_deref().unwrap_or_default();
        freezes.retain(|freeze| {
            let frozen = cell(&freeze["prefix"]);
            frozen.starts_with(own) || own.starts_with(&frozen)
        });
        Ok(freezes)
    }
}

/// A lock's view has only the start of a long queue.
async fn with_whole_queue(client: &Client, name: &str) -> Result<Value, Failure> {
    let mut view = client.send(client.request(Method::GET, &["locks", name])).await?;
    if view["waiter_count"] != items(&view["waiters"]).len() {
        let mut queue = client.first(&["locks", name, "waiters"], &json!({}), None).await?;
        view["waiter_count"] = items(&queue["items"]).len().into();
        view["waiters"] = queue["items"].take();
    }
    Ok(view)
}

fn totals_table(totals: &Value) -> String {
    let [locks, held, awaited, holders, waiters] =
        ["locks", "held", "awaited", "holders", "waiters"].map(|field| cell(&totals[field]));
    let [hold, wait] = ["oldest_hold_ms", "oldest_wait_ms"].map(|field| {
        let age_ms = totals[field].as_u64().filter(|&ms| ms > 0);
        age_ms.map_or("-".into(), |ms| output::rounded(Duration::from_millis(ms)))
    });
    table(
        ["LOCKS", "HELD", "AWAITED", "HOLDERS", "WAITERS", "OLDEST HOLD", "OLDEST WAIT"],
        [[locks, held, awaited, holders, waiters, hold, wait]],
    )
}

fn mode(view: &Value) -> String {
    if view["damaged"] == true {
        return "damaged".into();
    }
    view["slots"].as_u64().map_or_else(|| cell(&view["mode"]), |slots| plural(slots, "slot"))
}

fn all_locks(views: &[Value]) -> String {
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
    let (holders, waiters) = (items(&view["holders"]), items(&view["waiters"]));
    let mut parts = vec![summary(view)];
    if !holders.is_empty() {
        parts.push(holder_table(holders));
    }
    if !waiters.is_empty() {
        let fields = ["id", "mode", "priority", "sequence", "since", "owner"];
        let rows = waiters.iter().map(|waiter| fields.map(|field| cell(&waiter[field])));
        parts.push(table(["WAITER", "MODE", "PRIORITY", "SEQUENCE", "SINCE", "OWNER"], rows));
    }
    if view["holder_count"] != holders.len() {
        parts.push("only the first holders are shown".into());
    }
    parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n")
}

fn summary(view: &Value) -> String {
    let name = cell(&view["name"]);
    let holders = plural(&view["holder_count"], "holder");
    let waiters = plural(&view["waiter_count"], "waiter");
    let state = if view["damaged"] == true {
        format!("{name} has a damaged record, which `evict --all` clears")
    } else if view["locked"] == true && !view["mode"].is_null() {
        format!("{name} is locked ({}): {holders}, {waiters}", mode(view))
    } else if view["locked"] == true || view["waiter_count"] != 0 {
        format!("{name} has {holders}, {waiters}")
    } else {
        format!("{name} is free")
    };
    let freeze = view["freeze"].is_object().then(|| output::frozen(&view["freeze"]));
    let sequence = view["sequence"].as_u64().map(|it| format!("highest sequence granted: {it}"));
    let lines = [Some(state), freeze, sequence].into_iter().flatten();
    lines.map(|line| output::escaped(&line) + "\n").collect()
}

fn holder_table(holders: &[Value]) -> String {
    let is_pool = holders.iter().any(|holder| holder["members"].is_array());
    let rows = holders.iter().map(|holder| {
        let [id, mode, count, slot, fence, since, owner] =
            ["id", "mode", "count", "slot", "fence", "acquired_at", "owner"]
                .map(|field| cell(&holder[field]));
        let share = if is_pool { output::joined(&holder["members"]) } else { slot };
        [id, mode, count, share, fence, since, lease_left(holder), owner]
    });
    let share = if is_pool { "MEMBERS" } else { "SLOT" };
    table(["HOLDER", "MODE", "COUNT", share, "FENCE", "SINCE", "LEASE", "OWNER"], rows)
}
