//! `--hold-at-least`: freeing the locks at the minimum, when the command has ended before it.
//!
//! A lease that ends at the minimum is left to run out. But the lease of a running command is
//! always a whole `--ttl` ahead, and nothing shortens a lease. One that reaches past the minimum
//! must therefore be released then.

use std::time::{Duration, Instant};

use super::releaser;
use crate::api::Code;
use crate::cli::client::{Client, Service};
use crate::cli::failure::Failure;
use crate::cli::lock_set::{self, DEFAULT_TTL, Hold, LockSet};
use crate::cli::output::{self, LiveLine};
use crate::cli::signals::Signals;
use crate::limits::MIN_TTL_MS;

/// A lease that ends this soon after the minimum ends at it, but for the time that requests take.
const SLACK: Duration = Duration::from_millis(250);

/// Sees to it that the locks are free at `until`, and fails if one is lost already.
pub async fn keep(
    service: &Service,
    client: &Client,
    lock_set: &mut LockSet<'_>,
    until: Instant,
    was_signalled: bool,
    signals: &mut Signals,
) -> Result<(), Failure> {
    let holds = lock_set.holds().to_vec();
    let left = until.saturating_duration_since(Instant::now());
    // Nested commands renew too, so only the service knows when each lease ends.
    let ttl = Duration::from_millis(MIN_TTL_MS);
    let briefest = holds.iter().map(|hold| Hold { ttl, ..hold.clone() }).collect();
    let ends_in_time = match lock_set::renew(client, briefest, until).await {
        Ok(lease) => lease
            .grants
            .iter()
            .all(|grant| Duration::from_millis(grant.hold.ttl_ms) <= left + SLACK),
        Err(error) if error.is(Code::NotHeld) => {
            lock_set.abandon().await;
            return Err(error.into());
        }
        Err(_) => false,
    };
    // An enclosing holder goes on renewing, so a re-entry never runs out by itself.
    let is_nested = holds.iter().any(|hold| hold.is_reentry);
    if ends_in_time && !is_nested {
        return Ok(());
    }
    // Waiting here is surer than the background, which ends with a container or a systemd unit.
    if left <= DEFAULT_TTL && !is_nested && !was_signalled && wait(until, signals).await {
        for (name, error) in lock_set.release().await {
            if !error.is(Code::NotHeld) {
                output::say(&format!("{name} is left to expire: {}", error.detail));
            }
        }
    } else if let Err(error) = releaser::start(service, &holds, until) {
        output::say(&format!("the lock is left to expire: cannot start its releaser: {error}"));
    }
    Ok(())
}

/// Returns false if a signal came first.
async fn wait(until: Instant, signals: &mut Signals) -> bool {
    let line = LiveLine;
    line.show("the command has ended; waiting for the end of --hold-at-least");
    tokio::time::timeout_at(until.into(), signals.next()).await.is_err()
}
