//! The history of locks, recent and live.

use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;

use crate::cli::client::{ANSWER_TIMEOUT, Backoff, Client, Service};
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format, cell, items, table};
use crate::cli::values;

/// A live stream is never silent for over 15 s, so after this long its connection is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);
const FIELDS: [&str; 7] = ["at", "type", "name", "mode", "fence", "actor", "owner"];

/// Show recent grants, releases, expiries and evictions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock events deploy --limit 10
  lockstock events --prefix ci: --follow --json")]
pub struct Events {
    /// Only the events of this lock
    #[arg(value_parser = values::name)]
    name: Option<String>,
    /// Only those of the locks whose names start with this
    #[arg(long, conflicts_with = "name")]
    prefix: Option<String>,
    /// How many to show, newest first [default: 100]
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    limit: Option<u32>,
    /// Print new events as they happen, one a line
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
        let list = client.send(self.request(&client).query(&[("limit", self.limit)])).await?;
        self.format.print(&list, || match items(&list["items"]) {
            [] => "no events".into(),
            events => table(
                ["AT", "EVENT", "NAME", "MODE", "FENCE", "KEY", "OWNER"],
                events.iter().map(|event| FIELDS.map(|field| cell(&event[field]))),
            ),
        })
    }

    fn request(&self, client: &Client) -> RequestBuilder {
        let filter = [("name", &self.name), ("prefix", &self.prefix)];
        client.request(Method::GET, &["events"]).query(&filter)
    }

    async fn follow(&self, client: &Client) -> Result<(), Failure> {
        // A wrong address or key fails here. Later outages are retried without end.
        client.send(self.request(client).query(&[("limit", 1)])).await?;
        let mut pause = Backoff::default();
        loop {
            let request = self.request(client).header(ACCEPT, "text/event-stream");
            let request = request.timeout(Duration::from_hours(30 * 24));
            match tokio::time::timeout(ANSWER_TIMEOUT, client.open(request)).await {
                Ok(Ok(stream)) => {
                    output::say("following events");
                    self.print_stream(stream).await?;
                    output::say("the stream broke; events are missed until it is back");
                }
                Ok(Err(error)) if !error.is_transient() => return Err(error.into()),
                _ => {}
            }
            pause.wait().await;
        }
    }

    async fn print_stream(&self, mut stream: Response) -> Result<(), Failure> {
        let mut unread = Vec::new();
        while let Ok(Ok(Some(chunk))) = tokio::time::timeout(LONGEST_SILENCE, stream.chunk()).await
        {
            unread.extend_from_slice(&chunk);
            while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = unread.drain(..=end).collect();
                if line.strip_prefix(b"event:").is_some_and(|name| name.trim_ascii() == b"gap") {
                    output::say("some events were missed");
                }
                let data = line.strip_prefix(b"data:").unwrap_or_default();
                let event: Value = serde_json::from_slice(data).unwrap_or_default();
                if event.get("type").is_some() {
                    let cells = FIELDS.map(|field| cell(&event[field]));
                    self.format.print(&event, || output::escaped(&cells.join("  ")))?;
                }
            }
        }
        Ok(())
    }
}
