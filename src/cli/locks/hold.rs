//! `lockstock acquire`, `renew` and `release`: a hold that spans several commands.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::cli::client::{Client, Service};
use crate::cli::failure::Failure;
use crate::cli::lock_set::{self, LockOptions, LockSet, Tokens};
use crate::cli::output::{self, Format, cell, items, plural};
use crate::cli::signals::Signals;
use crate::cli::values;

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
    options: LockOptions,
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
        let names = &self.options.names;
        // Every process under a `run` inherits its token. If they took other locks with it, they
        // would not exclude each other.
        let enclosing = lock_set::enclosing_holds();
        let is_inherited = enclosing.values().any(|held| Some(held) == self.token.as_ref());
        let own_token = self.token.filter(|token| {
            !is_inherited || names.iter().all(|name| enclosing.get(name) == Some(token))
        });
        let earlier = match &own_token {
            Some(token) => names.iter().map(|name| (name.clone(), token.clone())).collect(),
            None => BTreeMap::new(),
        };
        let token = own_token.unwrap_or_else(crate::ids::random_id);
        // `release` leaves an inherited hold alone, so a re-entry of it would never be undone.
        let reenter = self.reenter && !is_inherited;
        let tokens = Tokens { token: token.clone(), earlier, reenter };
        let ttl = self.options.ttl.unwrap_or(lock_set::DEFAULT_TTL);
        let mut lock_set = LockSet::new(&client, &self.options, tokens, ttl);
        let lease = lock_set.acquire(Duration::ZERO, &mut Signals::catch()?).await?;

        if !self.options.quiet && !self.format.json {
            lease.grants.iter().for_each(|grant| output::say(&describe(grant)));
        }
        let answer = match names.len() {
            1 => lease.grants[0].clone(),
            _ => json!({ "token": token, "locks": lease.grants }),
        };
        let printed = self.format.print(&answer, || token);
        if printed.is_err() {
            // The token was not printed, so nobody else could release the locks.
            lock_set.abandon().await;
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
        // A lock that an enclosing `run` holds stays held, because its command is still running.
        let (enclosing, Held { names, token, .. }) = (lock_set::enclosing_holds(), &mut self.held);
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
