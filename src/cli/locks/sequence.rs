//! `lockstock forget-sequence`: lets low numbers in again.

use reqwest::Method;

use crate::cli::client::Service;
use crate::cli::failure::Failure;
use crate::cli::output::{self, Format};
use crate::cli::values;

/// Forget the highest --sequence that a lock has granted (needs an admin key)
#[derive(clap::Args)]
#[command(after_help = "Example:
  lockstock forget-sequence deploy    # the pipelines are numbered from 1 again")]
pub struct ForgetSequence {
    /// The lock
    #[arg(value_parser = values::name)]
    name: String,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl ForgetSequence {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        let request = client.request(Method::DELETE, &["locks", &self.name, "sequence"]);
        let answer = client.change(request).await?;
        let name = output::escaped(&self.name);
        self.format.print(&answer, || format!("forgot the sequence of {name}"))
    }
}
