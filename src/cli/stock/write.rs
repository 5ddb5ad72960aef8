//! The flags that the commands which change stock share, and sending such a change.

use reqwest::RequestBuilder;
use reqwest::header::IF_MATCH;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cli::client::{Client, given};
use crate::cli::failure::{Failure, USAGE};
use crate::cli::values;

#[derive(clap::Args)]
pub struct Labels {
    /// Your id for this change, such as an order's. The ledger shows it
    #[arg(long, value_name = "TEXT")]
    reference: Option<String>,
    /// Why, for people. The ledger shows it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Labels {
    /// Adds the labels to `fields`, and leaves out those that were not given.
    pub fn with(&self, mut fields: Value) -> Value {
        (fields["reference"], fields["reason"]) = (json!(self.reference), json!(self.reason));
        given(fields)
    }
}

#[derive(clap::Args)]
pub struct Write {
    #[command(flatten)]
    pub labels: Labels,
    /// Commands with the same key have one effect between them [default: a random one]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl Write {
    pub async fn send<T: DeserializeOwned>(
        self,
        client: &Client,
        request: RequestBuilder,
        fields: Value,
    ) -> Result<T, Failure> {
        let key = self.idempotency_key.unwrap_or_else(crate::ids::random_id);
        let request = request.json(&self.labels.with(fields)).header("Idempotency-Key", &key);
        client.send(request).await.map_err(|mut error| {
            if error.may_be_applied() {
                error.detail += &format!("; to repeat this safely, use --idempotency-key {key}");
            }
            error.into()
        })
    }
}

#[derive(clap::Args)]
pub struct UnderLock {
    /// Only while the token holds this lock
    #[arg(long, value_name = "NAME", value_parser = values::name, requires = "token")]
    lock: Option<String>,
    /// The token that holds --lock. `lockstock run` sets the variable
    #[arg(long, env = "LOCKSTOCK_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

impl UnderLock {
    pub fn with(&self, mut fields: Value) -> Value {
        if self.lock.is_some() {
            (fields["lock"], fields["token"]) = (json!(self.lock), json!(self.token));
        }
        fields
    }
}

pub fn if_version(request: RequestBuilder, version: Option<u64>) -> RequestBuilder {
    match version {
        Some(version) => request.header(IF_MATCH, format!("\"{version}\"")),
        None => request,
    }
}

/// Reads `mug 2 tea -1` as items, each with its number in `field`. None if there are no words.
pub fn items(words: &[String], field: &str) -> Result<Option<Vec<Value>>, Failure> {
    let item = |pair: &[String]| {
        let number = pair.get(1).and_then(|number| crate::written::signed_number(number, false));
        let why = || format!("{:?} needs a whole number after it, as in: mug 2 tea 1", pair[0]);
        Ok(json!({ "sku": pair[0], field: number.ok_or_else(|| Failure::new(USAGE, why()))? }))
    };
    (!words.is_empty()).then(|| words.chunks(2).map(item).collect()).transpose()
}
