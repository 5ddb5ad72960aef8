//! Acquiring and releasing a set of locks. Shared by `run` and `acquire`.
//!
//! Names are taken one at a time, in the sorted order that the service uses too, so callers cannot
//! deadlock. `/multi-locks` would not do: it keeps no place in a queue when a connection is cut, and
//! has one token, where a nested `run` needs one for each enclosing `run`.

mod freezes;
mod hold;
mod lease;
mod options;
mod progress;
mod queue;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::future::join_all;

pub use hold::{HELD_VARIABLE, Hold, enclosing_holds};
pub use lease::{Lease, Renewer, renew};
pub use options::LockOptions;

use super::client::{Client, Error, WaitLimit};
use super::failure::{BUSY, Failure, LOST, OUTDATED, UNAVAILABLE, USAGE};
use super::output;
use super::signals::{Received, Signals};
use crate::api::{Code, Grant};
use crate::limits::MIN_TTL_MS;

pub const DEFAULT_TTL: Duration = Duration::from_secs(30);
/// How often to start over after losing one lock before all were confirmed.
const MAX_RESTARTS: usize = 5;
/// How long a failing command tries to release. Its places and leases expire in any case.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);

/// The tokens with which the locks are acquired.
pub struct Tokens {
    /// Used for each name that no token in `earlier` holds.
    pub token: String,
    /// By name, a token that may hold that lock already.
    pub earlier: BTreeMap<String, String>,
    /// Whether to add one to the count of a hold that exists already.
    pub reenter: bool,
    /// Whether such a hold may get a longer lease than it was acquired with. A command that only
    /// borrows a hold must not make it outlast its dead holder for longer.
    pub may_lengthen: bool,
}

pub struct LockSet<'a> {
    client: &'a Client,
    options: &'a LockOptions,
    tokens: Tokens,
    ttl: Duration,
    /// A hold is added before its request is sent, so that an interrupted acquire can be undone.
    holds: Vec<Hold>,
}

impl<'a> LockSet<'a> {
    pub fn new(
        client: &'a Client,
        options: &'a LockOptions,
        tokens: Tokens,
        ttl: Duration,
    ) -> Self {
        Self { client, options, tokens, ttl, holds: Vec::new() }
    }

    pub fn holds(&self) -> &[Hold] {
        &self.holds
    }

    pub fn note_on_release(&mut self, note: &str) {
        self.holds.iter_mut().for_each(|hold| hold.note = Some(note.into()));
    }

    /// Waits for every lock, then renews them all, because a grant does not say when its lease
    /// began. After a failure or a signal, nothing stays held.
    pub async fn acquire(
        &mut self,
        at_least: Duration,
        signals: &mut Signals,
    ) -> Result<Lease, Failure> {
        let failure = tokio::select! {
            outcome = self.acquire_with_restarts(at_least) => match outcome {
                Ok(lease) => return Ok(lease),
                Err(failure) => Ok(failure),
            },
            signal = signals.next() => Err(signal),
        };
        self.abandon().await;
        Err(failure.unwrap_or_else(Received::exit))
    }

    async fn acquire_with_restarts(&mut self, at_least: Duration) -> Result<Lease, Failure> {
        if self.options.slots.is_some() && self.options.names().len() > 1 {
            return Err(Failure::new(USAGE, "--slots takes one name"));
        }
        let limit = WaitLimit::new(self.options.wait, self.client.retry_for);
        let mut restarts = 0;
        loop {
            let mut failure = match self.acquire_each(&limit, at_least).await {
                Ok(Some(lease)) => return Ok(lease),
                Ok(None) => {
                    self.note_on_release("another of its locks is frozen");
                    self.abandon().await;
                    continue;
                }
                Err(failure) => failure,
            };
            match failure.status {
                LOST if restarts < MAX_RESTARTS => {
                    output::say(&format!("{}; starting over", failure.message));
                    restarts += 1;
                    self.abandon().await;
                    continue;
                }
                BUSY => failure.status = self.options.busy_exit,
                OUTDATED => failure.status = self.options.outdated_exit,
                LOST | USAGE => {}
                _ => failure.status = UNAVAILABLE,
            }
            return Err(failure);
        }
    }

    /// Gives None if a freeze began on one lock while it held others. Those must not stay held through it.
    async fn acquire_each(
        &mut self,
        limit: &WaitLimit,
        at_least: Duration,
    ) -> Result<Option<Lease>, Failure> {
        let (client, names) = (self.client, BTreeSet::from_iter(self.options.names()));
        let minds_freezes = names.len() > 1 && !self.options.override_freeze;
        if minds_freezes {
            freezes::wait_for_end(client, &names, &self.tokens, limit).await?;
        }
        for name in names {
            let holds_others = minds_freezes && !self.holds.is_empty();
            let token = self.tokens.earlier.get(name).cloned();
            let mut taken = Renewer::new(client, self.holds.clone(), Instant::now());
            let renew_acquired = async {
                loop {
                    if let Err(lost) = taken.next().await {
                        return lost;
                    }
                }
            };
            tokio::select! {
                outcome = self.acquire_one(name, limit) => outcome?,
                lost = renew_acquired => return Err(lost),
                () = freezes::wait_for_start(client, name, token.as_ref()), if holds_others => return Ok(None),
            }
        }
        let confirm = || renew(client, self.holds.clone(), Instant::now() + at_least);
        Ok(Some(limit.retry(confirm).await?))
    }

    async fn acquire_one(&mut self, name: &str, limit: &WaitLimit) -> Result<(), Failure> {
        let hold = Hold {
            name: name.into(),
            token: self.tokens.token.clone(),
            mode: self.options.mode(name),
            is_pool: self.options.is_pool(name),
            ttl: self.ttl,
            fence: None,
            is_reentry: false,
            must_release: true,
            note: None,
        };
        if let Some(token) = self.tokens.earlier.get(name).cloned()
            && let Some(hold) = self.reenter(Hold { token, ..hold.clone() }, limit).await?
        {
            self.holds.push(hold);
            return Ok(());
        }
        self.holds.push(hold);
        let hold = self.holds.last_mut().expect("one was just pushed");
        // A dead waiter then blocks the queue for about as long as a dead holder would.
        let keep_place = self.ttl.clamp(Duration::from_secs(10), Duration::from_secs(60));
        let fields = self.options.fields(name);
        queue::wait(self.client, hold, fields, keep_place, limit, self.options.quiet).await
    }

    /// Takes the lock again if the token holds it. Otherwise the caller queues like anybody else.
    async fn reenter(&self, mut hold: Hold, limit: &WaitLimit) -> Result<Option<Hold>, Failure> {
        let client = self.client;
        let renew = || client.try_once(hold.renew(client, None));
        let mut grant: Grant = match limit.retry(renew).await {
            Err(error) if error.is(Code::NotHeld) => return Ok(None),
            answer => answer?,
        };
        if let Some(conflict) = self.options.conflict(&hold.name, &grant.hold) {
            return Err(Failure::new(UNAVAILABLE, format!("{} {conflict}", hold.name)));
        }
        if !self.tokens.may_lengthen {
            hold.ttl = hold.ttl.min(Duration::from_millis(grant.hold.ttl_ms.max(MIN_TTL_MS)));
        }
        if self.tokens.reenter {
            let mut fields = self.options.fields(&hold.name);
            fields["reenter"] = true.into();
            grant = client.change(hold.acquire(client, fields)).await?;
        }
        let (fence, must_release) = (Some(grant.hold.fence), self.tokens.reenter);
        Ok(Some(Hold { fence, is_reentry: true, must_release, ..hold }))
    }

    /// Releases what this set acquired, and returns the names for which that failed.
    pub async fn release(&mut self) -> Vec<(String, Error)> {
        let client = self.client;
        let ours = self.holds.drain(..).filter(|hold| hold.must_release);
        let releases = ours.map(|hold| async move {
            let released = hold.release(client).await;
            if !hold.is_reentry && released.as_ref().is_ok_and(|left| left.count != 0) {
                let name = &hold.name;
                output::say(&format!("{name} stays held: a nested run has not released it"));
            }
            released.err().map(|error| (hold.name, error))
        });
        join_all(releases).await.into_iter().flatten().collect()
    }

    /// Gives up the holds and the place in the queue, as far as that can be done quickly.
    pub async fn abandon(&mut self) {
        let _ = tokio::time::timeout(CLEANUP_TIMEOUT, self.release()).await;
    }
}
