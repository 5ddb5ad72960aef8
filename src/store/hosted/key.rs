//! What is known of one key: some or all of its entries, or the changes to them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bytes, Change, Scored, Span};

/// The content of one row.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    String { value: Bytes, expires_ms: Option<i64> },
    Field(Bytes),
    Score(i64),
}

#[derive(Default)]
pub struct Key {
    /// By field or member, which for a string is empty. None is an entry known to be absent.
    pub entries: BTreeMap<Bytes, Option<Entry>>,
    /// Whether the key has no entries but these.
    pub is_complete: bool,
    /// The entries that have a score, in the order of a sorted set.
    order: BTreeSet<Scored>,
    /// Disjoint parts of that order, each from a start to just before an end, that lack no member.
    complete_parts: Vec<(Scored, Scored)>,
}

impl Key {
    pub fn empty() -> Self {
        Self { is_complete: true, ..Self::default() }
    }

    /// The outer None means that it is not known.
    pub fn get(&self, member: &[u8]) -> Option<Option<&Entry>> {
        self.entries.get(member).map(Option::as_ref).or(self.is_complete.then_some(None))
    }

    pub fn set(&mut self, member: &[u8], entry: Option<Entry>) {
        if let Some(Some(Entry::Score(old))) = self.entries.get(member) {
            self.order.remove(&(*old, member.into()));
        }
        if let Some(Entry::Score(score)) = entry {
            self.order.insert((score, member.into()));
        }
        if entry.is_none() && self.is_complete {
            self.entries.remove(member);
        } else {
            self.entries.insert(member.into(), entry);
        }
    }

    /// Notes a change. A complete key is then one that was removed, and perhaps written again.
    pub fn change(&mut self, change: Change) {
        match change {
            Change::SetString { value, expires_ms } => {
                self.set(b"", Some(Entry::String { value: value.into(), expires_ms }));
            }
            Change::SetField { field, value } => self.set(field, Some(Entry::Field(value.into()))),
            Change::SetScore { member, score } => self.set(member, Some(Entry::Score(score))),
            Change::RemoveField(member) | Change::RemoveMember(member) => self.set(member, None),
            Change::RemoveKey => *self = Self::empty(),
        }
    }

    /// Notes that every member from `start` to just before `end` is known.
    pub fn complete_part(&mut self, mut start: Scored, mut end: Scored) {
        self.complete_parts.retain(|part| {
            let is_apart = part.1 < start || end < part.0;
            if !is_apart {
                start = start.clone().min(part.0.clone());
                end = end.clone().max(part.1.clone());
            }
            is_apart
        });
        self.complete_parts.push((start, end));
    }

    /// The members of `span` once `changes` are applied, and whether that answer is certain.
    pub fn members(&self, changes: &Key, span: &Span) -> (Vec<Scored>, bool) {
        let mut members: Vec<_> = changes.within(span).take(span.limit).cloned().collect();
        if changes.is_complete {
            return (members, true);
        }
        let unchanged = self.within(span).filter(|(_, member)| changes.get(member).is_none());
        members.extend(unchanged.take(span.limit).cloned());
        span.keep_first(&mut members);
        // A full answer depends only on the part of the span up to its last member.
        let last = members.last().filter(|_| members.len() == span.limit);
        let holds_answer = |(start, end): &(Scored, Scored)| match (last, span.is_reversed) {
            (None, _) => *start <= span.start && span.end <= *end,
            (Some(last), false) => *start <= span.start && last < end,
            (Some(last), true) => start <= last && span.end <= *end,
        };
        let is_certain = self.is_complete || self.complete_parts.iter().any(holds_answer);
        (members, is_certain)
    }

    pub fn within(&self, span: &Span) -> Box<dyn Iterator<Item = &Scored> + '_> {
        let members = self.order.range(&span.start..&span.end);
        if span.is_reversed { Box::new(members.rev()) } else { Box::new(members) }
    }
}
