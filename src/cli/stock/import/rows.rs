//! The rows of a file, whatever its format: the good ones, and what is wrong with each of the others.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::cli::values;
use crate::limits::MAX_QUANTITY;

#[derive(Debug, PartialEq)]
pub struct Row {
    pub line: usize,
    pub sku: Box<str>,
    pub quantity: u64,
    pub per_buyer: Option<u64>,
}

impl Row {
    pub fn item(&self) -> Value {
        json!({ "sku": self.sku, "quantity": self.quantity, "per_buyer": self.per_buyer })
    }
}

#[derive(Default)]
pub struct Rows {
    pub good: Vec<Row>,
    /// Each bad row's line, and why it is bad.
    pub faults: Vec<(usize, String)>,
    /// What the reader chose, where the file left a choice.
    pub remarks: Vec<String>,
    /// The SKUs that have a count which cannot be read, each with its line.
    unreadable: HashMap<String, usize>,
}

/// A row's quantity and cap, or why they cannot be read.
pub type Counts = Result<(u64, Option<u64>), String>;

impl Rows {
    pub fn add(&mut self, line: usize, sku: &str, counts: Counts) {
        match (values::name(sku), counts) {
            (Err(why), _) => self.refuse(line, format!("the sku cannot be used: {why}")),
            (Ok(sku), Ok((quantity, per_buyer))) => {
                self.good.push(Row { line, sku: sku.into(), quantity, per_buyer });
            }
            (Ok(sku), Err(why)) => {
                self.refuse(line, format!("{sku:?}: {why}"));
                self.unreadable.insert(sku, line);
            }
        }
    }

    pub fn refuse(&mut self, line: usize, why: impl Into<String>) {
        self.faults.push((line, why.into()));
    }

    /// Sorts the good rows by SKU, and leaves one for each. A SKU is taken with all its rows or none.
    pub fn merge_repeats(&mut self, may_sum: bool) {
        let mut rows = std::mem::take(&mut self.good);
        rows.sort_unstable_by(|a, b| (&a.sku, a.line).cmp(&(&b.sku, b.line)));
        for same in rows.chunk_by_mut(|a, b| a.sku == b.sku) {
            let sum = same.iter().fold(0u64, |sum, row| sum.saturating_add(row.quantity));
            let per_buyer = same.iter().find_map(|row| row.per_buyer);
            let has_other_cap = |row: &Row| row.per_buyer.is_some() && row.per_buyer != per_buyer;
            let unreadable = self.unreadable.get(&*same[0].sku).copied();
            let why = match unreadable {
                Some(_) => "which is bad",
                None if same.len() > 1 && !may_sum => "so give it once, or use --sum-repeats",
                None if sum > MAX_QUANTITY => "and their sum is over 10^15",
                None if same.iter().any(has_other_cap) => "with another per_buyer",
                None => {
                    let sku = std::mem::take(&mut same[0].sku);
                    self.good.push(Row { line: same[0].line, sku, quantity: sum, per_buyer });
                    continue;
                }
            };
            for (index, Row { line, sku, .. }) in same.iter().enumerate() {
                let other = unreadable.unwrap_or_else(|| same[usize::from(index == 0)].line);
                self.refuse(*line, format!("{sku:?} is on line {other} too, {why}"));
            }
        }
    }

    /// Refuses the SKUs that an API key with these prefixes may not touch.
    pub fn keep_under(&mut self, prefixes: &[String]) {
        let is_foreign = |row: &mut Row| !prefixes.iter().any(|prefix| row.sku.starts_with(prefix));
        for Row { line, sku, .. } in self.good.extract_if(.., is_foreign) {
            self.faults
                .push((line, format!("{sku:?}: this API key has the prefixes {prefixes:?}")));
        }
    }

    /// The remarks, then the bad rows in the order of the file.
    pub fn report(&mut self) -> impl Iterator<Item = String> {
        self.faults.sort_by_key(|(line, _)| *line);
        let faults = self.faults.iter().map(|(line, why)| format!("line {line}: {why}"));
        self.remarks.iter().cloned().chain(faults)
    }
}

/// Gives the line of each of some rising offsets in a text.
pub struct LineCounter<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> LineCounter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: 1 }
    }

    pub fn line_at(&mut self, offset: usize) -> usize {
        let ends_line = |&at: &usize| match self.text[at..] {
            [b'\r', b'\n', ..] => false,
            [byte, ..] => byte == b'\n' || byte == b'\r',
            [] => false,
        };
        self.line += (self.offset..offset).filter(ends_line).count();
        self.offset = offset;
        self.line
    }
}
