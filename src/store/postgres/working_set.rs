//! The rows of one shard that an instance has in memory, and what a run has changed in them.
//!
//! A read of something that is not in memory is a miss. It is answered with a guess: that nothing is
//! there. The worker fetches all misses together, and repeats the run only if a guess was wrong.

use std::collections::{HashMap, HashSet};

use crate::store::hosted::{Bytes, Change, Entry, Key, Scored, Span};

/// About what a key or an entry takes in memory, beside its own bytes.
const KEY_OVERHEAD: usize = 800;
const ENTRY_OVERHEAD: usize = 150;
/// A hash with fewer fields, as most locks are, is fetched whole.
const SMALL_HASH: usize = 8;
/// Members fetched beyond those asked for, since scripts walk a queue one rank at a time.
const READ_AHEAD: usize = 32;

/// What to fetch of a key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Miss {
    /// The entry of this field or member.
    Entry(Bytes),
    /// Its first entries, up to so many.
    Start(usize),
    Members(Span),
}

/// A fetched row's field or member, and its content.
pub type Row = (Bytes, Entry);

/// A statement's worth of one key's changes.
pub enum Write<'a> {
    RemoveKey,
    Remove(&'a [u8]),
    Set(&'a [u8], &'a Entry),
}

#[derive(Default)]
pub struct WorkingSet {
    /// The shard's version that `stored` is true for, once a commit has confirmed that version.
    pub version: Option<i64>,
    stored: HashMap<Bytes, Key>,
    /// Grows with all that is put into `stored`, and never shrinks.
    pub bytes: usize,
    /// Here a complete key is one that was removed, and perhaps written again.
    changes: HashMap<Bytes, Key>,
    pub misses: HashSet<(Bytes, Miss)>,
}

impl WorkingSet {
    pub fn entry(&mut self, key: &[u8], member: &[u8], is_hash: bool) -> Option<Entry> {
        let stored = self.stored.get(key);
        let changed = self.changes.get(key).and_then(|changes| changes.get(member));
        if let Some(known) = changed.or_else(|| stored?.get(member)) {
            return known.cloned();
        }
        if is_hash && stored.is_none() {
            self.misses.insert((key.into(), Miss::Start(SMALL_HASH)));
        }
        self.misses.insert((key.into(), Miss::Entry(member.into())));
        None
    }

    pub fn members(&mut self, key: &[u8], span: &Span) -> Vec<Scored> {
        let unknown = Key::default();
        let changes = self.changes.get(key).unwrap_or(&unknown);
        let (members, is_certain) = self.stored.get(key).unwrap_or(&unknown).members(changes, span);
        if !is_certain {
            // Each change may hide one of the fetched members.
            let limit = span.limit.saturating_add(changes.entries.len() + READ_AHEAD);
            let mut wider = Span { limit, ..span.clone() };
            // A sweep asks for the scores up to the clock. Reading past them serves the next sweeps too.
            if !span.is_reversed && span.end.1.is_empty() {
                wider.end.0 = i64::MAX;
            }
            self.misses.insert((key.into(), Miss::Members(wider)));
        }
        members
    }

    pub fn write(&mut self, key: &[u8], change: Change) {
        self.changes.entry(key.into()).or_default().change(change);
    }

    /// Takes in the rows that were fetched for a miss. Returns whether the guess was right.
    pub fn learn(&mut self, key: &[u8], miss: &Miss, rows: Vec<Row>) -> bool {
        let stored = stored_key(&mut self.stored, &mut self.bytes, key);
        let mut was_right = rows.is_empty();
        match miss {
            Miss::Entry(member) => {
                self.bytes += ENTRY_OVERHEAD + member.len();
                stored.set(member, None);
            }
            Miss::Start(limit) => {
                stored.is_complete |= rows.len() < *limit;
                was_right = true;
            }
            Miss::Members(span) => {
                let (mut start, mut end) = (span.start.clone(), span.end.clone());
                if let Some((last, Entry::Score(score))) = rows.get(span.limit - 1) {
                    if span.is_reversed {
                        start = (*score, last.clone());
                    } else {
                        end = (*score, [&last[..], b"\0"].concat());
                    }
                }
                self.bytes += ENTRY_OVERHEAD + start.1.len() + end.1.len();
                stored.complete_part(start, end);
            }
        }
        for (member, entry) in rows {
            self.bytes += size(&member, Some(&entry));
            stored.set(&member, Some(entry));
        }
        was_right
    }

    /// The changes, without those that are known to change nothing. A key's removal comes first.
    pub fn writes(&self) -> impl Iterator<Item = (&[u8], Write<'_>)> {
        self.changes.iter().flat_map(|(key, changes)| {
            let stored = self.stored.get(key);
            let is_absent = stored.is_some_and(|it| it.is_complete && it.entries.is_empty());
            let removal = (changes.is_complete && !is_absent).then_some(Write::RemoveKey);
            let stored = stored.filter(|_| !changes.is_complete);
            let entries = changes.entries.iter().filter_map(move |(member, entry)| match entry {
                _ if stored.and_then(|it| it.get(member)) == Some(entry.as_ref()) => None,
                Some(entry) => Some(Write::Set(member, entry)),
                None => Some(Write::Remove(member)),
            });
            removal.into_iter().chain(entries).map(move |write| (&key[..], write))
        })
    }

    /// The changes are now in the database, where the shard has `version`.
    pub fn commit(&mut self, version: i64) {
        self.version = Some(version);
        for (key, changes) in self.changes.drain() {
            let stored = stored_key(&mut self.stored, &mut self.bytes, &key);
            if changes.is_complete {
                *stored = Key::empty();
            }
            for (member, entry) in changes.entries {
                self.bytes += size(&member, entry.as_ref());
                stored.set(&member, entry);
            }
        }
    }

    pub fn roll_back(&mut self) {
        self.changes.clear();
        self.misses.clear();
    }

    pub fn forget_rows(&mut self) {
        (self.stored, self.bytes) = (HashMap::new(), 0);
    }
}

fn stored_key<'a>(
    stored: &'a mut HashMap<Bytes, Key>,
    bytes: &mut usize,
    key: &[u8],
) -> &'a mut Key {
    stored.entry(key.into()).or_insert_with(|| {
        *bytes += KEY_OVERHEAD + key.len();
        Key::default()
    })
}

pub fn size(member: &[u8], entry: Option<&Entry>) -> usize {
    let content = match entry {
        Some(Entry::String { value, .. } | Entry::Field(value)) => value.len(),
        Some(Entry::Score(_)) => member.len(),
        None => 0,
    };
    ENTRY_OVERHEAD + member.len() + content
}
