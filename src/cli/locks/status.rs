//! `lockstock status`: looking at locks.

use serde_json::json;

use crate::api::{Freeze, Holder, LockTotals, LockView};
use crate::cli::client::{Answer, Client};
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format, cell, or_dash, plural, rounded_ms, table};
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
}

impl Status {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        if let Some(name) = &self.name {
            let view = with_whole_queue(client, name).await?;
            return format.print(&view, || one_lock(&view));
        }
        if self.totals {
            let totals: Answer<_> = client.get(&["lock-totals"]).await?;
            return format.print(&totals, || totals_table(&totals));
        }
        let filter = json!({ "prefix": self.prefix, "search": self.search, "sort": self.sort });
        let (locks, _) = client.list(&["locks"], filter, self.limit).await?;
        let if_none =
            if self.search.is_some() { "no lock matches" } else { "no lock is held or awaited" };
        let headings = ["NAME", "MODE", "HOLDERS", "WAITERS", "LEASE", "OWNER"];
        let mut text = output::list(&locks, if_none, headings, lock_row);
        if !format.json {
            let mut freezes = client.list(&["freezes"], json!({}), None).await?.0.value;
            // A freeze applies to some name under `--prefix` if either prefix starts with the other.
            let own = self.prefix.as_deref().unwrap_or_default();
            freezes.retain(|it: &Freeze| it.prefix.starts_with(own) || own.starts_with(&it.prefix));
            if !freezes.is_empty() {
                text = format!("{}\n\n{}", text.trim_end(), freeze::freeze_table(&freezes));
            }
        }
        format.print(&locks, || text)
    }
}

/// A lock's view has only the start of a long queue.
async fn with_whole_queue(client: &Client, name: &str) -> Result<Answer<LockView>, Failure> {
    let mut view: Answer<LockView> = client.get(&["locks", name]).await?;
    if view.waiter_count != view.waiters.len() as u64 {
        let (mut queue, _) = client.list(&["locks", name, "waiters"], json!({}), None).await?;
        let count = queue.value.len() as u64;
        (view.json["waiter_count"], view.json["waiters"]) =
            (count.into(), queue.json["items"].take());
        (view.value.waiter_count, view.value.waiters) = (count, queue.value);
    }
    Ok(view)
}

fn totals_table(totals: &LockTotals) -> String {
    let [locks, held, awaited, holders, waiters] =
        [totals.locks, totals.held, totals.awaited, totals.holders, totals.waiters].map(cell);
    let age = |ms| if ms > 0 { rounded_ms(ms) } else { "-".into() };
    let [hold, wait] = [totals.oldest_hold_ms, totals.oldest_wait_ms].map(age);
    table(
        ["LOCKS", "HELD", "AWAITED", "HOLDERS", "WAITERS", "OLDEST HOLD", "OLDEST WAIT"],
        [[locks, held, awaited, holders, waiters, hold, wait]],
    )
}

fn mode(view: &LockView) -> String {
    if view.damaged {
        return "damaged".into();
    }
    view.slots.map_or_else(|| or_dash(&view.mode), |slots| plural(slots, "slot"))
}

fn lock_row(view: &LockView) -> [String; 6] {
    let first = view.holders.first().map(|holder| &holder.hold);
    let lease = or_dash(&first.map(|hold| rounded_ms(hold.ttl_ms)));
    let owner = or_dash(&first.and_then(|hold| hold.owner.as_ref()));
    [cell(&view.name), mode(view), cell(view.holder_count), cell(view.waiter_count), lease, owner]
}

fn one_lock(view: &LockView) -> String {
    let mut parts = vec![summary(view)];
    if !view.holders.is_empty() {
        parts.push(holder_table(&view.holders));
    }
    if !view.waiters.is_empty() {
        let rows = view.waiters.iter().map(|it| {
            let (sequence, owner) = (or_dash(&it.sequence), or_dash(&it.owner));
            [cell(&it.id), cell(it.mode), cell(it.priority), sequence, cell(it.since), owner]
        });
        parts.push(table(["WAITER", "MODE", "PRIORITY", "SEQUENCE", "SINCE", "OWNER"], rows));
    }
    if view.holder_count != view.holders.len() as u64 {
        parts.push("only the first holders are shown".into());
    }
    parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n")
}

fn summary(view: &LockView) -> String {
    let name = cell(&view.name);
    let holders = plural(view.holder_count, "holder");
    let waiters = plural(view.waiter_count, "waiter");
    let state = if view.damaged {
        format!("{name} has a damaged record, which `evict --all` clears")
    } else if view.locked && view.mode.is_some() {
        format!("{name} is locked ({}): {holders}, {waiters}", mode(view))
    } else if view.locked || view.waiter_count > 0 {
        format!("{name} has {holders}, {waiters}")
    } else {
        format!("{name} is free")
    };
    let freeze = view.freeze.as_ref().map(output::frozen);
    let sequence = view.sequence.map(|it| format!("highest sequence granted: {it}"));
    let lines = [Some(state), freeze, sequence].into_iter().flatten();
    lines.map(|line| output::escaped(&line) + "\n").collect()
}

fn holder_table(holders: &[Holder]) -> String {
    let is_pool = holders.iter().any(|holder| holder.hold.members.is_some());
    let rows = holders.iter().map(|Holder { id, hold, .. }| {
        let members = hold.members.as_deref().unwrap_or_default();
        let share = if is_pool { output::joined(members) } else { or_dash(&hold.slot) };
        let (since, lease) = (cell(hold.acquired_at), rounded_ms(hold.ttl_ms));
        let [count, fence] = [hold.count, hold.fence].map(cell);
        [cell(id), cell(hold.mode), count, share, fence, since, lease, or_dash(&hold.owner)]
    });
    let share = if is_pool { "MEMBERS" } else { "SLOT" };
    table(["HOLDER", "MODE", "COUNT", share, "FENCE", "SINCE", "LEASE", "OWNER"], rows)
}
