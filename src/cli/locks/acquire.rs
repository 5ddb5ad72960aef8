//! `lockstock acquire`: the start of a hold that spans several commands.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::hold::describe;
use crate::cli::client::Client;
use crate::cli::failure::Failure;
use crate::cli::lock_set::{self, LockOptions, LockSet, Tokens};
use crate::cli::output::{self, Format};
use crate::cli::signals::Signals;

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
}

impl Acquire {
    pub async fn execute(self, client: &Client, format: &Format) -> Result<(), Failure> {
        let names = self.options.names();
        // Every process under a `run` inherits its token. If they took other locks with it, they
        // would not exclude each other.
        let enclosing = lock_set::enclosing_holds();
        let is_inherited = enclosing.values().any(|held| Some(held) == self.token.as_ref());
        let own_token = self.token.filter(|token| {
            !is_inherited || names.iter().all(|name| enclosing.get(*name) == Some(token))
        });
        let earlier = match &own_token {
            Some(token) => names.iter().map(|name| (name.to_string(), token.clone())).collect(),
            None => BTreeMap::new(),
        };
        let token = own_token.unwrap_or_else(crate::ids::random_id);
        // `release` leaves an inherited hold alone, so a re-entry of it would never be undone.
        let reenter = self.reenter && !is_inherited;
        let tokens = Tokens { token: token.clone(), earlier, reenter, may_lengthen: !is_inherited };
        let ttl = self.options.ttl.unwrap_or(lock_set::DEFAULT_TTL);
        let mut lock_set = LockSet::new(client, &self.options, tokens, ttl);
        let lease = lock_set.acquire(Duration::ZERO, &mut Signals::catch()?).await?;

        if !self.options.quiet && !format.json {
            lease.grants.iter().for_each(|grant| output::say(&describe(grant)));
        }
        let answer = match names.len() {
            1 => json!(lease.grants[0]),
            _ => json!({ "token": token, "locks": lease.grants }),
        };
        let printed = format.print(&answer, || token);
        if printed.is_err() {
            // The token was not printed, so nobody else could release the locks.
            lock_set.abandon().await;
        }
        printed
    }
}
