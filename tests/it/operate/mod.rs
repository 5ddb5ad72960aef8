//! Running the service for others: access, limits, shutdown, and what it tells about itself.

mod access;
mod clock;
mod deploy;
mod document;
mod events;
mod identity;
mod keys;
mod limits;
mod logs;
mod memory;
mod metrics;
mod openapi;
mod origins;
mod shutdown;
mod start;
mod tls;
mod waiting;
mod wire;

use crate::support::*;

/// Waits until so many requests queue for the lock.
async fn queued(client: &Client, lock: &str, waiters: usize) {
    let path = format!("/locks/{lock}");
    eventually("they queue", async || client.get(&path).await["waiter_count"] == waiters).await;
}

/// Waits for a line in the log, which is written in the background.
pub async fn logged(service: &Service, words: &str) {
    eventually(&format!("the log says {words}"), async || service.logs().contains(words)).await;
}

/// The value of a metric that has no labels.
pub async fn metric(client: &Client, name: &str) -> u64 {
    let page = client.get("/metrics").await.ok().text;
    let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no metric {name}")).parse().unwrap()
}

/// Asserts a start that fails with status 1 and one line that holds these words, and returns the line.
async fn refused_with(launch: Launch, words: &[&str]) -> String {
    let (status, stderr) = launch.refused().await;
    assert_eq!((status.code(), stderr.lines().count()), (Some(1), 1), "{stderr}");
    assert!(words.iter().all(|word| stderr.contains(word)), "expected {words:?} in {stderr}");
    stderr
}
