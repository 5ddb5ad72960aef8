//! `lockstock evict` and `forget-sequence`: what only an admin may do to one lock.

use serde_json::json;

use crate::api::Eviction;
use crate::cli::client::{Answer, Client};
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format};
use crate::cli::values;

/// Take a lock from its holder, or remove a waiter (needs an admin key)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock status deploy             # shows the ids and fences
  lockstock evict deploy --fence 1798218000123456    # unless that hold has ended meanwhile
  lockstock evict deploy --id 5f1c09a2 --only waiter
  lockstock evict deploy --all")]
#[command(group = clap::ArgGroup::new("whom").required(true).multiple(true))]
pub struct Evict {
    /// The lock
    #[arg(value_parser = values::name)]
    name: String,
    /// The holder or waiter, as `status NAME` shows it
    #[arg(long, group = "whom", allow_hyphen_values = true)]
    id: Option<String>,
    /// Every holder
    #[arg(long, group = "whom", conflicts_with = "id")]
    all: bool,
    /// The hold with this fence
    #[arg(long, group = "whom")]
    fence: Option<u64>,
    /// Do nothing unless it is of this kind
    #[arg(long, value_parser = ["holder", "waiter"], ignore_case = true)]
    only: Option<String>,
    /// Why, for the event
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Evict {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let Self { name, id, all, fence, only, note } = self;
        let fields = json!({ "id": id, "all": all.then_some(true), "fence": fence, "only": only, "note": note });
        let answer: Answer<Eviction> = client.post(&["locks", &name, "evict"], fields).await?;
        let name = output::escaped(&name);
        format.print(&answer, || format!("evicted {} from {name}", answer.evicted))
    }
}

/// Forget the highest --sequence that a lock has granted (needs an admin key)
#[derive(clap::Args)]
#[command(after_help = "Example:
  lockstock forget-sequence deploy    # the pipelines are numbered from 1 again")]
pub struct ForgetSequence {
    /// The lock
    #[arg(value_parser = values::name)]
    name: String,
}

impl ForgetSequence {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let answer = client.delete(&["locks", &self.name, "sequence"]).await?;
        let name = output::escaped(&self.name);
        format.print(&answer, || format!("forgot the sequence of {name}"))
    }
}
