//! Keeps the count of a re-entered hold right, although a node may miss any call.
//!
//! A change never just adds one to what a node has. It reads the counts from a majority, and writes
//! them whole under a new generation. One request at a time may do that for a hold.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::nodes::RedLock;
use crate::ids::random_id;
use crate::lock::backend::majority::{Poll, UNSETTLED_GRACE};
use crate::lock::token::Target;
use crate::lock::view::{Hold, Mode, Reentries};
use crate::store::{Idempotency, Script, StoreError};

static COUNTING: Script = Script::new("redlock/counting").urgent();

/// How long a request tries while others with the same token are changing the counts.
const CONTENTION_TIME: Duration = Duration::from_secs(1);
const RETRY_PAUSE_MS: std::ops::Range<u64> = 2..40;
/// How many keyed changes the counts remember. For an older one, a node's record is believed.
const RECORDS_KEPT: usize = 32;

/// The right to change one hold's counts. Dropping it lets the next request in.
pub struct Counting {
    redlock: RedLock,
    arguments: Arguments,
    readings: Vec<Reading>,
}

#[derive(Clone, Serialize)]
struct Arguments {
    #[serde(flatten)]
    target: Target,
    request: String,
    idempotency: Option<Idempotency>,
    is_done: bool,
}

#[derive(Deserialize)]
struct Reading {
    now_us: u64,
    hold: Option<Hold>,
    /// An earlier copy of the request granted this hold, or came before it.
    is_repeat: bool,
    /// The generation at which an earlier copy changed the counts here. It may have been overwritten.
    counted_at: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Refusal {
    Taken,
}

impl RedLock {
    pub(super) async fn start_counting(
        &self,
        target: &Target,
        idempotency: &Option<Idempotency>,
    ) -> Result<Counting, StoreError> {
        let deadline = Instant::now() + CONTENTION_TIME;
        loop {
            let (target, idempotency) = (target.clone(), idempotency.clone());
            let arguments = Arguments { target, request: random_id(), idempotency, is_done: false };
            let mut counting = Counting { redlock: self.clone(), arguments, readings: Vec::new() };
            let calls = self.nodes.iter().cloned().map(|node| {
                let call = COUNTING.call(counting.arguments.target.shard(), &counting.arguments);
                async move { node.store.run(call).await?.outcome::<Reading, Refusal>() }
            });
            let is_settled = |poll: &Poll<Result<_, _>>| poll.has_majority(Result::is_ok);
            let poll = Poll::take(self.nodes.len(), calls, is_settled, Some(UNSETTLED_GRACE)).await;
            if is_settled(&poll) {
                counting.readings = poll.answers.into_iter().flatten().map(|it| it.value).collect();
                return Ok(counting);
            }
            drop(counting);
            poll.answered(false)?;
            if Instant::now() > deadline {
                let why = "other requests with this token are changing its count";
                return Err(StoreError::Unavailable(why.into()));
            }
            sleep(Duration::from_millis(rand::random_range(RETRY_PAUSE_MS))).await;
        }
    }
}

impl Counting {
    fn holds(&self) -> impl Iterator<Item = &Hold> {
        self.readings.iter().filter_map(|reading| reading.hold.as_ref())
    }

    /// The fence of the token's latest hold that has been re-entered.
    pub fn counted_fence(&self) -> Option<u64> {
        self.holds().filter(|hold| hold.counts.is_some()).map(|hold| hold.fence).max()
    }

    fn latest(&self, fence: u64) -> Option<&Hold> {
        self.holds().filter(|hold| hold.fence == fence).max_by_key(|hold| hold.generation())
    }

    /// The latest counts of the hold with this fence, under the generation for the next change.
    pub fn counts(&self, fence: u64) -> Option<Box<Reentries>> {
        let hold = self.latest(fence)?;
        let writes = u64::from(hold.mode == Mode::Exclusive);
        let entered_once = Reentries { fence, writes, reads: 1 - writes, ..Reentries::default() };
        let mut counts = hold.counts.clone().unwrap_or(entered_once.into());
        // The clock puts this above a failed change that reached only nodes which are silent now.
        let now_us = self.readings.iter().map(|reading| reading.now_us).max()?;
        counts.generation = now_us.max(counts.generation + 1);
        counts.included.drain(..counts.included.len().saturating_sub(RECORDS_KEPT));
        Some(counts)
    }

    /// Whether those counts include an earlier copy of this request.
    pub fn is_repeat(&self, fence: u64) -> bool {
        let Some(idempotency) = &self.arguments.idempotency else { return false };
        let counts = self.latest(fence).and_then(|hold| hold.counts.as_ref());
        let records = counts.map_or(&[][..], |counts| &counts.included);
        let known_since = if records.len() < RECORDS_KEPT { 0 } else { records[0].0 };
        let is_recorded = |reading: &Reading| {
            reading.hold.as_ref().is_some_and(|hold| hold.fence == fence)
                && (reading.is_repeat || reading.counted_at.is_some_and(|at| at < known_since))
        };
        records.iter().any(|(_, record)| *record == idempotency.record)
            || self.readings.iter().any(is_recorded)
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        let arguments = Arguments { is_done: true, ..self.arguments.clone() };
        for node in self.redlock.nodes.iter() {
            let (call, own) =
                (COUNTING.call(arguments.target.shard(), &arguments), Arc::clone(node));
            node.lifecycle.clean_up(async move { own.store.run(call).await });
        }
    }
}
