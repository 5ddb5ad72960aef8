//! The working sets of all shards, as the data that the Lua host reads and writes.

use std::rc::Rc;

use tokio::runtime::Runtime;

use super::rows;
use super::transaction::Transaction;
use super::working_set::WorkingSet;
use crate::store::hosted::{Bytes, Change, Data, Entry, Scored, Span};
use crate::store::{Shard, StoreError};

/// A wrong guess could keep a script in a loop. No true run makes this many reads.
const READS_AFTER_A_GUESS: usize = 200_000;

pub struct Cache {
    /// By the shard's index.
    pub sets: Vec<WorkingSet>,
    /// The shard of the present run.
    shard: Shard,
    reads_after_a_guess: usize,
    /// With this, a miss is fetched at once, and nothing is guessed.
    pub fetcher: Option<(Rc<Transaction>, Rc<Runtime>)>,
}

impl Cache {
    pub fn new() -> Self {
        let sets = Shard::all().map(|_| WorkingSet::default()).collect();
        Self { sets, shard: Shard::GLOBAL, reads_after_a_guess: 0, fetcher: None }
    }

    /// Drops what an earlier try at this shard's runs changed, and makes it the present shard.
    pub fn start(&mut self, shard: Shard) {
        (self.shard, self.reads_after_a_guess) = (shard, 0);
        self.sets[shard.index()].roll_back();
    }

    /// Fetches the misses of these shards, and returns the shards in which a guess was wrong.
    pub async fn fetch_misses(
        &mut self,
        transaction: &Transaction,
        shards: &[Shard],
    ) -> Result<Vec<Shard>, StoreError> {
        let mut misses = Vec::new();
        for &shard in shards {
            misses.extend(self.sets[shard.index()].misses.drain().map(|miss| (shard, miss)));
        }
        let asked: Vec<_> = misses.iter().map(|(_, miss)| miss).collect();
        let found = rows::fetch(transaction, &asked).await?;
        let mut wrong = Vec::new();
        for ((shard, (key, miss)), rows) in misses.iter().zip(found) {
            if !self.sets[shard.index()].learn(key, miss, rows) {
                wrong.push(*shard);
            }
        }
        wrong.dedup();
        Ok(wrong)
    }

    fn read<T>(&mut self, read: impl Fn(&mut WorkingSet) -> T) -> Result<T, StoreError> {
        loop {
            let set = &mut self.sets[self.shard.index()];
            let found = read(set);
            if set.misses.is_empty() {
                return Ok(found);
            }
            let Some((transaction, runtime)) = self.fetcher.clone() else {
                self.reads_after_a_guess += 1;
                let may_go_on = self.reads_after_a_guess < READS_AFTER_A_GUESS;
                return may_go_on.then_some(found).ok_or_else(StoreError::too_slow);
            };
            runtime.block_on(self.fetch_misses(&transaction, &[self.shard]))?;
        }
    }
}

impl Data for Cache {
    fn string(&mut self, key: &[u8]) -> Result<Option<(Bytes, Option<i64>)>, StoreError> {
        self.read(|set| match set.entry(key, b"", false) {
            Some(Entry::String { value, expires_ms }) => Some((value, expires_ms)),
            _ => None,
        })
    }

    fn field(&mut self, key: &[u8], field: &[u8]) -> Result<Option<Bytes>, StoreError> {
        self.read(|set| match set.entry(key, field, true) {
            Some(Entry::Field(value)) => Some(value),
            _ => None,
        })
    }

    fn score(&mut self, key: &[u8], member: &[u8]) -> Result<Option<i64>, StoreError> {
        self.read(|set| match set.entry(key, member, false) {
            Some(Entry::Score(score)) => Some(score),
            _ => None,
        })
    }

    fn members(&mut self, key: &[u8], span: &Span) -> Result<Vec<Scored>, StoreError> {
        self.read(|set| set.members(key, span))
    }

    fn write(&mut self, key: &[u8], change: Change) -> Result<(), StoreError> {
        self.sets[self.shard.index()].write(key, change);
        Ok(())
    }
}
