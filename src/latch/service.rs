//! Calls the latch scripts, and waits for a latch to open.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Latches;
use crate::ids::random_id;
use crate::store::{Idempotency, Range, Script, Shard, StoreError, StoreTime, Success, arguments};

static CREATE: Script = Script::new("latch/create").change();
static COUNT_DOWN: Script = Script::new("latch/count_down").change();
static REMOVE: Script = Script::new("latch/remove").change();
static READ: Script = Script::new("latch/read");
static LIST: Script = Script::new("latch/list");

#[derive(Clone, Deserialize)]
pub struct Latch {
    /// Tells this latch from an earlier or later one of the same name.
    id: String,
    pub remaining: u64,
    /// When it disappears, on the store's clock.
    deadline_ms: u64,
    /// The same on this machine's clock. [`Latch::seen_at`] sets it.
    #[serde(skip, default = "Instant::now")]
    ends_at: Instant,
    /// Whether this call created it.
    #[serde(default)]
    pub is_new: bool,
}

impl Latch {
    fn seen_at(self, time: StoreTime) -> Self {
        Self { ends_at: time.instant_of(self.deadline_ms), ..self }
    }

    /// The time from now until it disappears.
    pub fn ttl_ms(&self) -> u64 {
        self.ends_at.saturating_duration_since(Instant::now()).as_millis() as u64
    }
}

#[derive(Deserialize)]
pub struct Listed {
    pub name: String,
    /// `None` if it has run out since the last sweep.
    pub latch: Option<Latch>,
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

impl Latches {
    pub async fn create(
        &self,
        name: &str,
        count: u64,
        ttl_ms: u64,
        idempotency: Option<Idempotency>,
    ) -> Result<Success<Latch>, LatchError> {
        self.write(&CREATE, name, &arguments! { count, ttl_ms, id: random_id(), idempotency }).await
    }

    pub async fn count_down(
        &self,
        name: &str,
        party: Option<&str>,
        idempotency: Option<Idempotency>,
    ) -> Result<Success<Latch>, LatchError> {
        self.write(&COUNT_DOWN, name, &arguments! { party, idempotency }).await
    }

    pub async fn remove(
        &self,
        name: &str,
        idempotency: Option<Idempotency>,
    ) -> Result<Success<()>, LatchError> {
        let arguments = arguments! { name, idempotency };
        self.store.run(REMOVE.call(Shard::of(name), &arguments)).await?.outcome()?
    }

    pub async fn get(&self, name: &str) -> Result<Latch, LatchError> {
        self.read(name).await?.present.ok_or(LatchError::UnknownLatch)
    }

    /// The first names of `range` from every shard, sorted.
    pub async fn list(&self, range: Range) -> Result<Vec<Listed>, StoreError> {
        // Names spread evenly, so twice its share from each shard nearly always fills the page.
        let share = Range { limit: range.limit.min(range.limit / 8 + 8), ..range.clone() };
        match self.list_from_each_shard(&share).await? {
            (listed, is_whole) if is_whole || listed.len() >= range.limit => Ok(listed),
            _ => Ok(self.list_from_each_shard(&range).await?.0),
        }
    }

    /// Gives the latches up to where the first shard stopped, and whether none did.
    async fn list_from_each_shard(&self, range: &Range) -> Result<(Vec<Listed>, bool), StoreError> {
        let (mut all, mut stops) = (Vec::new(), Vec::new());
        for reply in self.store.run_on_shards(&LIST, range).await? {
            let found: Vec<Listed> = reply.value()?;
            stops.extend(found.get(range.limit - 1).map(|last| last.name.clone()));
            for Listed { name, latch } in found {
                all.push(Listed { name, latch: latch.map(|latch| latch.seen_at(reply.time)) });
            }
        }
        let stop = stops.into_iter().min();
        all.retain(|listed| stop.as_ref().is_none_or(|stop| listed.name <= *stop));
        all.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok((all, stop.is_none()))
    }

    /// Waits for the latch that exists now, and not for a later one of the same name.
    pub async fn wait(self: Arc<Self>, name: &str, wait: Duration) -> Result<Latch, LatchError> {
        let (latches, watched) = (self.clone(), Arc::<str>::from(name));
        let watch = self.watchers.watch(name, move || {
            let (latches, name) = (latches.clone(), watched.clone());
            async move {
                let reading = latches.read(&name).await?;
                let ends_in_ms = reading.present.as_ref().map(Latch::ttl_ms);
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
        let reply = self.store.run(READ.call(Shard::of(name), &arguments! { name })).await?;
        let Reading { present, just_deleted } = reply.value()?;
        let seen = |latch: Latch| latch.seen_at(reply.time);
        Ok(Reading { present: present.map(seen), just_deleted: just_deleted.map(seen) })
    }

    /// Runs a script that may put the latch on the list, from which the sweeper must take it.
    async fn write(
        &self,
        script: &'static Script,
        name: &str,
        more: &impl Serialize,
    ) -> Result<Success<Latch>, LatchError> {
        let shard = Shard::of(name);
        let reply = self.store.run(script.call(shard, &arguments! { name, ..more })).await?;
        let written = reply.outcome::<Latch, LatchError>()??.map(|latch| latch.seen_at(reply.time));
        self.sweeper.sweep_by(shard, written.value.ends_at);
        Ok(written)
    }
}
