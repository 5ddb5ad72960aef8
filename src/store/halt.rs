//! The halt of a store that has lost acknowledged writes: what it says, and how it is read and ended.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::{join_all, try_join_all};
use serde::{Deserialize, Serialize};

use super::{Script, Shard, Store, StoreError, arguments, read_before_change};
use crate::limits::STORE_CALL_TIME;

static READ: Script = Script::new("runtime/halt").urgent();
static RESUME: Script = Script::new("runtime/halt").change().urgent();

/// What was lost.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Halt {
    /// The last revision that is gone. Revisions follow the clock, in Unix microseconds.
    to: u64,
    /// Whether more than leases was lost, so that only an admin can end the halt.
    pub is_lasting: bool,
    /// When the last lease ends that may have been lost, in Unix milliseconds. It is 0 if none was.
    pub leases_end_ms: u64,
    /// No change up to this revision is lost. It is 0 if any may be.
    from: u64,
}

impl Halt {
    /// The halt that covers the losses of both.
    pub(super) fn merge(self, other: Self) -> Self {
        Self {
            from: self.from.min(other.from),
            to: self.to.max(other.to),
            is_lasting: self.is_lasting || other.is_lasting,
            leases_end_ms: self.leases_end_ms.max(other.leases_end_ms),
        }
    }

    /// The time up to which no change is lost, unless any may be.
    pub fn lost_from_ms(&self) -> Option<u64> {
        (self.from > 0).then_some(self.from / 1000)
    }

    pub fn lost_until_ms(&self) -> u64 {
        self.to / 1000
    }

    /// It is higher for every later loss.
    pub fn last_lost(&self) -> u64 {
        self.to
    }

    pub fn what_was_lost(&self) -> String {
        let what = if self.is_lasting { "writes" } else { "leases" };
        let until = instant(self.lost_until_ms());
        match self.lost_from_ms().map(instant) {
            Some(from) => {
                format!("it has lost the {what} acknowledged from {from} to {until}")
            }
            None => format!("it has lost the {what} acknowledged up to {until}"),
        }
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (loss, leases_end) = (self.what_was_lost(), instant(self.leases_end_ms));
        write!(formatter, "The store is halted, and grants and sells nothing: {loss}. ")?;
        if !self.is_lasting {
            return write!(
                formatter,
                "The halt ends by itself at {leases_end}, when the last of them would have ended. \
                 An admin who has stopped their holders can end it now with `lockstock resume`."
            );
        }
        formatter.write_str("An admin must count the stock again and repeat other lost changes")?;
        if self.leases_end_ms > 0 {
            write!(formatter, ", stop the holders of lost locks or wait until {leases_end}")?;
        }
        formatter.write_str(", and then run `lockstock resume` (POST /resume).")
    }
}

fn instant(unix_ms: u64) -> impl fmt::Display {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(unix_ms))
}

#[derive(Deserialize)]
struct Status {
    halt: Option<Halt>,
    /// How long the instances still have to compare.
    checking_ms: u64,
}

impl Store {
    /// Asks every shard, which also compares each with what this instance has seen.
    pub async fn halt(&self) -> Result<Option<Halt>, StoreError> {
        Ok(self.status().await?.halt)
    }

    /// What the latest runs have found.
    pub fn known_halt(&self) -> Option<Halt> {
        self.identity.losses.halt()
    }

    async fn status(&self) -> Result<Status, StoreError> {
        let arguments = arguments! {};
        let read = async |shard| self.run(READ.call(shard, &arguments)).await?.value::<Status>();
        // A shard that is down must not keep the others from being compared, or hide their halt.
        let shards = join_all(Shard::all().map(read)).await;
        let answered = || shards.iter().flatten();
        let halt = answered().filter_map(|it| it.halt).reduce(Halt::merge);
        let checking_ms = answered().map(|it| it.checking_ms).max().unwrap_or(0);
        match shards.into_iter().find_map(Result::err) {
            Some(error) if halt.is_none() => Err(error),
            _ => Ok(Status { halt, checking_ms }),
        }
    }

    /// Returns the halt that it ended. Without one it does nothing, so that it accepts no loss unseen.
    pub async fn resume(&self) -> Result<Option<Halt>, StoreError> {
        let mut status = read_before_change(self.status()).await??;
        // Until the check is over, another instance may report more.
        let checking = Duration::from_millis(status.checking_ms);
        if status.halt.is_some() && checking > STORE_CALL_TIME {
            return Err(StoreError::being_checked());
        } else if status.halt.is_some() && !checking.is_zero() {
            tokio::time::sleep(checking).await;
            status = read_before_change(self.status()).await??;
        }
        let Some(halt) = status.halt else { return Ok(None) };
        let arguments = arguments! { resume_to: halt.to };
        let resumed =
            try_join_all(Shard::all().map(|shard| self.run(RESUME.call(shard, &arguments))));
        // Other shards may have been resumed, whatever this one says.
        resumed.await.map_err(|error| StoreError::Unknown(error.to_string()))?;
        Ok(Some(halt))
    }
}
