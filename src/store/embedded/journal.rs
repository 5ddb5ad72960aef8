//! Makes a batch durable as one row of the table `journal`, and applies several batches together.
//!
//! A batch changes a few pages of each index in each shard. Applied together, the batches share those
//! pages, and a lock that was released meanwhile never reaches the tables at all.
//!
//! The store's content is the tables, with the journal's changes on top. What is kept in memory here
//! only repeats the journal, and is read again whenever it might differ.

use super::changes::Changes;
use super::tables::Tables;
use crate::store::StoreError;
use crate::store::hosted::{Bytes, Change, Data, Entry, Scored, Span};

/// The journal is applied at either size. A longer one would hold up the batch that applies it.
const MOST_BATCHES: usize = 32;
const MOST_BYTES: usize = 512 << 10;
/// It is also applied once a read has to step over this many outdated members of a sorted set.
const MOST_SKIPPED: usize = 64;

type Result<T> = std::result::Result<T, StoreError>;

pub struct Journal {
    pub tables: Tables,
    changes: Changes,
    /// The row for the present batch.
    row: Vec<u8>,
    is_due: bool,
    /// SQLite's `data_version` while `changes` is known to match the file. It differs once a backup
    /// or a restore has written.
    data_version: Option<i64>,
}

impl Journal {
    pub fn new(tables: Tables) -> Self {
        let changes = Changes::default();
        Self { tables, changes, row: Vec::new(), is_due: false, data_version: None }
    }

    /// Starts a batch, once its transaction has the write lock. Pass the result to `committed`.
    pub fn begin(&mut self) -> Result<i64> {
        let data_version = self.tables.data_version()?;
        if self.data_version.take() != Some(data_version) {
            self.changes = Changes::read(&self.tables.0)?;
        }
        self.row.clear();
        Ok(data_version)
    }

    /// Puts the batch's changes into its transaction.
    pub fn save(&mut self) -> Result<()> {
        if self.row.is_empty() {
            return Ok(());
        }
        self.changes.count_row(&self.row);
        if self.is_due || self.changes.rows >= MOST_BATCHES || self.changes.bytes >= MOST_BYTES {
            self.is_due = false;
            return Ok(std::mem::take(&mut self.changes).apply(&self.tables.0)?);
        }
        self.tables.execute("INSERT INTO journal VALUES (?)", [&self.row])
    }

    /// Without this call, the next batch forgets all that the last one did in memory.
    pub fn committed(&mut self, data_version: i64) {
        self.data_version = Some(data_version);
    }
}

impl Data for Journal {
    fn string(&mut self, key: &[u8]) -> Result<Option<(Bytes, Option<i64>)>> {
        match self.changes.get(key, b"") {
            Some(Some(Entry::String { value, expires_ms })) => {
                Ok(Some((value.clone(), *expires_ms)))
            }
            Some(_) => Ok(None),
            None => self.tables.string(key),
        }
    }

    fn field(&mut self, key: &[u8], field: &[u8]) -> Result<Option<Bytes>> {
        match self.changes.get(key, field) {
            Some(Some(Entry::Field(value))) => Ok(Some(value.clone())),
            Some(_) => Ok(None),
            None => self.tables.field(key, field),
        }
    }

    fn score(&mut self, key: &[u8], member: &[u8]) -> Result<Option<i64>> {
        match self.changes.get(key, member) {
            Some(Some(Entry::Score(score))) => Ok(Some(*score)),
            Some(_) => Ok(None),
            None => self.tables.score(key, member),
        }
    }

    fn members(&mut self, key: &[u8], span: &Span) -> Result<Vec<Scored>> {
        let Some(changed) = self.changes.keys.get(key) else {
            return self.tables.members(key, span, |_| true);
        };
        let mut members: Vec<_> = changed.within(span).take(span.limit).cloned().collect();
        if !changed.is_complete {
            let mut skipped = 0;
            members.extend(self.tables.members(key, span, |member| {
                let is_outdated = changed.get(member).is_some();
                skipped += usize::from(is_outdated);
                !is_outdated
            })?);
            self.is_due |= skipped >= MOST_SKIPPED;
            span.keep_first(&mut members);
        }
        Ok(members)
    }

    fn write(&mut self, key: &[u8], change: Change) -> Result<()> {
        Changes::encode(&mut self.row, key, &change);
        self.changes.add(key, change);
        Ok(())
    }
}
