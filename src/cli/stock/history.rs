//! `lockstock stock history`: the ledger, recent and live.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{MOVEMENT_TYPES, Movement, MovementPage};
use crate::cli::client::{ANSWER_TIMEOUT, Answer, Backoff, Client, Error, items, query_pairs};
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format, cell, or_dash, table};
use crate::cli::values;
use crate::limits::{DEFAULT_PAGE, MAX_PAGE};

/// The wait of one request, which is under the idle limit of common proxies.
const POLL: Duration = Duration::from_secs(20);

type Page = Answer<MovementPage>;

/// Show why a count is what it is: its movements, oldest first
#[derive(clap::Args)]
#[command(alias = "movements")]
#[command(after_help = "Examples:
  lockstock stock history mug
  lockstock stock history --reservation order-1042
  lockstock stock history --type commit,refund --since 24h
  lockstock stock history --follow --after 1798218000123456 --json")]
pub struct History {
    /// Only this SKU's
    #[arg(value_parser = values::name)]
    sku: Option<String>,
    /// Only this reservation's
    #[arg(long, value_name = "ID", value_parser = values::name)]
    reservation: Option<String>,
    /// Only these types
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', ignore_case = true, value_parser = MOVEMENT_TYPES)]
    types: Vec<String>,
    /// Only those since then: a duration such as 7d, or an instant such as 2026-03-01T00:00:00Z
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only those before then
    #[arg(long, value_name = "WHEN", conflicts_with = "follow")]
    until: Option<String>,
    /// How many of the latest to show [default: 100, or all with --since or --reservation]
    #[arg(long, value_name = "N", conflicts_with_all = ["after", "all"])]
    limit: Option<u64>,
    /// Show all that follow the movement with this id
    #[arg(long, value_name = "ID", conflicts_with = "all")]
    after: Option<u64>,
    /// Show all that are kept
    #[arg(long)]
    all: bool,
    /// Then print new movements as they happen
    #[arg(long, short)]
    follow: bool,
}

impl History {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let is_whole =
            self.all || self.after.is_some() || self.since.is_some() || self.reservation.is_some();
        let mut page = match self.limit.or((!is_whole).then_some(DEFAULT_PAGE)) {
            Some(limit) => self.read_latest(client, limit).await?,
            None => self.read(client, json!({ "after": self.after, "limit": MAX_PAGE })).await?,
        };
        let mut has_heading = print(&page, format, true)?;
        while self.follow || page.has_more {
            page = self.read_after(client, page.next_after).await?;
            has_heading |= print(&page, format, !has_heading)?;
        }
        if !has_heading {
            output::say("no movements");
        }
        Ok(())
    }

    /// The latest `limit` movements as one page, which ends the ledger.
    async fn read_latest(&self, client: &Client, limit: u64) -> Result<Page, Error> {
        let query = |left: u64, before: Option<u64>| json!({ "newest_first": true, "limit": left.min(MAX_PAGE), "before": before });
        let mut page = self.read(client, query(limit, None)).await?;
        while page.next_before.is_some() && (page.items.len() as u64) < limit {
            let older =
                self.read(client, query(limit - page.items.len() as u64, page.next_before)).await?;
            page.json["items"] = items(&page.json["items"])
                .iter()
                .chain(items(&older.json["items"]))
                .cloned()
                .collect();
            page.value.items.extend(older.value.items);
            page.value.next_before = older.value.next_before;
        }
        if page.next_before.is_some() {
            output::say("there are older movements: use --limit or --all");
        }
        page.value.has_more = false;
        Ok(page)
    }

    async fn read(&self, client: &Client, mut query: Value) -> Result<Page, Error> {
        let Self { sku, reservation, since, until, .. } = self;
        for (field, value) in
            [("sku", sku), ("reservation", reservation), ("since", since), ("until", until)]
        {
            query[field] = json!(value);
        }
        query["type"] = json!(self.types);
        let request = client.request(Method::GET, &["movements"]).query(&query_pairs(&query));
        client.send(request.timeout(POLL + ANSWER_TIMEOUT)).await
    }

    /// With `--follow`, outages are retried without end.
    async fn read_after(&self, client: &Client, after: u64) -> Result<Page, Error> {
        let (wait, mut pause) =
            (self.follow.then(|| values::duration_field(POLL)), Backoff::default());
        loop {
            let query = json!({ "after": after, "limit": MAX_PAGE, "wait": wait });
            match self.read(client, query).await {
                Err(error) if self.follow && error.is_transient() => pause.wait().await,
                answer => return answer,
            }
        }
    }
}

/// Returns whether the page had any movement. As JSON, each is one line.
fn print(page: &Page, format: &Format, with_heading: bool) -> Result<bool, Failure> {
    let mut movements = Vec::from_iter(page.items.iter().zip(items(&page.json["items"])));
    movements.sort_by_key(|(movement, _)| movement.id);
    let lines: Vec<String> = if format.json {
        movements.iter().map(|(_, json)| json.to_string()).collect()
    } else {
        let headings = ["AT", "SKU", "TYPE", "QUANTITY", "RESERVED", "KEY", "DETAILS"];
        let skipped = usize::from(!with_heading || movements.is_empty());
        let table = table(headings, movements.iter().map(|(movement, _)| row(movement)));
        table.lines().skip(skipped).map(|line| line.trim_end().into()).collect()
    };
    output::write(lines.into_iter().map(|line| line + "\n").collect::<String>().as_bytes())?;
    Ok(!movements.is_empty())
}

fn row(it: &Movement) -> [String; 7] {
    let count =
        |now: u64, change| if change == 0 { cell(now) } else { format!("{now} ({change:+})") };
    let quantity = count(it.quantity, it.quantity_change);
    let reserved = count(it.reserved, it.reserved_change);
    let labels = ["reservation", "refund", "buyer", "reference", "reason"];
    let details =
        labels.iter().zip([&it.reservation, &it.refund, &it.buyer, &it.reference, &it.reason]);
    let details = details.filter_map(|(label, text)| Some(format!("{label} {}", text.as_ref()?)));
    let details = Vec::from_iter(details).join(", ");
    [
        or_dash(&it.at),
        cell(&it.sku),
        cell(&it.kind),
        quantity,
        reserved,
        or_dash(&it.actor),
        details,
    ]
}
