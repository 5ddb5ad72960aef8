//! Warns of a server that can lose commits.

use std::time::Duration;

use super::server::Server;
use crate::store::StoreError;

/// Settings and standbys change while the server runs.
const CHECK_EVERY: Duration = Duration::from_secs(10);

/// Each condition, in SQL that any role may run, and what to say of it.
const RISKS: [(&str, &str); 3] = [
    (
        "current_setting('fsync') = 'off'",
        "runs with fsync off: a power cut can lose locks and sales. Set fsync on",
    ),
    (
        "current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication)",
        "has only asynchronous standbys: a failover can lose locks and sales. Set \
         synchronous_standby_names",
    ),
    (
        "current_setting('synchronous_commit') IN ('off', 'local', 'remote_write')",
        "has a synchronous_commit that can lose commits. Lockstock sets it on for its own",
    ),
];

pub async fn keep_checking(server: &Server) {
    let mut known = [false; RISKS.len()];
    loop {
        // A failure here is one that the calls meet and report too.
        if let Ok(found) = risks(server).await {
            for (index, (_, warning)) in RISKS.iter().enumerate() {
                if found[index] && !known[index] {
                    tracing::warn!("{}", server.say(warning));
                }
            }
            known = found;
        }
        tokio::time::sleep(CHECK_EVERY).await;
    }
}

async fn risks(server: &Server) -> Result<[bool; RISKS.len()], StoreError> {
    let sql = format!("SELECT {}", RISKS.map(|(condition, _)| condition).join(", "));
    let row = server.query_one(&sql, &[]).await?;
    Ok(std::array::from_fn(|index| row.get(index)))
}
