//! `lockstock renew` and `release`: the later steps of a hold that spans several commands.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value, json};

use crate::cli::client::{Client, Service, given};
use crate::cli::failure::{Failure, USAGE};
use crate::cli::output::{self, Format, cell, items, plural};
use crate::cli::{lock_set, values};

pub fn describe(grant: &Value) -> String {
    let slot = grant["slot"].as_u64().map(|slot| format!(", slot {slot}")).unwrap_or_default();
    let members = grant.get("members").map(|members| format!(", with {}", output::joined(members)));
    let (name, lease) = (cell(&grant["name"]), output::lease_left(grant));
    format!(
        "holding {name} for {lease}, fence {}{slot}{}",
        grant["fence"],
        members.unwrap_or_default()
    )
}

#[derive(clap::Args)]
struct Held {
    /// The locks
    #[arg(required = true, value_name = "NAME", value_parser = values::name)]
    names: Vec<String>,
    /// The token that holds them
    #[arg(long, env = "LOCKSTOCK_TOKEN", hide_env_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    token: String,
    /// Only the hold with this fence; one name only [default: the one that the token has now]
    #[arg(long)]
    fence: Option<u64>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Held {
    async fn request(
        &self,
        client: &Client,
        action: &str,
        mut fields: Value,
    ) -> Result<RequestBuilder, Failure> {
        let mut fences = self.fences(client).await?;
        let request = if let [name] = &self.names[..] {
            fields["fence"] = fences.remove(name).into();
            client.request(Method::POST, &["locks", name, action])
        } else {
            fields["names"] = self.names.clone().into();
            fields["fences"] = fences.into();
            client.request(Method::POST, &["multi-locks", action])
        };
        Ok(request.header("Lock-Token", &self.token).json(&given(fields)))
    }

    /// The fences keep a delayed request off a later hold of the same token. There is none for a
    /// token that only waits, or that is not among the first 100 holders, which a lock shows.
    async fn fences(&self, client: &Client) -> Result<Map<String, Value>, Failure> {
        match (self.fence, &self.names[..]) {
            (Some(fence), [name]) => return Ok(Map::from_iter([(name.clone(), fence.into())])),
            (Some(_), _) => return Err(Failure::new(USAGE, "--fence takes one name")),
            (None, _) => {}
        }
        let mut fences = Map::new();
        for name in &self.names {
            let request = client.request(Method::GET, &["locks", name]);
            let view = client.send(request.header("Lock-Token", &self.token)).await?;
            let own = items(&view["holders"]).iter().find(|holder| holder["mine"] == true);
            fences.extend(own.map(|holder| (name.clone(), holder["fence"].clone())));
        }
        Ok(fences)
    }

    fn print(&self, answer: &Value, describe: fn(&Value) -> String) -> Result<(), Failure> {
        let locks = answer.get("locks").map_or(std::slice::from_ref(answer), items);
        let lines = locks.iter().map(|lock| output::escaped(&describe(lock)) + "\n");
        self.format.print(answer, || lines.collect())
    }
}

/// Extend the lease of a lock that you hold
#[derive(clap::Args)]
#[command(after_help = "Example:
  lockstock renew deploy --token \"$token\" --ttl 30m || exit    # 74: the lock is lost")]
pub struct Renew {
    /// The lease, from now [default: what the acquire asked for]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    ttl: Option<Duration>,
    #[command(flatten)]
    held: Held,
}

impl Renew {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.held.service.client()?;
        let fields = json!({ "ttl": self.ttl.map(values::duration_field) });
        let answer = client.send(self.held.request(&client, "renew", fields).await?).await?;
        self.held.print(&answer, describe)
    }
}

/// Release a lock that you hold
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lockstock release deploy --token \"$token\"
  lockstock release db cache --all    # with the token in LOCKSTOCK_TOKEN")]
pub struct Release {
    /// Take off every re-entry, not only one
    #[arg(long)]
    all: bool,
    /// Which hold to release, where the token has both
    #[arg(long, value_parser = ["exclusive", "shared"], ignore_case = true)]
    mode: Option<String>,
    #[command(flatten)]
    held: Held,
}

impl Release {
    pub async fn execute(mut self) -> Result<(), Failure> {
        // A lock that an enclosing `run` holds stays held, because its command is still running.
        let (enclosing, Held { names, token, .. }) = (lock_set::enclosing_holds(), &mut self.held);
        for name in names.extract_if(.., |name| enclosing.get(name) == Some(token)) {
            output::say(&format!("{name} is left to the enclosing run"));
        }
        if names.is_empty() {
            return self.held.print(&json!({ "locks": [] }), describe);
        }
        let client = self.held.service.client()?;
        let fields = json!({ "all": self.all, "mode": self.mode });
        let answer = client.change(self.held.request(&client, "release", fields).await?).await?;
        self.held.print(&answer, |lock| match (cell(&lock["name"]), &lock["count"]) {
            (name, count) if count == 0 => format!("released {name}"),
            (name, count) => format!("still holding {name}: {} left", plural(count, "hold")),
        })
    }
}
