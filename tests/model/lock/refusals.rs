//! What a refusal must leave as it was, in the stored data itself.

use serde::Deserialize;

use super::{NAME, World};
use crate::model::stored::Entries;

#[derive(Deserialize)]
struct History {
    keep_ms: u64,
    #[serde(default)]
    claims: Vec<Claim>,
}

#[derive(Deserialize)]
struct Claim {
    request: String,
    value: u64,
}

impl World {
    /// `before` is given if the step was a refusal.
    /// A request that has a place, or asks to keep one, may change the queue and note events of that.
    pub fn check_refusal(&self, before: Option<Entries>, may_change_queue: bool) {
        let Some(before) = before else { return };
        let is_lasting =
            |key: &str| [":sequence:", ":claimed:", ":pool:"].iter().any(|it| key.contains(it));
        let after =
            self.stored.assert_unchanged(&before, |key| !may_change_queue || is_lasting(key));
        self.check_retention(&after);
    }

    /// The lock's events are kept for as long as the grants that stand have asked. A waiter's claim
    /// goes with its place.
    fn check_retention(&self, entries: &Entries) {
        let mut records = entries.iter();
        let record =
            records.find(|((key, name), _)| key.ends_with(":history-names") && name == NAME);
        let keep_ms = record.map(|(_, record)| {
            let history: History = rmp_serde::from_slice(record).unwrap();
            let (of_places, of_grants): (Vec<_>, Vec<_>) =
                history.claims.iter().partition(|claim| claim.request.starts_with("place "));
            assert!(of_places.len() <= self.model.queue.len(), "{:#?}", self.model);
            of_grants.iter().map(|claim| claim.value).fold(history.keep_ms, u64::max)
        });
        let asked = self.model.standing.iter().map(|grant| grant.history_ms);
        assert_eq!(keep_ms.unwrap_or(0), asked.max().unwrap_or(0), "{:#?}", self.model);
    }
}
