//! One step of a lock's life at a time, for holds that span several commands.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::claim::{self, Claim, Identity, Wanted};
use super::client::{Client, Service};
use super::failure::Failure;
use super::output::{self, Format, cell, items, plural};
use super::signals::Signals;
use super::values;

/// Take a lock and print its token
///
/// Nothing renews the lock after this command ends, so choose a --ttl that covers the work, or call
/// `renew`. Where one command does all the work, `run` is safer.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  token=$(lockstock acquire deploy --ttl 30m --wait 20m)
  lockstock release deploy --token \"$token\"

  export LOCKSTOCK_TOKEN=\"job-$CI_JOB_ID\"    # your own: later steps need nothing passed along
  lockstock acquire deploy --ttl 30m --json | jq .fence
  lockstock release deploy")]
pub struct Acquire {
    #[command(flatten)]
    wanted: Wanted,
    /// Your own token, unique to this job [default: a random one]
    #[arg(long, env = "LOCKSTOCK_TOKEN", hide_env_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    token: Option<String>,
    /// If the token holds the lock already, count one more hold, which needs one more release
    #[arg(long, requires = "token")]
    reenter: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Acquire {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        let names = &self.wanted.names;
        // Every process under a `run` inherits its token. If they took other locks with it, they
        // would not exclude each other.
        let enclosing = claim::enclosing_holds();
        let is_inherited = enclosing.values().any(|held| Some(held) == self.token.as_ref());
        let brought = self.token.filter(|token| {
            !is_inherited || names.iter().all(|name| enclosing.get(name) == Some(token))
        });
        let earlier = match &brought {
            Some(token) => names.iter().map(|name| (name.clone(), token.clone())).collect(),
            None => BTreeMap::new(),
        };
        let token = brought.unwrap_or_else(crate::ids::random_id);
        // `release` would not take the count off again.
        let reenter = self.reenter && !is_inherited;
        let identity = Identity { token: token.clone(), earlier, reenter };
        let ttl = self.wanted.ttl.unwrap_or(claim::DEFAULT_TTL);
        let mut claim = Claim::new(&client, &self.wanted, identity, ttl);
        let lease = claim.take(Duration::ZERO, &mut Signals::catch()?).await?;

        if !self.wanted.quiet && !self.format.json {
            lease.grants.iter().for_each(|grant| output::say(&describe(grant)));
        }
        let answer = match names.len() {
            1 => lease.grants[0].clone(),
            _ => json!({ "token": token, "locks": lease.grants }),
        };
        let printed = self.format.print(&answer, || token);
        if printed.is_err() {
            // Nobody has learnt the token, so nobody else could release.
            claim.abandon().await;
        }
        printed
    }
}

fn describe(grant: &Value) -> String {
    let slot = grant["slot"].as_u64().map(|slot| format!(", slot {slot}")).unwrap_or_default();
    let (name, lease) = (cell(&grant["name"]), output::lease_left(grant));
    format!("holding {name} for {lease}, fence {}{slot}", grant["fence"])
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
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl Held {
    fn request(&self, client: &Client, action: &str, mut fields: Value) -> RequestBuilder {
        let request = match (&self.names[..], action) {
            ([name], "release") => client.request(Method::DELETE, &["locks", name]).query(&fields),
            ([name], _) => client.request(Method::POST, &["locks", name, action]).json(&fields),
            (names, _) => {
                fields["names"] = names.into();
                client.request(Method::POST, &["multi-locks", action]).json(&fields)
            }
        };
        request.header("Lock-Token", &self.token)
    }

    fn print(&self, answer: &Value, describe: fn(&Value) -> String) -> Result<(), Failure> {
        let locks = answer.get("locks").map_or(std::slice::from_ref(answer), items);
        let lines = locks.iter().map(|lock| output::harmless(&describe(lock)) + "\n");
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
        let fields = json!({ "ttl": self.ttl.map(values::wire) });
        let answer = client.send(self.held.request(&client, "renew", fields)).await?;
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
        // A script that locks for itself may be wrapped in `run`, whose command is still at work.
        let (enclosing, Held { names, token, .. }) = (claim::enclosing_holds(), &mut self.held);
        for name in names.extract_if(.., |name| enclosing.get(name) == Some(token)) {
            output::say(&format!("{name} is left to the enclosing run"));
        }
        if names.is_empty() {
            return self.held.print(&json!({ "locks": [] }), describe);
        }
        let client = self.held.service.client()?;
        let mut fields = json!({ "all": self.all });
        if let Some(mode) = self.mode {
            fields["mode"] = mode.into();
        }
        let answer = client.change(self.held.request(&client, "release", fields)).await?;
        self.held.print(&answer, |lock| match (cell(&lock["name"]), &lock["count"]) {
            (name, count) if count == 0 => format!("released {name}"),
            (name, count) => format!("still holding {name}: {} left", plural(count, "hold")),
        })
    }
}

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
        let name = output::harmless(&self.name);
        self.format.print(&answer, || format!("evicted {} from {name}", answer["evicted"]))
    }
}
