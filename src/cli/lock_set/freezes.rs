//! A command with several locks waits for a freeze outside their queues, so that it holds none of them meanwhile.

use std::collections::BTreeSet;
use std::time::Duration;

use reqwest::Method;
use tokio::time::sleep;

use super::Tokens;
use crate::api::{Freeze, LockView};
use crate::cli::client::{Client, Error, WaitLimit};
use crate::cli::failure::{BUSY, Failure};
use crate::cli::output;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The freeze that keeps the caller out of a lock. None keeps out a `token` that holds it already.
async fn freeze_on(
    client: &Client,
    name: &str,
    token: Option<&String>,
) -> Result<Option<Freeze>, Error> {
    let mut request = client.request(Method::GET, &["locks", name]);
    if let Some(token) = token {
        request = request.header("Lock-Token", token);
    }
    let LockView { freeze, holders, .. } = client.try_once(request).await?;
    Ok(freeze.filter(|_| !holders.iter().any(|holder| holder.mine)))
}

/// Waits until none of the locks is frozen. If the time runs out first, it fails as an acquire would.
pub async fn wait_for_end(
    client: &Client,
    names: &BTreeSet<&str>,
    tokens: &Tokens,
    limit: &WaitLimit,
) -> Result<(), Failure> {
    let mut said = None;
    loop {
        let mut frozen = None;
        for name in names {
            let freeze = limit.retry(|| freeze_on(client, name, tokens.earlier.get(*name))).await?;
            frozen = frozen.or(freeze.map(|freeze| (name, output::frozen(&freeze))));
        }
        let Some((name, why)) = &frozen else { return Ok(()) };
        if limit.left().is_zero() {
            return Err(Failure::new(BUSY, format!("{name} is busy: {why}")));
        } else if said != frozen {
            output::say(&format!("waiting for {name}: {why}"));
        }
        said = frozen;
        sleep(LOOK_EVERY.min(limit.left())).await;
    }
}

/// Ends once the lock is seen to be frozen.
pub async fn wait_for_start(client: &Client, name: &str, token: Option<&String>) {
    loop {
        sleep(LOOK_EVERY).await;
        if let Ok(Some(_)) = freeze_on(client, name, token).await {
            return;
        }
    }
}
