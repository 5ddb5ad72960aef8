//! What the stores' answers add up to. A single store is its own majority.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::Instant;

use super::Backend;
use super::majority::majority;
use crate::lock::scripts::LockStore;
use crate::store::StoreError;

const VOTE_LIFE: Duration = Duration::from_secs(60);

impl Backend {
    /// The answer that a majority gives. It is `None` if all stores answer and no majority agrees.
    pub async fn agreed<T: Clone + PartialEq, F: Future<Output = Result<T, StoreError>>>(
        &self,
        ask: impl Fn(Arc<LockStore>) -> F,
    ) -> Result<Option<T>, StoreError> {
        let mut replies: FuturesUnordered<_> = self.stores().iter().cloned().map(ask).collect();
        let (mut answers, mut failure) = (Vec::new(), None);
        while let Some(reply) = replies.next().await {
            match reply {
                Ok(answer) => {
                    answers.push(answer.clone());
                    if answers.iter().filter(|it| **it == answer).count() >= self.needed() {
                        return Ok(Some(answer));
                    }
                }
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// The entries of the stores' maps, but for those that a majority is without.
    pub fn unless_outvoted<T: Clone>(&self, maps: &[BTreeMap<String, T>]) -> Vec<T> {
        let without = |key: &str| maps.iter().filter(|map| !map.contains_key(key)).count();
        let all: BTreeMap<_, _> = maps.iter().flatten().collect();
        all.into_iter()
            .filter(|(key, _)| without(key) < self.needed())
            .map(|(_, it)| it.clone())
            .collect()
    }

    pub fn votes(&self) -> Votes {
        Votes { needed: self.needed(), cast: HashMap::new() }
    }

    fn needed(&self) -> usize {
        majority(self.stores().len())
    }
}

/// Of the stores' counts, the one in the middle has neither missed holds nor kept leftovers.
pub fn median<T>(mut counts: Vec<T>, holders: impl Fn(&T) -> u64) -> T {
    counts.sort_by_key(holders);
    counts.swap_remove(counts.len() / 2)
}

/// An event counts once a majority of the stores has it.
pub struct Votes {
    pub needed: usize,
    cast: HashMap<u64, (usize, Instant)>,
}

impl Votes {
    /// Counts one store's copy of the event with this digest. True for the copy that makes the majority.
    pub fn carries(&mut self, digest: impl FnOnce() -> u64) -> bool {
        if self.needed == 1 {
            return true;
        }
        let (votes, _) = self.cast.entry(digest()).or_insert((0, Instant::now()));
        *votes += 1;
        *votes == self.needed
    }

    pub fn forget_old(&mut self) {
        self.cast.retain(|_, (_, first)| first.elapsed() < VOTE_LIFE);
    }
}
