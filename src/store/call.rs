//! One call of a script, and the arguments of a run of several.

use std::sync::Arc;

use super::{Area, Identity, Script};

pub struct Call {
    pub(super) script: &'static Script,
    pub(super) area: Area,
    /// All arguments end to end, and where each ends.
    text: String,
    ends: Vec<u32>,
}

impl Call {
    pub(super) fn new(script: &'static Script, area: Area) -> Self {
        Self { script, area, text: String::with_capacity(192), ends: Vec::with_capacity(16) }
    }

    pub fn text(mut self, argument: &str) -> Self {
        self.text.push_str(argument);
        self.ends.push(self.text.len() as u32);
        self
    }

    pub fn number(self, argument: u64) -> Self {
        self.text(itoa::Buffer::new().format(argument))
    }

    /// None is the empty string, which `tonumber` reads as nil.
    pub fn optional(self, argument: Option<u64>) -> Self {
        match argument {
            Some(number) => self.number(number),
            None => self.text(""),
        }
    }

    /// Adds a space and `word` to the last argument.
    pub fn word(mut self, word: &str) -> Self {
        self.ends.pop();
        self.text.push(' ');
        self.text(word)
    }

    /// Adds each as a word.
    pub fn numbers(self, numbers: impl IntoIterator<Item = u64>) -> Self {
        numbers.into_iter().fold(self, |call, it| call.word(itoa::Buffer::new().format(it)))
    }

    pub fn flag(self, argument: bool) -> Self {
        self.text(if argument { "1" } else { "0" })
    }
}

/// Gives `push` the `ARGV` that `lua/lib/batch.lua` reads.
pub(super) fn write_arguments<'a>(
    identity: &Identity,
    deadline_ms: u64,
    calls: impl Iterator<Item = &'a Arc<Call>>,
    mut push: impl FnMut(&str),
) {
    let mut digits = itoa::Buffer::new();
    push(&identity.key_prefix);
    push(&identity.instance);
    push(digits.format(deadline_ms));
    for call in calls {
        push(call.area.tag());
        push(digits.format(call.ends.len()));
        let mut start = 0;
        for &end in &call.ends {
            push(&call.text[start..end as usize]);
            start = end as usize;
        }
    }
}
