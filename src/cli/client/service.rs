//! The flags that say how to reach the service.

use std::path::PathBuf;
use std::process;
use std::time::Duration;

use reqwest::Certificate;

use super::Client;
use super::address::Address;
use super::credential::Credential;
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
    /// Read the API key or ID token from this file, afresh for each request
    #[arg(long, global = true, env = "LOCKSTOCK_API_KEY_FILE", value_name = "FILE")]
    api_key_file: Option<String>,
    /// On GitHub Actions: use the job's own ID tokens, made for this audience
    #[arg(long, global = true, env = "LOCKSTOCK_OIDC_AUDIENCE", value_name = "AUDIENCE")]
    oidc_audience: Option<String>,
    /// Trust the CA certificates in this PEM file, in place of the system's
    #[arg(long, global = true, env = "LOCKSTOCK_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// How long to keep trying when the service does not answer
    #[arg(long, global = true, env = "LOCKSTOCK_RETRY_FOR", value_name = "DURATION")]
    #[arg(default_value = "3s", value_parser = values::duration)]
    retry_for: Duration,
}

const KEY: &str = "LOCKSTOCK_API_KEY";
const KEY_FILE: &str = "LOCKSTOCK_API_KEY_FILE";
const AUDIENCE: &str = "LOCKSTOCK_OIDC_AUDIENCE";

impl Service {
    /// The ways to identify the caller that were given, by their variables. A flag overrules the variables.
    fn identities(&self) -> Vec<(&'static str, &str)> {
        let all =
            [(KEY, &self.api_key), (KEY_FILE, &self.api_key_file), (AUDIENCE, &self.oidc_audience)];
        let given =
            all.into_iter().filter_map(|(variable, value)| Some((variable, value.as_deref()?)));
        let (variables, flags): (Vec<_>, Vec<_>) = given
            .filter(|(_, value)| !value.trim().is_empty())
            .partition(|(variable, value)| std::env::var(variable).is_ok_and(|its| its == *value));
        if flags.is_empty() { variables } else { flags }
    }

    fn credential(&self) -> Result<Credential, Failure> {
        match self.identities()[..] {
            [] => Ok(Credential::None),
            [(KEY, key)] if key.trim().contains(char::is_control) => {
                Err(Failure::new(USAGE, "the API key has a control character in it"))
            }
            [(KEY, key)] => Ok(Credential::Key(key.trim().into())),
            [(KEY_FILE, path)] => Credential::from_file(path.into()),
            [(_, audience)] => Credential::from_github(audience.trim()),
            [(first, _), (second, _), ..] => Err(Failure::new(
                USAGE,
                format!("give only one of {first} and {second}, or of their flags"),
            )),
        }
    }

    pub fn client(&self) -> Result<Client, Failure> {
        let credential = self.credential()?;
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("lockstock/", env!("CARGO_PKG_VERSION")))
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
        Ok(Client { http, base, credential, retry_for: self.retry_for })
    }

    /// Lets a `lockstock` that `command` runs reach the same service.
    pub fn pass_to(&self, command: &mut process::Command) {
        command.env("LOCKSTOCK_URL", &self.url.given);
        command.env_remove(KEY).env_remove(KEY_FILE).env_remove(AUDIENCE);
        for (variable, value) in self.identities() {
            match std::path::absolute(value) {
                Ok(path) if variable == KEY_FILE => command.env(variable, path),
                _ => command.env(variable, value),
            };
        }
        let ca_cert = self.ca_cert.iter().flat_map(std::path::absolute);
        command.envs(ca_cert.map(|path| ("LOCKSTOCK_CA_CERT", path)));
    }
}
