//! `lockstock latch`: waiting until several jobs have finished.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::client::{ANSWER_TIMEOUT, Answer, Client, Error, WaitLimit};
use super::failure::Failure;
use super::output::{self, Format, cell, rounded_ms};
use super::values;
use crate::api::{Code, LatchView};

/// Keeps a wait that fails at once, as on an overloaded service, from spinning.
const PAUSE: Duration = Duration::from_millis(200);

/// Wait until several jobs have finished
#[derive(clap::Args)]
#[command(alias = "latches")]
#[command(after_help = "Examples:
  lockstock latch create tests 8
  lockstock latch count-down tests --party \"shard-$CI_NODE_INDEX\"
  lockstock latch wait tests --wait 30m && ./deploy.sh")]
pub struct Latch {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a latch, which opens when it has been counted down to 0
    Create {
        /// The latch
        #[arg(value_parser = values::name)]
        name: String,
        /// Where the count starts
        count: u32,
        /// How long until it disappears [default: 1h]
        #[arg(long, value_name = "DURATION", value_parser = values::duration)]
        ttl: Option<Duration>,
    },
    /// Take one off a latch's count
    CountDown {
        /// The latch
        #[arg(value_parser = values::name)]
        name: String,
        /// Each party counts once, so that a job which runs again does no harm
        #[arg(long)]
        party: Option<String>,
    },
    /// Wait for a latch to open; exits with 75 if it does not in time
    Wait {
        /// The latch
        #[arg(value_parser = values::name)]
        name: String,
        /// Give up after this long [default: wait until the latch disappears]
        #[arg(long, alias = "timeout", value_name = "DURATION", value_parser = values::duration)]
        wait: Option<Duration>,
    },
    /// Show one latch
    Get {
        /// The latch
        #[arg(value_parser = values::name)]
        name: String,
    },
    /// Show all latches
    List {
        /// Only the latches whose names start with this
        #[arg(long)]
        prefix: Option<String>,
    },
    /// Delete a latch
    Delete {
        /// The latch
        #[arg(value_parser = values::name)]
        name: String,
    },
}

impl Latch {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let latch = match self.action {
            Action::Create { name, count, ttl } => {
                let fields = json!({ "count": count, "ttl": ttl.map(values::duration_field) });
                client.put(&["latches", &name], fields).await?
            }
            Action::CountDown { name, party } => {
                client.post(&["latches", &name, "count-down"], json!({ "party": party })).await?
            }
            Action::Wait { name, wait } => wait_until_open(client, &name, wait).await?,
            Action::Get { name } => client.get(&["latches", &name]).await?,
            Action::List { prefix } => {
                let (list, _) =
                    client.list(&["latches"], json!({ "prefix": prefix }), None).await?;
                return format.print(&list, || latch_table(&list));
            }
            Action::Delete { name } => {
                let done = client.delete(&["latches", &name]).await?;
                return format.print(&done, || format!("deleted {}", output::escaped(&name)));
            }
        };
        format.print(&latch, || latch_table(std::slice::from_ref(&latch.value)))
    }
}

async fn wait_until_open(
    client: &Client,
    name: &str,
    wait: Option<Duration>,
) -> Result<Answer<LatchView>, Error> {
    let limit = WaitLimit::new(wait, client.retry_for);
    let ask = |poll: Duration| {
        let request = client.request(Method::GET, &["latches", name, "wait"]);
        let request = request.query(&[("timeout", values::duration_field(poll))]);
        client.try_once(request.timeout(poll + ANSWER_TIMEOUT))
    };
    // Only a request that does not wait decides, since a proxy may cut any other.
    loop {
        match limit.retry(|| ask(Duration::ZERO)).await {
            Err(error) if error.is(Code::LatchClosed) && !limit.left().is_zero() => {}
            answer => return answer,
        }
        if let Ok(open) = ask(limit.next_poll()).await {
            return Ok(open);
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn latch_table(latches: &[LatchView]) -> String {
    output::list(latches, "no latches", ["LATCH", "STATE", "REMAINING", "TTL"], |latch| {
        let state = if latch.open { "open" } else { "closed" };
        [cell(&latch.name), state.into(), cell(latch.remaining), rounded_ms(latch.ttl_ms)]
    })
}
