//! The history of locks, recent and live.

use std::pin::pin;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::header::{ACCEPT, RETRY_AFTER};
use reqwest::{Method, Response};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use tokio::time::timeout;

use super::event_csv;
use crate::api::{EVENT_TYPES, EventDetails, LockEvent};
use crate::cli::client::{ANSWER_TIMEOUT, Answer, Backoff, Client, WaitLimit, query_pairs};
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format, cell, or_dash};
use crate::cli::values;

/// A live stream is never silent for over 15 s, so after this long its connection is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);
const DEFAULT_LIMIT: u64 = 100;

/// Show who held a lock, who waited, who froze, evicted and overrode
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock events deploy --since 7d
  lockstock events deploy --type granted --limit 1    # who deployed last
  lockstock events --since 30d --type granted,frozen,lifted,evicted --csv > month.csv
  lockstock events --since 30d --overrides
  lockstock events --prefix ci: --follow --json")]
pub struct Events {
    /// Only the events of this lock, and the freezes that covered it
    #[arg(value_parser = values::name)]
    name: Option<String>,
    /// Only those of the locks whose names start with this
    #[arg(long, conflicts_with = "name")]
    prefix: Option<String>,
    /// Only those since then: a duration such as 7d, or an instant such as 2026-03-01T00:00:00Z
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only those before then
    #[arg(long, value_name = "WHEN", conflicts_with = "follow")]
    until: Option<String>,
    /// Only those of these kinds. Repeat it, or separate them with commas
    #[arg(long = "type", value_name = "TYPE", ignore_case = true, value_parser = EVENT_TYPES, value_delimiter = ',')]
    kinds: Vec<String>,
    /// Only what the API key with this name did
    #[arg(long, value_name = "KEY")]
    actor: Option<String>,
    /// Only the grants that passed a freeze
    #[arg(long, conflicts_with_all = ["kinds", "limit"])]
    overrides: bool,
    /// How many to show, newest first [default: 100, or all with --since or --overrides]
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    limit: Option<u64>,
    /// Print CSV, for a spreadsheet
    #[arg(long, conflicts_with_all = ["follow", "json"])]
    csv: bool,
    /// Print new events as they happen, one a line, after those of --since
    #[arg(long, short)]
    follow: bool,
}

impl Events {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        if self.follow {
            return self.follow(client, format).await;
        }
        let limit =
            self.limit.or((self.since.is_none() && !self.overrides).then_some(DEFAULT_LIMIT));
        let (mut events, mut json) = (Vec::new(), Vec::new());
        let mut csv_header = self.csv.then_some(event_csv::HEADER);
        let take = |mut page: Vec<Answer<LockEvent>>| {
            page.retain(|event| self.wants(event));
            if self.csv {
                output::write(csv_header.take().unwrap_or_default().as_bytes())?;
                return output::write(&event_csv::rows(page.iter().map(|event| &event.value)));
            }
            for event in page {
                json.push(event.json);
                events.push(event.value);
            }
            Ok(())
        };
        let rest = client.pages(&["events"], self.filter(), limit, take).await?;
        if !self.csv {
            let headings = ["AT", "EVENT", "NAME", "MODE", "FENCE", "KEY", "OWNER", "DETAILS"];
            let answer = json!({ "items": json, "next_cursor": rest });
            format.print(&answer, || output::list(&events, "no events", headings, row))?;
        }
        if self.limit.is_none() && rest.is_some() {
            output::say("there are older events: use --since or --limit");
        }
        Ok(())
    }

    fn filter(&self) -> Value {
        let Self { name, prefix, since, until, actor, .. } = self;
        let kinds = if self.overrides { json!(["granted"]) } else { json!(self.kinds) };
        json!({ "name": name, "prefix": prefix, "since": since, "until": until, "actor": actor, "type": kinds })
    }

    fn wants(&self, event: &LockEvent) -> bool {
        !self.overrides || event.details.override_freeze == Some(true)
    }

    /// Once the service has answered, outages are retried without end.
    async fn follow(&self, client: &Client, format: &Format) -> Result<(), Failure> {
        let (mut pause, mut last_id) = (Backoff::default(), None);
        let limit = WaitLimit::new(None, client.retry_for);
        loop {
            let mut request =
                client.request(Method::GET, &["events"]).query(&query_pairs(&self.filter()));
            request = request.header(ACCEPT, "text/event-stream");
            if let Some(id) = &last_id {
                request = request.header("Last-Event-ID", id);
            }
            let request = request.timeout(Duration::from_hours(30 * 24));
            let opened = timeout(ANSWER_TIMEOUT, client.open(request)).await;
            let opened = opened.unwrap_or_else(|_| Err(client.too_slow()));
            limit.note(&opened);
            match opened {
                // The service cannot resume the stream yet.
                Ok(stream) if stream.headers().contains_key(RETRY_AFTER) => {}
                Ok(stream) => {
                    output::say("following events");
                    print_stream(stream, |event| self.wants(event), format, &mut last_id).await?;
                    output::say("the stream broke; it will resume where it stopped");
                }
                Err(error) if error.is_transient() && limit.may_retry() => {}
                Err(error) => return Err(error.into()),
            }
            pause.wait().await;
        }
    }
}

/// Acts only on whole messages, so that one that is cut short is sent again and printed once.
async fn print_stream(
    response: Response,
    wants: impl Fn(&LockEvent) -> bool,
    format: &Format,
    last_id: &mut Option<String>,
) -> Result<(), Failure> {
    // The limit is on bytes, because the parser hides the comments that keep a quiet stream alive.
    let chunks = stream::unfold(response, |mut response| async {
        let chunk = timeout(LONGEST_SILENCE, response.chunk()).await.ok()?.transpose()?;
        Some((chunk, response))
    });
    let mut messages = pin!(SseByteStream::new(chunks));
    while let Some(Ok(message)) = messages.next().await {
        *last_id = message.id.or(last_id.take());
        match (message.event.as_deref(), message.data) {
            (Some("gap"), _) => output::say("some events were missed"),
            (None, Some(data)) => match serde_json::from_str::<Answer<LockEvent>>(&data) {
                Ok(event) if !wants(&event) => {}
                Ok(event) => format.print(&event, || output::escaped(&row(&event).join("  ")))?,
                Err(error) => output::say(&format!("an event cannot be read: {error}")),
            },
            _ => {}
        }
    }
    Ok(())
}

fn row(LockEvent { at, details: event, .. }: &LockEvent) -> [String; 8] {
    let [kind, name, mode] = [&event.kind, &event.name, &event.mode]
        .map(|it| if it.is_empty() { "-".into() } else { cell(it) });
    // An event that is not about a hold has the fence 0.
    let fence = or_dash(&(event.fence > 0).then_some(event.fence));
    [
        cell(at),
        kind,
        name,
        mode,
        fence,
        or_dash(&event.actor),
        or_dash(&event.owner),
        details(event),
    ]
}

/// `waited 1m 5s, sequence 41`
fn details(event: &EventDetails) -> String {
    let details = [
        event.reason.clone(),
        event.waited_ms.filter(|&ms| ms > 0).map(|ms| format!("waited {}", output::rounded_ms(ms))),
        event.sequence.map(|sequence| format!("sequence {sequence}")),
        event.priority.filter(|&it| it != 0).map(|priority| format!("priority {priority}")),
        event.override_freeze.map(|_| "with --override-freeze".into()),
        event.freeze.as_ref().map(|reason| format!("passed {reason:?}")),
        event
            .starts_at
            .zip(event.expires_at)
            .map(|(from, until)| format!("from {from} until {until}")),
        event.size.map(|size| output::plural(size, "member")),
        event.members.as_ref().map(|members| format!("with {}", output::joined(members))),
        event.subject.as_ref().map(|subject| format!("as {subject}")),
        event.note.as_ref().map(|note| format!("note: {note}")),
    ];
    details.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
