//! Taking a set of locks, and giving them back. Shared by `run` and `acquire`.
//!
//! Names are taken one at a time, in the sorted order that the service uses too, so callers cannot
//! deadlock. `/multi-locks` would not do: it keeps no place in a queue when a connection is cut, and
//! has one token, where a nested `run` needs one for each enclosing `run`.

mod lease;
mod progress;
mod queue;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

pub use lease::{Lease, Renewer, Terms};

use super::client::{Client, Error};
use super::failure::{BUSY, Failure, LOST, UNAVAILABLE, USAGE};
use super::signals::{Received, Signals};
use super::{output, values};
use queue::Patience;

pub const DEFAULT_TTL: Duration = Duration::from_secs(30);
/// The variable in which `run` tells nested commands what it holds: JSON, from name to token.
pub const HELD_VARIABLE: &str = "LOCKSTOCK_HELD";
/// How often to start over after losing one lock before all were confirmed.
const FRESH_STARTS: usize = 5;
/// A caller that is giving up does not wait long to say so: its places and leases lapse anyway.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Wanted {
    /// The locks to take: all of them, or none
    #[arg(required = true, num_args = 1..=64, value_name = "NAME", value_parser = values::name)]
    pub names: Vec<String>,
    /// Give up after this long; 0 tries once [default: wait without end]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    wait: Option<Duration>,
    /// The lease: how long the lock stays held with no renewal [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub ttl: Option<Duration>,
    /// Share the lock with other --shared holders, as readers do
    #[arg(long)]
    shared: bool,
    /// Admit N holders at once, each with a slot from 0 to N-1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    slots: Option<u16>,
    /// The label that others see [default: the CI job's URL, or user, host and pid]
    #[arg(long, env = "LOCKSTOCK_OWNER")]
    owner: Option<String>,
    /// The exit status when the lock is not granted in time
    #[arg(long, value_name = "STATUS", default_value_t = BUSY)]
    busy_exit: u8,
    /// Do not report on the wait
    #[arg(long, short)]
    pub quiet: bool,
}

impl Wanted {
    fn mode(&self) -> &'static str {
        if self.shared || self.slots.is_some() { "shared" } else { "exclusive" }
    }
}

/// Whose name the locks are taken in.
pub struct Identity {
    /// The token for every lock that `earlier` does not turn out to hold.
    pub token: String,
    /// Tokens that may hold a name already.
    pub earlier: BTreeMap<String, String>,
    /// Whether such a hold is counted once more, or only repeated.
    pub reenter: bool,
}

/// What the enclosing `run` commands hold.
pub fn enclosing_holds() -> BTreeMap<String, String> {
    env::var(HELD_VARIABLE)
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

#[derive(Clone)]
pub struct Hold {
    pub name: String,
    pub token: String,
    /// False where a release would take off a count that is somebody else's.
    ours_to_release: bool,
}

impl Hold {
    fn request(&self, client: &Client, method: Method, action: Option<&str>) -> RequestBuilder {
        let path: Vec<&str> = ["locks", &self.name].into_iter().chain(action).collect();
        client.request(method, &path).header("Lock-Token", &self.token)
    }
}

pub struct Claim<'a> {
    client: &'a Client,
    wanted: &'a Wanted,
    identity: Identity,
    owner: String,
    ttl: Duration,
    /// Each is entered before it is asked for, so that a `take` dropped midway can be undone.
    holds: Vec<Hold>,
}

impl<'a> Claim<'a> {
    pub fn new(client: &'a Client, wanted: &'a Wanted, identity: Identity, ttl: Duration) -> Self {
        let owner = wanted.owner.clone().filter(|owner| !owner.is_empty());
        let owner = owner.unwrap_or_else(default_owner);
        Self { client, wanted, identity, owner, ttl, holds: Vec::new() }
    }

    pub fn holds(&self) -> &[Hold] {
        &self.holds
    }

    /// Waits for every lock, then renews them all: nobody knows when in a wait a lease began.
    /// A failure or a signal leaves nothing taken.
    pub async fn take(
        &mut self,
        at_least: Duration,
        signals: &mut Signals,
    ) -> Result<Lease, Failure> {
        let failure = tokio::select! {
            outcome = self.take_all(at_least) => match outcome {
                Ok(lease) => return Ok(lease),
                Err(failure) => Ok(failure),
            },
            signal = signals.next() => Err(signal),
        };
        self.abandon().await;
        Err(failure.unwrap_or_else(Received::obey))
    }

    async fn take_all(&mut self, at_least: Duration) -> Result<Lease, Failure> {
        if self.wanted.slots.is_some() && self.wanted.names.len() > 1 {
            return Err(Failure::new(USAGE, "--slots takes one name"));
        }
        let patience = Patience::new(self.wanted.wait, self.client.retry_for);
        let mut fresh_starts = 0;
        loop {
            let mut failure = match self.take_each(&patience, at_least).await {
                Ok(lease) => return Ok(lease),
                Err(failure) => failure,
            };
            match failure.status {
                LOST if fresh_starts < FRESH_STARTS => {
                    output::say(&format!("{}; starting over", failure.message));
                    fresh_starts += 1;
                    self.abandon().await;
                    continue;
                }
                BUSY => {
                    failure.status = self.wanted.busy_exit;
                    if self.wanted.quiet {
                        failure.message.clear();
                    }
                }
                LOST | USAGE => {}
                _ => failure.status = UNAVAILABLE,
            }
            return Err(failure);
        }
    }

    async fn take_each(
        &mut self,
        patience: &Patience,
        at_least: Duration,
    ) -> Result<Lease, Failure> {
        let (client, ttl) = (self.client, self.ttl);
        for name in BTreeSet::from_iter(&self.wanted.names) {
            let mut taken = Renewer::new(client, self.holds.clone(), Terms { ttl, until: None });
            let keep_taken = async {
                loop {
                    if let Err(lost) = taken.next().await {
                        return lost;
                    }
                }
            };
            tokio::select! {
                outcome = self.take_one(name, patience) => outcome?,
                lost = keep_taken => return Err(lost),
            }
        }
        let terms = Terms { ttl, until: Some(Instant::now() + at_least) };
        patience
            .insist(|| lease::renew(client, self.holds.clone(), terms))
            .await
            .map_err(Into::into)
    }

    async fn take_one(&mut self, name: &str, patience: &Patience) -> Result<(), Failure> {
        let fields = json!({
            "ttl": values::wire(self.ttl),
            "owner": self.owner,
            "mode": self.wanted.mode(),
            "slots": self.wanted.slots,
        });
        if let Some(token) = self.identity.earlier.get(name) {
            let hold = Hold { name: name.into(), token: token.clone(), ours_to_release: false };
            if let Some(hold) = self.enter_again(hold, fields.clone(), patience).await? {
                self.holds.push(hold);
                return Ok(());
            }
        }
        let token = self.identity.token.clone();
        self.holds.push(Hold { name: name.into(), token, ours_to_release: true });
        let hold = self.holds.last_mut().expect("one was just pushed");
        // A waiter that dies costs the others about what a holder that dies does.
        let keep_place = self.ttl.clamp(Duration::from_secs(10), Duration::from_secs(60));
        queue::wait(self.client, hold, fields, keep_place, patience, self.wanted.quiet).await
    }

    /// Takes the lock again if the token holds it. Otherwise the caller queues like anybody else.
    async fn enter_again(
        &self,
        mut hold: Hold,
        mut fields: Value,
        patience: &Patience,
    ) -> Result<Option<Hold>, Failure> {
        let client = self.client;
        let renew = || client.try_once(hold.request(client, Method::POST, Some("renew")));
        let grant = match patience.insist(renew).await {
            Err(error) if error.is("not_held") => return Ok(None),
            answer => answer?,
        };
        if grant["mode"] != "exclusive" && self.wanted.mode() == "exclusive" {
            let message = format!("{} is held shared, and cannot be upgraded", hold.name);
            return Err(Failure::new(UNAVAILABLE, message));
        }
        if self.identity.reenter {
            fields["reenter"] = true.into();
            match client.change(hold.request(client, Method::POST, None).json(&fields)).await {
                Ok(_) => hold.ours_to_release = true,
                // RedLock counts no re-entries: work under the earlier hold, and leave it be.
                Err(error) if error.is("unsupported") => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Some(hold))
    }

    /// Releases what this claim took, and returns the names for which that failed.
    pub async fn release(&mut self) -> Vec<(String, Error)> {
        let (client, mode, own_token) = (self.client, self.wanted.mode(), &self.identity.token);
        let ours = self.holds.drain(..).filter(|hold| hold.ours_to_release);
        let releases = ours.map(|hold| async move {
            let request = hold.request(client, Method::DELETE, None).query(&[("mode", mode)]);
            let released = client.change(request).await;
            if hold.token == *own_token && released.as_ref().is_ok_and(|left| left["count"] != 0) {
                let name = &hold.name;
                output::say(&format!("{name} stays held: a nested run has not released it"));
            }
            released.err().map(|error| (hold.name, error))
        });
        join_all(releases).await.into_iter().flatten().collect()
    }

    /// Gives up the holds and the place in the queue, as far as that can be done quickly.
    pub async fn abandon(&mut self) {
        let _ = tokio::time::timeout(FAREWELL_TIME, self.release()).await;
    }
}

fn default_owner() -> String {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let github = || {
        let (server, repository) = (variable("GITHUB_SERVER_URL")?, variable("GITHUB_REPOSITORY")?);
        Some(format!("{server}/{repository}/actions/runs/{}", variable("GITHUB_RUN_ID")?))
    };
    let mut owner = github().or_else(|| variable("CI_JOB_URL")).unwrap_or_else(|| {
        let uid = nix::unistd::geteuid();
        let user = nix::unistd::User::from_uid(uid).ok().flatten();
        let user = user.map_or_else(|| uid.to_string(), |user| user.name);
        let host = nix::unistd::gethostname().unwrap_or_default();
        format!("{user}@{} pid {}", host.display(), std::process::id())
    });
    owner.truncate(owner.floor_char_boundary(256));
    owner
}
