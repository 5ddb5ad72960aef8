//! Calls the latch scripts, and waits for a latch to open.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Latches;
use crate::ids::random_id;
use crate::store::{Idempotency, Script, Shard, StoreError, Success};

static CREATE: Script = Script::new("latch/create").change();
static COUNT_DOWN: Script = Script::new("latch/count_down").change();
static REMOVE: Script = Script::new("latch/remove").change();
static READ: Script = Script::new("latch/read");

#[derive(Clone, Deserialize)]
pub struct Latch {
    /// Tells this latch from an earlier or later one of the same name.
    id: String,
    pub remaining: u64,
    pub ttl_ms: u64,
    /// Whether this call created it.
    #[serde(default)]
    pub is_new: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Reading {
    present: Option<Latch>,
    /// An open latch of this name that was deleted a moment ago.
    just_deleted: Option<Latch>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LatchError {
    UnknownLatch,
    /// A latch of this name is open, or has another count.
    Exists,
    IdempotencyMismatch,
    /// The wait ended first.
    Closed(Latch),
    #[serde(skip)]
    Store(StoreError),
}

impl From<StoreError> for LatchError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

/// The arguments of the latch scripts. The header of each says which it reads.
#[derive(Default, Serialize)]
struct Arguments<'a> {
    name: &'a str,
    count: Option<u64>,
    ttl_ms: Option<u64>,
    id: Option<String>,
    party: Option<&'a str>,
    idempotency: Option<Idempotency>,
}

impl Latches {
    pub async fn create(
        &self,
        name: &str,
        count: u64,
        ttl_ms: u64,
        idempotency: Option<Idempotency>,
    ) -> Result<Success<Latch>, LatchError> {
        let (count, ttl_ms, id) = (Some(count), Some(ttl_ms), Some(random_id()));
        let arguments = Arguments { name, count, ttl_ms, id, idempotency, party: None };
        self.store.run(CREATE.call(Shard::of(name), &arguments)).await?.outcome()?
    }

    pub async fn count_down(
        &self,
        name: &str,
        party: Option<&str>,
        idempotency: Option<Idempotency>,
    ) -> Result<Success<Latch>, LatchError> {
        let arguments = Arguments { name, party, idempotency, ..Arguments::default() };
        self.store.run(COUNT_DOWN.call(Shard::of(name), &arguments)).await?.outcome()?
    }

    pub async fn remove(
        &self,
        name: &str,
        idempotency: Option<Idempotency>,
    ) -> Result<Success<()>, LatchError> {
        let arguments = Arguments { name, idempotency, ..Arguments::default() };
        self.store.run(REMOVE.call(Shard::of(name), &arguments)).await?.outcome()?
    }

    pub async fn get(&self, name: &str) -> Result<Latch, LatchError> {
        self.read(name).await?.present.ok_or(LatchError::UnknownLatch)
    }

    /// Waits for the latch that exists now, and not for a later one of the same name.
    pub async fn wait(self: Arc<Self>, name: &str, wait: Duration) -> Result<Latch, LatchError> {
        let (latches, watched) = (self.clone(), Arc::<str>::from(name));
        let watch = self.watchers.watch(name, move || {
            let (latches, name) = (latches.clone(), watched.clone());
            async move {
                let reading = latches.read(&name).await?;
                let ends_in_ms = reading.present.as_ref().map(|latch| latch.ttl_ms);
                Ok((reading, ends_in_ms))
            }
        });
        let mut awaited_id = None;
        let outcome = watch.until(wait, |reading| {
            if awaited_id.is_none() {
                awaited_id = reading.present.as_ref().map(|latch| latch.id.clone());
            }
            let mut found = [&reading.present, &reading.just_deleted].into_iter().flatten();
            match found.find(|latch| Some(&latch.id) == awaited_id.as_ref()) {
                Some(latch) => (latch.remaining == 0).then(|| Ok(latch.clone())),
                None => Some(Err(LatchError::UnknownLatch)),
            }
        });
        outcome.await?.unwrap_or_else(|last| {
            Err(last.present.clone().map_or(LatchError::UnknownLatch, LatchError::Closed))
        })
    }

    async fn read(&self, name: &str) -> Result<Reading, StoreError> {
        let arguments = Arguments { name, ..Arguments::default() };
        self.store.run(READ.call(Shard::of(name), &arguments)).await?.value()
    }
}
