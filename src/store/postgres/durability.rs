//! Refuses a server whose settings can lose commits, and warns of lesser risks.

use std::time::Duration;

use tokio::time::sleep;

use super::server::Server;
use crate::store::StoreError;

/// Settings and standbys change while the server runs.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const WARN_EVERY: Duration = Duration::from_secs(10);

/// A condition in SQL, and what to say of it. A setting that the server hides is null, which is no risk.
type Risk = (&'static str, &'static str);

const NO_FSYNC: Risk = (
    "current_setting('fsync', true) = 'off'",
    "runs with fsync off, so a power cut can lose locks and sales. Set fsync on",
);
const NO_SYNCHRONOUS_STANDBY: Risk = (
    "current_setting('synchronous_standby_names', true) = ''",
    "is one of several hosts and has no synchronous standby, so a failover can lose locks and \
     sales. Set synchronous_standby_names (with Patroni, synchronous_mode: quorum)",
);
const WARNINGS: [Risk; 3] = [
    NO_FSYNC,
    (
        "current_setting('synchronous_standby_names', true) = '' AND EXISTS (SELECT FROM pg_stat_replication)",
        "has only asynchronous standbys: a failover can lose locks and sales. Set \
         synchronous_standby_names",
    ),
    (
        "current_setting('synchronous_commit', true) IN ('off', 'local', 'remote_write')",
        "has a synchronous_commit that can lose commits. Lockstock sets it on for its own",
    ),
];

/// The risks for which a server is refused.
#[derive(Clone, Copy)]
pub struct Policy(&'static [Risk]);

impl Policy {
    pub const ALLOW_VOLATILE: Self = Self(&[]);

    /// Several hosts mean that a failover is expected.
    pub fn for_hosts(count: usize) -> Self {
        Self(if count > 1 { &[NO_FSYNC, NO_SYNCHRONOUS_STANDBY] } else { &[NO_FSYNC] })
    }

    pub async fn check(self, server: &Server) -> Result<(), StoreError> {
        for (condition, what) in self.0 {
            if holds(server, condition).await? {
                let what = format!("{what}, or accept that with --allow-volatile");
                return Err(StoreError::Refused(server.say(&what)));
            }
        }
        Ok(())
    }

    /// Gives the server up once it fails the check. The search then refuses it until it is put right.
    pub async fn enforce(self, server: &Server) {
        // Any other failure is one that the calls meet and report too.
        while !matches!(self.check(server).await, Err(StoreError::Refused(_))) {
            sleep(CHECK_EVERY).await;
        }
        server.lost.cancel();
    }
}

pub async fn keep_warning(server: &Server) {
    let mut known = [false; WARNINGS.len()];
    loop {
        for ((condition, warning), is_known) in WARNINGS.iter().zip(&mut known) {
            let is_found = holds(server, condition).await.unwrap_or(*is_known);
            if is_found && !*is_known {
                tracing::warn!("{}", server.say(warning));
            }
            *is_known = is_found;
        }
        sleep(WARN_EVERY).await;
    }
}

async fn holds(server: &Server, condition: &str) -> Result<bool, StoreError> {
    Ok(server.query_one(&format!("SELECT ({condition}) IS TRUE"), &[]).await?.get(0))
}
