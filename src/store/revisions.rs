//! Notices a store that has gone back in time, as after a failover to a replica that lagged.
//!
//! Every run that writes raises a counter in the store. A run that finds less than an earlier run
//! left shows that writes were lost.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::Instant;

/// One counter, before and after a run.
#[derive(Deserialize)]
pub struct Revision<'a> {
    key: &'a str,
    found: u64,
    left: u64,
}

/// The highest value of each counter that this instance has seen, and when it first saw it.
#[derive(Default)]
pub struct Revisions(Mutex<HashMap<String, (u64, Instant)>>);

impl Revisions {
    /// Notes the reply to a run that was sent at `sent_at`. Returns how many runs' writes were lost.
    pub fn note(&self, revision: &Revision, sent_at: Instant) -> Option<u64> {
        let mut seen = self.0.lock();
        let Some((highest, seen_at)) = seen.get_mut(revision.key) else {
            seen.insert(revision.key.into(), (revision.left, Instant::now()));
            return None;
        };
        // Runs that were in flight together may have run in any order, so they prove nothing.
        let lost =
            (*seen_at < sent_at && revision.found < *highest).then(|| *highest - revision.found);
        if lost.is_some() || revision.left > *highest {
            (*highest, *seen_at) = (revision.left, Instant::now());
        }
        lost
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_run_sent_after_a_higher_reply_shows_a_loss() {
        let (revisions, early) = (Revisions::default(), Instant::now());
        let late = early + Duration::from_secs(3600);
        let note =
            |key, found, left, sent_at| revisions.note(&Revision { key, found, left }, sent_at);
        assert_eq!(note("a", 8, 9, early), None);
        assert_eq!(note("a", 7, 8, early), None, "two replies came in the other order");
        assert_eq!(note("b", 0, 0, late), None, "each counter is on its own");
        assert_eq!(note("a", 9, 9, late), None);
        assert_eq!(note("a", 6, 7, late), Some(3));
        assert_eq!(note("a", 7, 7, late), None, "one loss is reported once");
    }
}
