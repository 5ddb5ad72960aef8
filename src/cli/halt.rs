//! `lockstock halted` and `lockstock resume`: the halt of a store that has lost writes.

use reqwest::Method;

use super::client::Service;
use super::failure::Failure;
use super::output::Format;

/// Say whether the store is halted, and what it has lost
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock halted
  lockstock halted --json")]
pub struct Halted {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Halted {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        let halt = client.send(client.request(Method::GET, &["halt"])).await?;
        let detail = halt["detail"].as_str().unwrap_or("the store is not halted");
        self.format.print(&halt, || detail.to_owned())
    }
}

/// Let a store that has lost writes grant and sell again (needs an admin key)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock halted                     # what was lost
  lockstock stock import count.csv     # put the stock right
  lockstock resume")]
pub struct Resume {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Resume {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        let done = client.change(client.request(Method::POST, &["resume"])).await?;
        self.format.print(&done, || "the store is not halted now".into())
    }
}
