//! The fields and cursors of lists. `lua/runtime/page.lua` reads the page from an index.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Deserializer};
use utoipa::IntoParams;

use super::{Caller, Fields, Integer, Name, Text, scalar};
use crate::limits::{DEFAULT_PAGE, MAX_PAGE};
use crate::store::Range;

pub type Limit = Integer<1, MAX_PAGE>;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageFields {
    /// Only names that start with this.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    pub prefix: Option<Text>,
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 100)]
    pub limit: Option<Limit>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    pub cursor: Option<Cursor>,
}

impl Fields for PageFields {}

/// The last name that a page has passed, encoded so that it can be pasted into a URL as it is.
/// Where a list has several items of one name, a second line says which.
pub struct Cursor(String);

impl<'de> Deserialize<'de> for Cursor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| {
            let last = String::from_utf8(URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
            Name::new(last.split('\n').next()?).map(|_| Self(last))
        };
        scalar(deserializer, || "the next_cursor of an earlier page".into(), parse)
    }
}

/// The part of a list that was asked for and that the caller may see.
#[derive(Clone)]
pub struct Page {
    pub after: String,
    pub limit: usize,
    prefixes: Vec<String>,
}

impl Page {
    pub fn new(fields: &PageFields, caller: &Caller) -> Self {
        Self {
            after: fields.cursor.as_ref().map_or_else(String::new, |last| last.0.to_string()),
            limit: fields.limit.map_or(DEFAULT_PAGE, |limit| limit.0) as usize,
            prefixes: caller.narrow(Text::or_empty(&fields.prefix)),
        }
    }

    /// Asks for one name more than the page holds, which shows whether another page follows.
    pub fn range(&self) -> Range {
        Range { after: self.after.clone(), limit: self.limit + 1, prefixes: self.prefixes.clone() }
    }

    /// Cuts sorted `items` to the page, and gives the cursor of the next if there is one.
    pub fn cut<T>(&self, items: &mut Vec<T>, name: impl Fn(&T) -> &str) -> Option<String> {
        let more = items.len() > self.limit;
        items.truncate(self.limit);
        items.last().filter(|_| more).map(|last| Self::cursor_after(name(last)))
    }

    pub fn cursor_after(name: &str) -> String {
        URL_SAFE_NO_PAD.encode(name)
    }
}
