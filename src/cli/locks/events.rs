//! The history of locks, recent and live.

use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::{Method, Response};
use serde_json::{Value, json};

use crate::cli::client::{ANSWER_TIMEOUT, Backoff, Client, Service, WaitLimit, given};
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format, cell, items, table};
use crate::cli::values;

/// A live stream is never silent for over 15 s, so after this long its connection is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);
const FIELDS: [&str; 7] = ["at", "type", "name", "mode", "fence", "actor", "owner"];
const DEFAULT_LIMIT: u64 = 100;

/// Show who held a lock, who waited for it, and why they left
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock events deploy --since 7d
  lockstock events deploy --type granted --limit 1    # who deployed last
  lockstock events --prefix ci: --follow --json")]
pub struct Events {
    /// Only the events of this lock
    #[arg(value_parser = values::name)]
    name: Option<String>,
    /// Only those of the locks whose names start with this
    #[arg(long, conflicts_with = "name")]
    prefix: Option<String>,
    /// Only those since then: a duration such as 7d, or an instant such as 2026-03-01T00:00:00Z
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only those of this kind
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    #[arg(value_parser = ["granted", "released", "expired", "evicted", "queued", "left"])]
    kind: Option<String>,
    /// How many to show, newest first [default: 100, or all with --since]
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    limit: Option<u64>,
    /// Print new events as they happen, one a line, after those of --since
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Events {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        if self.follow {
            return self.follow(&client).await;
        }
        let limit = self.limit.or(self.since.is_none().then_some(DEFAULT_LIMIT));
        let list = client.first(&["events"], &self.filter(), limit).await?;
        self.format.print(&list, || match items(&list["items"]) {
            [] => "no events".into(),
            events => table(
                ["AT", "EVENT", "NAME", "MODE", "FENCE", "KEY", "OWNER", "DETAILS"],
                events.iter().map(row),
            ),
        })?;
        if self.limit.is_none() && !list["next_cursor"].is_null() {
            output::say("there are older events: use --since or --limit");
        }
        Ok(())
    }

    fn filter(&self) -> Value {
        let Self { name, prefix, since, kind, .. } = self;
        given(json!({ "name": name, "prefix": prefix, "since": since, "type": kind }))
    }

    /// Once the service has answered, outages are retried without end.
    async fn follow(&self, client: &Client) -> Result<(), Failure> {
        let (mut pause, mut last_id) = (Backoff::default(), Vec::new());
        let limit = WaitLimit::new(None, client.retry_for);
        loop {
            let mut request = client.request(Method::GET, &["events"]).query(&self.filter());
            request = request.header(ACCEPT, "text/event-stream");
            if !last_id.is_empty() {
                request = request.header("Last-Event-ID", last_id.as_slice());
            }
            let request = request.timeout(Duration::from_hours(30 * 24));
            let opened = tokio::time::timeout(ANSWER_TIMEOUT, client.open(request)).await;
            let opened = opened.unwrap_or_else(|_| Err(client.too_slow()));
            limit.note(&opened);
            match opened {
                Ok(stream) => {
                    output::say("following events");
                    self.print_stream(stream, &mut last_id).await?;
                    output::say("the stream broke; it will resume where it stopped");
                }
                Err(error) if error.is_transient() && limit.may_retry() => {}
                Err(error) => return Err(error.into()),
            }
            pause.wait().await;
        }
    }

    /// Acts only on whole messages, so that one that is cut short is sent again and printed once.
    async fn print_stream(
        &self,
        mut stream: Response,
        last_id: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let mut unread = Vec::new();
        while let Ok(Ok(Some(chunk))) = tokio::time::timeout(LONGEST_SILENCE, stream.chunk()).await
        {
            unread.extend_from_slice(&chunk);
            while let Some(end) = unread.windows(2).position(|pair| pair == b"\n\n") {
                let message: Vec<u8> = unread.drain(..end + 2).collect();
                let field = |name: &[u8]| {
                    let mut lines = message.split(|&byte| byte == b'\n');
                    lines.find_map(|line| line.strip_prefix(name)).map(<[u8]>::trim_ascii)
                };
                if let Some(id) = field(b"id:") {
                    *last_id = id.to_vec();
                }
                if field(b"event:") == Some(b"gap") {
                    output::say("some events were missed");
                }
                let data = field(b"data:").unwrap_or_default();
                let event: Value = serde_json::from_slice(data).unwrap_or_default();
                if event.get("type").is_some() {
                    self.format.print(&event, || output::escaped(&row(&event).join("  ")))?;
                }
            }
        }
        Ok(())
    }
}

fn row(event: &Value) -> [String; 8] {
    let [at, kind, name, mode, fence, key, owner] = FIELDS.map(|field| cell(&event[field]));
    // An event that is not about a hold has the fence 0.
    let fence = if event["fence"] == 0 { "-".into() } else { fence };
    [at, kind, name, mode, fence, key, owner, details(event)]
}

/// `waited 1m 5s, sequence 41`
fn details(event: &Value) -> String {
    let number = |field| event[field].as_i64().map(|number| format!("{field} {number}"));
    let waited = event["waited_ms"].as_u64().filter(|&ms| ms > 0).map(Duration::from_millis);
    let details = [
        event["reason"].as_str().map(String::from),
        waited.map(|waited| format!("waited {}", output::rounded(waited))),
        number("sequence"),
        number("priority").filter(|_| event["priority"] != 0),
        (event["override_freeze"] == true).then(|| "with --override-freeze".into()),
        event["members"].is_array().then(|| format!("with {}", output::joined(&event["members"]))),
    ];
    details.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
