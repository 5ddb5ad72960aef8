//! The queue in front of a store, from which whatever is waiting is taken as one batch.
//!
//! A call that its caller has abandoned never runs after a call that came later:
//! - No call starts after its deadline.
//! - An abandoned ordinary call never starts, since urgent ones may have passed it.
//! - An abandoned urgent call, such as a release, still runs. Nothing passes it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::{Call, Reply, Script, StoreError};

/// The size of a batch: an urgent call waits for no more than this much other work.
const BATCH_CALLS: usize = 256;
const BATCH_BYTES: usize = 256 << 10;
/// Past these, an ordinary call is refused at once. An urgent call is never refused.
const QUEUED_CALLS: usize = 65_536;
const QUEUED_BYTES: usize = 16 << 20;
/// A call this small needs no share of those bytes, so that bulk writes cannot keep a sale out.
const SMALL_CALL_BYTES: usize = 2048;
/// A call is not started with less time left: running out midway would turn a 503 into a 504.
const TIME_TO_RUN: Duration = Duration::from_millis(100);
/// Calls that arrived within this time of each other may change places, in order to share runs.
const SIMULTANEOUS: Duration = Duration::from_millis(10);

pub struct Job<E> {
    pub call: Arc<Call>,
    pub deadline: Instant,
    arrived: Instant,
    /// Set by whichever comes first: the store taking the job, or its caller giving up.
    claimed: Arc<AtomicBool>,
    reply: oneshot::Sender<Result<Reply, E>>,
}

impl<E> Job<E> {
    pub fn answer(self, outcome: Result<Reply, E>) {
        // The caller may have hung up.
        let _ = self.reply.send(outcome);
    }

    /// A job that may not start is simply dropped. Its caller then learns that it was not applied.
    pub fn may_start(&self, now: Instant) -> bool {
        now + TIME_TO_RUN < self.deadline && (self.call.script.is_urgent || !self.is_abandoned())
    }

    fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }

    fn bytes(&self) -> usize {
        self.call.arguments.len()
    }
}

struct Lanes<E> {
    urgent: VecDeque<Job<E>>,
    ordinary: VecDeque<Job<E>>,
    ordinary_bytes: usize,
}

impl<E> Lanes<E> {
    /// Returns whether there was room.
    fn push(&mut self, job: Job<E>) -> bool {
        // While the store hangs, only this keeps the lanes from growing.
        let is_dead = |queued: &Job<E>| !queued.may_start(job.arrived);
        while self.urgent.pop_front_if(|queued| is_dead(queued)).is_some() {}
        while self.pop_ordinary_if(is_dead).is_some() {}
        if job.call.script.is_urgent {
            self.urgent.push_back(job);
            return true;
        }
        let has_room = self.ordinary.len() < QUEUED_CALLS
            && (job.bytes() <= SMALL_CALL_BYTES || self.ordinary_bytes < QUEUED_BYTES);
        if has_room {
            self.ordinary_bytes += job.bytes();
            self.ordinary.push_back(job);
        }
        has_room
    }

    fn pop_ordinary_if(&mut self, condition: impl Fn(&Job<E>) -> bool) -> Option<Job<E>> {
        let job = self.ordinary.pop_front_if(|job| condition(job))?;
        self.ordinary_bytes -= job.bytes();
        Some(job)
    }
}

pub struct Sender<E = StoreError> {
    lanes: Arc<Mutex<Lanes<E>>>,
    arrivals: mpsc::Sender<()>,
}

pub struct Receiver<E = StoreError> {
    lanes: Arc<Mutex<Lanes<E>>>,
    arrivals: mpsc::Receiver<()>,
}

pub fn channel<E>() -> (Sender<E>, Receiver<E>) {
    let lanes = Lanes { urgent: VecDeque::new(), ordinary: VecDeque::new(), ordinary_bytes: 0 };
    let (lanes, (sender, receiver)) = (Arc::new(Mutex::new(lanes)), mpsc::channel(1));
    (Sender { lanes: lanes.clone(), arrivals: sender }, Receiver { lanes, arrivals: receiver })
}

impl<E> Clone for Sender<E> {
    fn clone(&self) -> Self {
        Self { lanes: self.lanes.clone(), arrivals: self.arrivals.clone() }
    }
}

impl<E: From<StoreError>> Sender<E> {
    pub async fn submit(&self, call: &Arc<Call>, deadline: Instant) -> Result<Reply, E> {
        let refuse = |why: &str| Err(StoreError::Unavailable(why.into()).into());
        if self.arrivals.is_closed() {
            return refuse("it is closed");
        }
        let (reply, replied) = oneshot::channel();
        let (claimed, arrived) = (Arc::new(AtomicBool::new(false)), Instant::now());
        let job = Job { call: call.clone(), deadline, arrived, claimed: claimed.clone(), reply };
        if !self.lanes.lock().push(job) {
            return refuse("too much work is waiting for it");
        }
        // This fails only if the receiver has yet to notice an earlier arrival.
        let _ = self.arrivals.try_send(());
        if let Ok(Ok(outcome)) = tokio::time::timeout_at(deadline, replied).await {
            return outcome;
        }
        let why = "it did not answer in time".to_owned();
        let was_taken = claimed.swap(true, Ordering::AcqRel);
        Err(if was_taken { StoreError::Unknown(why) } else { StoreError::Unavailable(why) }.into())
    }
}

impl<E> Receiver<E> {
    /// Waits for a job, then takes what else is queued. None once every sender is gone.
    pub async fn batch(&mut self) -> Option<Vec<Job<E>>> {
        let mut jobs = Vec::new();
        loop {
            self.top_up(&mut jobs);
            if !jobs.is_empty() {
                return Some(jobs);
            }
            self.arrivals.recv().await?;
        }
    }

    /// Urgent calls come first, but leave room so that they cannot starve the rest.
    pub fn top_up(&mut self, jobs: &mut Vec<Job<E>>) {
        let lanes = &mut *self.lanes.lock();
        let room = (BATCH_CALLS / 2).saturating_sub(jobs.len()).min(lanes.urgent.len());
        jobs.extend(lanes.urgent.drain(..room));
        let left_behind = lanes.urgent.front().map(|job| job.arrived);
        let passes_nothing = |job: &Job<E>| left_behind.is_none_or(|at| job.arrived < at);
        let mut bytes: usize = jobs.iter().map(Job::bytes).sum();
        while jobs.len() < BATCH_CALLS
            && bytes < BATCH_BYTES
            && let Some(job) = lanes.pop_ordinary_if(passes_nothing)
        {
            bytes += job.bytes();
            jobs.push(job);
        }
    }
}

/// Calls that share one run of a script.
pub struct Group<E>(pub Vec<Job<E>>);

impl<E> Group<E> {
    /// Claims the jobs that may still start, and groups them by script; with `by_shard`, also by
    /// shard, since in a Cluster one run may touch one slot only. The groups must run in this order.
    pub fn claim(mut jobs: Vec<Job<E>>, by_shard: bool) -> Vec<Self> {
        let now = Instant::now();
        jobs.retain(|job| job.may_start(now) && !job.claimed.swap(true, Ordering::AcqRel));
        jobs.sort_by_key(|job| job.arrived);
        let mut groups: Vec<Self> = Vec::new();
        // Joining a group passes the groups after it, so those before `first_open` take no more jobs.
        let mut first_open = 0;
        for job in jobs {
            let is_old = |group: &Self| job.arrived - group.0[0].arrived > SIMULTANEOUS;
            while first_open + 1 < groups.len() && is_old(&groups[first_open + 1]) {
                first_open += 1;
            }
            let fits = |group: &Self| {
                std::ptr::eq(group.script(), job.call.script)
                    && group.0.len() < job.call.script.calls_per_run
                    && (!by_shard || group.0[0].call.shard == job.call.shard)
            };
            let at =
                (first_open..groups.len()).find(|&at| fits(&groups[at])).unwrap_or_else(|| {
                    groups.push(Self(Vec::new()));
                    groups.len() - 1
                });
            if job.is_abandoned() {
                first_open = at;
            }
            groups[at].0.push(job);
        }
        groups
    }

    /// Takes back the claim on jobs that certainly were not applied, so that they can be tried again.
    pub fn unclaim(self) -> Vec<Job<E>> {
        self.0.iter().for_each(|job| job.claimed.store(false, Ordering::Release));
        self.0
    }

    pub fn script(&self) -> &'static Script {
        self.0[0].call.script
    }

    pub fn calls(&self) -> impl ExactSizeIterator<Item = &Arc<Call>> + Clone {
        self.0.iter().map(|job| &job.call)
    }

    pub fn deadline(&self) -> Instant {
        self.0.iter().map(|job| job.deadline).min().expect("a group is never empty")
    }

    pub fn fail(self, error: &E)
    where
        E: Clone,
    {
        self.0.into_iter().for_each(|job| job.answer(Err(error.clone())));
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::store::Shard;

    #[tokio::test]
    async fn the_work_that_waits_for_a_hung_store_is_bounded() {
        static SCRIPT: Script = Script::new("runtime/halt");
        let call = |bytes| Arc::new(SCRIPT.call(Shard::GLOBAL, &"x".repeat(bytes)));
        let (large, small) = (call(QUEUED_BYTES / 4), call(1));
        let (sender, _hung) = channel::<StoreError>();
        let submit = |call| Box::pin(sender.submit(call, Instant::now() + Duration::from_secs(60)));
        let mut queued = [&large; 4].map(submit);
        assert!(queued.iter_mut().all(|job| job.now_or_never().is_none()));
        assert!(matches!(submit(&large).now_or_never(), Some(Err(StoreError::Unavailable(_)))));
        assert!(submit(&small).now_or_never().is_none());
    }
}
