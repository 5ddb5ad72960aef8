//! Keeps large reads to the time that locks and sales leave.
//!
//! While changes are being made, a large read is followed by a rest of four times its length, in which
//! the next has to wait. A store that nobody changes is read at full speed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{Store, StoreError};

const REST_FACTOR: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(1);
/// A scan starts no step later than this. That leaves the step time to end before the request must.
const SCAN_TIME: Duration = Duration::from_secs(2);
/// No step is this long on a store that works.
const SLOW_STEP: Duration = Duration::from_millis(1800);
/// A look-up of no more items costs about as much as a write.
const FEW_ITEMS: usize = 10;

pub struct Pacer {
    stores: Vec<Store>,
    own_changes: AtomicU64,
    scans: Arc<Lane>,
    counts: Arc<Lane>,
    /// By the name of the API key.
    shares: Mutex<HashMap<String, Arc<Share>>>,
}

struct Rest {
    ends: Instant,
    /// When the last read ended, and what [`Pacer::changes`] was then.
    began: Instant,
    changes: u64,
}

impl Default for Rest {
    fn default() -> Self {
        Self { ends: Instant::now(), began: Instant::now(), changes: 0 }
    }
}

impl Rest {
    /// Time that several reads took together is counted once.
    fn follow(&mut self, read_began: Instant, now: Instant, changes: u64) {
        if changes != self.changes {
            let rest = (now - read_began.max(self.began)) * REST_FACTOR;
            self.ends = (self.ends.max(now) + rest).min(now + LONGEST_REST);
        }
        (self.began, self.changes) = (now, changes);
    }
}

/// Reads that go one at a time.
#[derive(Default)]
struct Lane {
    rest: Arc<tokio::sync::Mutex<Rest>>,
    /// When the present step began, and how long the last one took.
    steps: Mutex<(Option<Instant>, Duration)>,
}

impl Lane {
    /// The answer to a request that has waited for this lane in vain.
    fn refusal(&self) -> StoreError {
        let (began, last_took) = *self.steps.lock();
        let took = began.map_or(last_took, |began| began.elapsed().max(last_took));
        if took > SLOW_STEP { StoreError::too_slow() } else { StoreError::Busy }
    }
}

#[derive(Default)]
struct Share {
    /// Only a key's first scan queues for the lane, so the keys take turns.
    first_scan: tokio::sync::Mutex<()>,
    look_ups: Mutex<Rest>,
}

/// The right to make one step of bounded work. The rest begins when it is dropped.
pub struct Turn<'a> {
    pacer: &'a Pacer,
    lane: &'a Lane,
    rest: OwnedMutexGuard<Rest>,
    began: Instant,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *self.lane.steps.lock() = (None, self.began.elapsed());
        self.rest.follow(self.began, Instant::now(), self.pacer.changes());
    }
}

impl Pacer {
    pub fn new<'a>(stores: impl IntoIterator<Item = &'a Store>) -> Arc<Self> {
        Arc::new(Self {
            stores: stores.into_iter().cloned().collect(),
            own_changes: AtomicU64::new(0),
            scans: Arc::default(),
            counts: Arc::default(),
            shares: Mutex::default(),
        })
    }

    /// Call it for each request that may change something.
    pub fn note_change(&self) {
        self.own_changes.fetch_add(1, Ordering::Relaxed);
    }

    /// A number that moves with every change. Those of other instances show in the stores' revisions.
    fn changes(&self) -> u64 {
        let revisions = self.stores.iter().map(|store| store.identity.losses.digest_of_revisions());
        revisions.fold(self.own_changes.load(Ordering::Relaxed), u64::wrapping_add)
    }

    fn share(&self, key: &str) -> Arc<Share> {
        self.shares.lock().entry(key.into()).or_default().clone()
    }

    async fn turn<'a>(&'a self, lane: &'a Lane) -> Turn<'a> {
        let rest = lane.rest.clone().lock_owned().await;
        wait_out(rest.ends).await;
        let began = Instant::now();
        lane.steps.lock().0 = Some(began);
        Turn { pacer: self, lane, rest, began }
    }

    /// Counts have a lane of their own, so that no crowd of scans makes the totals old.
    pub async fn turn_to_count(&self) -> Turn<'_> {
        self.turn(&self.counts).await
    }

    pub(super) fn refusal_of_count(&self) -> StoreError {
        self.counts.refusal()
    }

    /// Starts a list or a search for the API key with this name.
    pub fn scan(&self, key: &str) -> Scan<'_> {
        let deadline = Instant::now() + SCAN_TIME;
        Scan { pacer: self, share: self.share(key), deadline, has_begun: false }
    }

    /// Reads things by name, which gives `items` of them. Look-ups run together and are never refused:
    /// a large one only delays the next ones of its own key.
    pub async fn look_up<T, E>(
        &self,
        key: &str,
        read: impl Future<Output = Result<T, E>>,
        items: impl FnOnce(&T) -> usize,
    ) -> Result<T, E> {
        let share = self.share(key);
        let rest_ends = share.look_ups.lock().ends;
        wait_out(rest_ends).await;
        let began = Instant::now();
        let found = read.await?;
        if items(&found) > FEW_ITEMS {
            share.look_ups.lock().follow(began, Instant::now(), self.changes());
        }
        Ok(found)
    }
}

/// Even a timer that has run out would wait for the next millisecond.
async fn wait_out(rest_ends: Instant) {
    if rest_ends > Instant::now() {
        sleep_until(rest_ends).await;
    }
}

/// A request that reads in steps.
pub struct Scan<'a> {
    pacer: &'a Pacer,
    share: Arc<Share>,
    deadline: Instant,
    has_begun: bool,
}

impl<'a> Scan<'a> {
    /// Waits for a turn to make one step. Once the time is over there is none, and the page is left short
    /// with a cursor. A request that gets no turn at all is refused.
    pub async fn turn(&mut self) -> Result<Option<Turn<'a>>, StoreError> {
        let (pacer, has_begun) = (self.pacer, std::mem::replace(&mut self.has_begun, true));
        if has_begun && Instant::now() >= self.deadline {
            return Ok(None);
        }
        let turn = async {
            let _first = self.share.first_scan.lock().await;
            pacer.turn(&pacer.scans).await
        };
        match timeout_at(self.deadline, turn).await {
            Ok(turn) => Ok(Some(turn)),
            Err(_) if has_begun => Ok(None),
            Err(_) => Err(pacer.scans.refusal()),
        }
    }

    /// For a list that takes one step.
    pub async fn once<T>(
        mut self,
        read: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        super::read_in_time(async {
            let _turn = self.turn().await?;
            read.await
        })
        .await?
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::{join, join_all};

    use super::*;

    #[test]
    fn a_rest_follows_only_a_change_and_counts_shared_time_once() {
        let mut rest = Rest::default();
        let start = rest.began;
        let at = |ms| start + Duration::from_millis(ms);
        rest.follow(at(10), at(20), 0);
        assert!(rest.ends <= at(20));
        rest.follow(at(20), at(30), 1);
        assert_eq!(rest.ends, at(70));
        rest.follow(at(20), at(31), 2);
        assert_eq!(rest.ends, at(74));
    }

    #[tokio::test]
    async fn the_keys_take_turns_however_many_scans_one_has() {
        let (pacer, order) = (Pacer::new([]), Mutex::new(String::new()));
        let step = async |key: &str| {
            let _turn = pacer.scan(key).turn().await.unwrap();
            order.lock().push_str(key);
        };
        let first = pacer.scan("c").turn().await;
        let steps = ["a", "a", "a", "a", "b", "b"].map(step);
        join(join_all(steps), async { drop(first) }).await;
        assert_eq!(*order.lock(), "ababaa");
    }

    #[tokio::test]
    async fn a_scan_that_gets_no_turn_is_refused_at_its_start_and_cut_short_later() {
        let pacer = Pacer::new([]);
        let _taken = pacer.scan("a").turn().await;
        let mut late = Scan { deadline: Instant::now(), ..pacer.scan("b") };
        assert_eq!(late.turn().await.err(), Some(StoreError::Busy));
        assert!(late.turn().await.unwrap().is_none());
    }
}
