//! The flags that say how to reach the service.

use std::path::PathBuf;
use std::process;
use std::time::Duration;

use reqwest::Certificate;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

use super::Client;
use super::address::Address;
use super::error::root_cause;
use crate::cli::failure::{Failure, USAGE};
use crate::cli::values;

/// Shorter than `ANSWER_TIMEOUT`, so that a request that never got a connection is known as unsent.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(next_help_heading = "Service")]
pub struct Service {
    /// Where the service listens
    #[arg(long, global = true, env = "LOCKSTOCK_URL", hide_env_values = true)]
    #[arg(default_value = "http://127.0.0.1:5625", value_parser = Address::parse)]
    url: Address,
    /// API key. Prefer the variable: other users of a machine can see flags
    #[arg(long, global = true, env = "LOCKSTOCK_API_KEY", hide_env_values = true)]
    #[arg(value_name = "KEY")]
    api_key: Option<String>,
    /// Trust the CA certificates in this PEM file, in place of the system's
    #[arg(long, global = true, env = "LOCKSTOCK_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// How long to keep trying when the service does not answer
    #[arg(long, global = true, env = "LOCKSTOCK_RETRY_FOR", value_name = "DURATION")]
    #[arg(default_value = "3s", value_parser = values::duration)]
    retry_for: Duration,
}

impl Service {
    pub fn client(&self) -> Result<Client, Failure> {
        let mut headers = HeaderMap::new();
        if let Some(key) = self.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty()) {
            let mut value = HeaderValue::from_str(&format!("Bearer {key}"))
                .map_err(|_| Failure::new(USAGE, "the API key has a control character in it"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("lockstock/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect would turn a POST into a GET, whose 200 would be mistaken for a grant.
            .redirect(reqwest::redirect::Policy::none());
        if self.url.is_loopback() {
            builder = builder.no_proxy();
        }
        let base = self.url.url.clone();
        if let Some(path) = &self.ca_cert {
            let unusable = |why| Failure::new(USAGE, format!("{}: {why}", path.display()));
            let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
            let roots = Certificate::from_pem_bundle(&pem).unwrap_or_default();
            if roots.is_empty() {
                return Err(unusable("no PEM certificate found".into()));
            }
            builder = builder.tls_certs_only(roots);
        } else if base.scheme() == "http" {
            // The system's roots are slow to load, and a small container has none.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.build().map_err(|error| Failure::new(USAGE, root_cause(&error)))?;
        Ok(Client { http, base, retry_for: self.retry_for })
    }

    /// Lets a `lockstock` that `command` runs reach the same service.
    pub fn pass_to(&self, command: &mut process::Command) {
        command.env("LOCKSTOCK_URL", &self.url.given);
        command.envs(self.api_key.iter().map(|key| ("LOCKSTOCK_API_KEY", key)));
        let ca_cert = self.ca_cert.iter().flat_map(std::path::absolute);
        command.envs(ca_cert.map(|path| ("LOCKSTOCK_CA_CERT", path)));
    }
}
