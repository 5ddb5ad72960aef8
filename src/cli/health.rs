//! `lockstock ready`, `halted` and `resume`: whether the service and its store work.

use serde_json::{Value, json};

use super::client::{Answer, Client, Service};
use super::failure::Failure;
use super::output::{self, Format};
use crate::api::HaltView;

/// Exit with 0 if the service and its store answer, and with 69 if not
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock ready --retry-for 0      # a health check
  lockstock ready --retry-for 30s    # wait for a service that is starting")]
pub struct Ready {
    #[command(flatten)]
    service: Service,
}

impl Ready {
    pub async fn execute(self) -> Result<(), Failure> {
        self.service.client()?.get::<Value>(&["readyz"]).await?;
        output::write(b"ready\n")
    }
}

/// Say whether the store is halted, and what it has lost
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock halted
  lockstock halted --json")]
pub struct Halted {}

impl Halted {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let halt: Answer<HaltView> = client.get(&["halt"]).await?;
        let detail = halt.detail.as_deref().unwrap_or("the store is not halted");
        format.print(&halt, || detail.to_owned())
    }
}

/// Let a store that has lost writes grant and sell again (needs an admin key)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock halted                     # what was lost
  lockstock stock import count.csv     # put the stock right
  lockstock resume")]
pub struct Resume {
    /// What was put right, for the event
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Resume {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let done: Value = client.post(&["resume"], json!({ "note": self.note })).await?;
        format.print(&done, || "the store is not halted now".into())
    }
}
