//! `lockstock evict`: an admin removes a holder or a waiter.

use reqwest::Method;
use serde_json::json;

use crate::cli::client::Service;
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format};
use crate::cli::values;

/// Take a lock from its holder, or remove a waiter (needs an admin key)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock status deploy             # shows the ids
  lockstock evict deploy --id 5f1c09a2
  lockstock evict deploy --all")]
#[command(group = clap::ArgGroup::new("whom").required(true))]
pub struct Evict {
    /// The lock
    #[arg(value_parser = values::name)]
    name: String,
    /// The holder or waiter, as `status NAME` shows it
    #[arg(long, group = "whom", allow_hyphen_values = true)]
    id: Option<String>,
    /// Every holder
    #[arg(long, group = "whom")]
    all: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Evict {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        let fields = json!({ "id": self.id, "all": self.all.then_some(true) });
        let request = client.request(Method::POST, &["locks", &self.name, "evict"]).json(&fields);
        let answer = client.change(request).await?;
        let name = output::escaped(&self.name);
        self.format.print(&answer, || format!("evicted {} from {name}", answer["evicted"]))
    }
}
