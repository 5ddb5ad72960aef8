//! `lockstock renew` and `release`: the later steps of a hold that spans several commands.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value, json};

use crate::api::{Grant, HoldsLeft, LockView};
use crate::cli::client::{Answer, Client, given};
use crate::cli::failure::{Failure, USAGE};
use crate::cli::output::{self, Format, cell, joined, plural};
use crate::cli::{lock_set, values};

pub fn describe(Grant { name, hold, .. }: &Grant) -> String {
    let slot = hold.slot.map(|slot| format!(", slot {slot}")).unwrap_or_default();
    let members = hold.members.as_ref().map(|members| format!(", with {}", joined(members)));
    let (name, lease) = (cell(name), output::rounded_ms(hold.ttl_ms));
    format!("holding {name} for {lease}, fence {}{slot}{}", hold.fence, members.unwrap_or_default())
}

/// The answer about several locks, or about one.
#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Locks<T> {
    Several { locks: Vec<T> },
    One(T),
}

impl<T> Locks<T> {
    fn lines(&self, describe: fn(&T) -> String) -> String {
        let locks = match self {
            Self::Several { locks } => locks,
            Self::One(lock) => std::slice::from_ref(lock),
        };
        locks.iter().map(|lock| output::escaped(&describe(lock)) + "\n").collect()
    }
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
            let view: LockView = client.send(request.header("Lock-Token", &self.token)).await?;
            let own = view.holders.iter().find(|holder| holder.mine);
            fences.extend(own.map(|holder| (name.clone(), holder.hold.fence.into())));
        }
        Ok(fences)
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
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let fields = json!({ "ttl": self.ttl.map(values::duration_field) });
        let request = self.held.request(client, "renew", fields).await?;
        let answer: Answer<Locks<Grant>> = client.send(request).await?;
        format.print(&answer, || answer.lines(describe))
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
    /// A remark for the event
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    held: Held,
}

impl Release {
    pub async fn execute(mut self, client: &Client, format: &Format) -> Result<(), Failure> {
        // A lock that an enclosing `run` holds stays held, because its command is still running.
        let (enclosing, Held { names, token, .. }) = (lock_set::enclosing_holds(), &mut self.held);
        for name in names.extract_if(.., |name| enclosing.get(name) == Some(token)) {
            output::say(&format!("{name} is left to the enclosing run"));
        }
        if names.is_empty() {
            return format.print(&json!({ "locks": [] }), String::new);
        }
        let fields = json!({ "all": self.all, "mode": self.mode, "note": self.note });
        let request = self.held.request(client, "release", fields).await?;
        let answer: Answer<Locks<HoldsLeft>> = client.change(request).await?;
        let describe = |lock: &HoldsLeft| match lock.count {
            0 => format!("released {}", cell(&lock.name)),
            count => format!("still holding {}: {} left", cell(&lock.name), plural(count, "hold")),
        };
        format.print(&answer, || answer.lines(describe))
    }
}
