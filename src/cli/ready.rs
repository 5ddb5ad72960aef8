//! `lockstock ready`: a health check for images without curl.

use reqwest::Method;

use super::client::Service;
use super::failure::Failure;
use super::output;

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
        let client = self.service.client()?;
        client.send(client.request(Method::GET, &["readyz"])).await?;
        output::write(b"ready\n")
    }
}
