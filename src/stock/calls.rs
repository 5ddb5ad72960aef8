//! What the calls of the stock scripts share: the arguments of every write, and reading a page in parts.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Stock;
use crate::store::{
    Call, Idempotency, Range, Reply, Script, Shard, StoreError, StoreTime, arguments,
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
    pub fence: Option<u64>,
}

/// What one call of a list script found. The script stops early rather than block the store.
#[derive(Deserialize)]
struct Part<T> {
    found: Vec<T>,
    resume_after: Option<String>,
}

impl Stock {
    pub async fn write(
        &self,
        script: &'static Script,
        own: &impl Serialize,
        write: &Write<'_>,
    ) -> Result<Reply, StoreError> {
        let arguments = arguments! { ..own, ..write, ledger_size: self.ledger_size };
        self.store.run(script.call(Shard::GLOBAL, &arguments)).await
    }

    /// Makes `call` until `range` is full or the list has ended. Each item comes with the time of its call.
    pub async fn fill<T: DeserializeOwned>(
        &self,
        mut range: Range,
        call: impl Fn(&Range) -> Call,
    ) -> Result<Vec<(T, StoreTime)>, StoreError> {
        let mut found = Vec::new();
        loop {
            let reply = self.store.run(call(&range)).await?;
            let part: Part<T> = reply.value()?;
            range.limit -= part.found.len();
            found.extend(part.found.into_iter().map(|item| (item, reply.time)));
            match part.resume_after {
                Some(after) => range.after = after,
                None => return Ok(found),
            }
        }
    }
}
