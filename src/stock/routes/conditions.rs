//! `If-Match` and `If-None-Match`.

use crate::http::{Input, Problem, header_name, invalid_field};
use crate::stock::types::Versions;

header_name!(IfMatchHeader, "Write only if it still has this `ETag`.", rename = "If-Match");

header_name!(IfNoneMatchHeader, "`*`: only create.", rename = "If-None-Match");

impl<T> Input<T> {
    /// Takes tags bare, as people type them, and weak, as compressing proxies rewrite them.
    pub(super) fn versions(&self, header: &'static str) -> Result<Option<Versions>, Problem> {
        let version =
            |tag: &str| tag.trim().trim_start_matches("W/").trim_matches('"').parse().ok();
        match self.header(header)? {
            None => Ok(None),
            Some("*" | "\"*\"") => Ok(Some(Versions::Any)),
            // A tag that is no version matches nothing, which here would let the write through.
            Some(tags)
                if header == "If-None-Match" && tags.split(',').any(|it| version(it).is_none()) =>
            {
                Err(invalid_field(header, "must be * to only create, or a list of versions"))
            }
            Some(tags) => Ok(Some(Versions::Among(tags.split(',').filter_map(version).collect()))),
        }
    }

    /// `If-Match`, on a write that `If-None-Match` cannot guard.
    pub(super) fn if_match_alone(&self) -> Result<Option<Versions>, Problem> {
        self.refuse_condition("If-None-Match")?;
        self.versions("If-Match")
    }

    /// A write must not go ahead as if its condition had been checked.
    fn refuse_condition(&self, header: &'static str) -> Result<(), Problem> {
        match self.header(header)? {
            Some(_) => Err(invalid_field(header, "cannot guard this request: leave it out")),
            None => Ok(()),
        }
    }

    pub(super) fn refuse_conditions(&self) -> Result<(), Problem> {
        ["If-Match", "If-None-Match"].into_iter().try_for_each(|name| self.refuse_condition(name))
    }
}

/// A condition as fingerprints have it. Idempotency records outlive a release, so this must not change.
pub fn spelled(condition: &Option<Versions>) -> String {
    match condition {
        None => String::new(),
        Some(Versions::Any) => "*".into(),
        Some(Versions::Among(all)) => all.iter().fold(" ".into(), |to, it| format!("{to}{it} ")),
    }
}
