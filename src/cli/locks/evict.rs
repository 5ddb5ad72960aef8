//! `lockstock evict`: an admin removes a holder or a waiter.

use reqwest::Method;
use serde_json::json;

use crate::cli::client::{Service, given};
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
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Evict {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        let fields = given(
            json!({ "id": self.id, "all": self.all.then_some(true), "fence": self.fence, "only": self.only }),
        );
        let request = client.request(Method::POST, &["locks", &self.name, "evict"]).json(&fields);
        let answer = client.change(request).await?;
        let name = output::escaped(&self.name);
        self.format.print(&answer, || format!("evicted {} from {name}", answer["evicted"]))
    }
}
