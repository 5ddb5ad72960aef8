//! What the calls of the stock scripts share: the arguments of every write, and reading a page in parts.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Stock;
use crate::http::{Fenced, Page};
use crate::store::{
    Idempotency, Range, Reply, Script, Shard, StoreError, StoreTime, arguments, read_in_time,
};

/// The arguments that `lua/stock/lib/write.lua` reads. What is absent costs the plain sale nothing.
#[derive(Default, Serialize)]
pub struct Write<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<HeldLock<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency: Option<Idempotency>,
}

/// The lock that a write claims to be under.
#[derive(Serialize)]
pub struct HeldLock<'a> {
    pub name: &'a str,
    /// None if the token does not hold it. The script still runs, since this may be a repeat.
    #[serde(flatten)]
    pub hold: Option<Fenced>,
}

/// What one call of a list script found. The script stops early rather than block the store.
#[derive(Deserialize)]
struct Part<T> {
    found: Vec<T>,
    resume_after: Option<String>,
}

/// The items of a page, each with the time of its call, and the cursor of the next page.
type Listed<T> = (Vec<(T, StoreTime)>, Option<String>);

impl Stock {
    /// A call that meets too many expired reservations to clear soon is hurried: see `lua/stock/lib/lines.lua`.
    pub async fn call(
        &self,
        script: &'static Script,
        arguments: impl Serialize,
    ) -> Result<Reply, StoreError> {
        let hurried =
            || Some(script.call(Shard::GLOBAL, &arguments! { is_hurried: true, ..&arguments }));
        self.store.run_or_hurry(script.call(Shard::GLOBAL, &arguments), hurried).await
    }

    pub async fn write(
        &self,
        script: &'static Script,
        own: &impl Serialize,
        write: &Write<'_>,
    ) -> Result<Reply, StoreError> {
        self.call(script, arguments! { ..own, ..write, ledger_size: self.ledger_size }).await
    }

    /// Calls a list script with `range` and `filter`, until the page is full or the list or the time has ended.
    pub async fn fill<T: DeserializeOwned>(
        &self,
        script: &'static Script,
        (page, mut range): (&Page, Range),
        filter: impl Serialize,
        key: &str,
        name: impl Fn(&T) -> &str,
    ) -> Result<Listed<T>, StoreError> {
        let (mut scan, mut found) = (self.pacer.scan(key), Vec::new());
        read_in_time(async {
            while let Some(_turn) = scan.turn().await? {
                let reply = self.call(script, arguments! { range: &range, ..&filter }).await?;
                let part: Part<T> = reply.value()?;
                range.limit -= part.found.len();
                found.extend(part.found.into_iter().map(|item| (item, reply.time)));
                let Some(after) = part.resume_after else {
                    let next_cursor = page.cut(&mut found, |(item, _)| name(item));
                    return Ok((found, next_cursor));
                };
                range.after = after;
            }
            Ok((found, Some(Page::cursor_after(&range.after))))
        })
        .await?
    }
}
