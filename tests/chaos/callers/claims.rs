//! Callers that take a lock once and then trust its lease, as a job does that never renews.

use rand::RngExt;

use super::Caller;
use super::locks::BUSY;
use crate::support::*;

/// It outlasts a failover of Redis and the service's check for losses.
const LEASE: &str = "8s";
const RIVALS: usize = 3;

impl Caller {
    /// Takes a new lock, and lets rivals ask for earlier ones. A store that has forgotten one would grant it twice.
    pub async fn claim(&mut self) {
        let (name, now) = (format!("claim-{}", self.unique()), self.now());
        self.try_to_take(&name, LEASE).await;
        let recent = self.history.holds.iter().rev().take(200);
        let held: Vec<_> =
            recent.filter(|it| it.until > now).map(|it| it.resource.clone()).collect();
        for _ in 0..RIVALS.min(held.len()) {
            let name = &held[self.random.random_range(0..held.len())];
            self.try_to_take(name, "1s").await;
        }
        sleep_ms(60).await;
    }

    async fn try_to_take(&mut self, name: &str, ttl: &str) {
        let (route, token) = (format!("/locks/{name}?ttl={ttl}"), self.unique());
        let acquired = self.settle(|via| via.post(&route).token(&token), BUSY).await;
        if acquired.succeeded() {
            self.history.holds.push(acquired.hold(&acquired.reply.json));
        }
    }
}
