//! The queue in front of a store, from which whatever is waiting is taken as one batch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::{Call, Reply, Script, StoreError};

/// Calls in one batch: an urgent call waits for no more than this many others.
const BATCH_CALLS: usize = 256;

pub struct Job<E> {
    pub call: Arc<Call>,
    pub deadline: Instant,
    /// Set by whichever comes first: the store taking the job, or its caller giving up.
    claimed: Arc<AtomicBool>,
    reply: oneshot::Sender<Result<Reply, E>>,
}

impl<E> Job<E> {
    pub fn answer(self, outcome: Result<Reply, E>) {
        // The caller may have hung up.
        let _ = self.reply.send(outcome);
    }
}

pub struct Sender<E = StoreError> {
    urgent: mpsc::UnboundedSender<Job<E>>,
    ordinary: mpsc::UnboundedSender<Job<E>>,
}

pub struct Receiver<E = StoreError> {
    urgent: mpsc::UnboundedReceiver<Job<E>>,
    ordinary: mpsc::UnboundedReceiver<Job<E>>,
}

/// Unbounded, since a request has few calls open and requests are bounded by connections.
pub fn channel<E>() -> (Sender<E>, Receiver<E>) {
    let (urgent, ordinary) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    (
        Sender { urgent: urgent.0, ordinary: ordinary.0 },
        Receiver { urgent: urgent.1, ordinary: ordinary.1 },
    )
}

impl<E> Clone for Sender<E> {
    fn clone(&self) -> Self {
        Self { urgent: self.urgent.clone(), ordinary: self.ordinary.clone() }
    }
}

impl<E: From<StoreError>> Sender<E> {
    pub async fn submit(&self, call: &Arc<Call>, deadline: Instant) -> Result<Reply, E> {
        let (reply, replied) = oneshot::channel();
        let claimed = Arc::new(AtomicBool::new(false));
        let lane = if call.script.is_urgent { &self.urgent } else { &self.ordinary };
        // If the store has stopped, the job is dropped unclaimed.
        let _ = lane.send(Job { call: call.clone(), deadline, claimed: claimed.clone(), reply });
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
        let first = tokio::select! {
            biased;
            job = self.urgent.recv() => job?,
            job = self.ordinary.recv() => job?,
        };
        let mut jobs = vec![first];
        self.top_up(&mut jobs);
        Some(jobs)
    }

    /// Urgent calls come first, but leave room so that they cannot starve the rest.
    pub fn top_up(&mut self, jobs: &mut Vec<Job<E>>) {
        for (lane, most) in [(&mut self.urgent, BATCH_CALLS / 2), (&mut self.ordinary, BATCH_CALLS)]
        {
            let room = most.saturating_sub(jobs.len());
            jobs.extend(std::iter::from_fn(|| lane.try_recv().ok()).take(room));
        }
    }
}

/// Calls that share one run of a script.
pub struct Group<E>(pub Vec<Job<E>>);

impl<E> Group<E> {
    /// Claims the jobs whose callers have not given up, and groups them by script; with `by_shard`,
    /// also by shard, since in a Cluster one run may touch one slot only.
    pub fn claim(jobs: Vec<Job<E>>, by_shard: bool) -> Vec<Self> {
        let mut groups: Vec<Self> = Vec::new();
        for job in jobs.into_iter().filter(|job| !job.claimed.swap(true, Ordering::AcqRel)) {
            let fits = |group: &&mut Self| {
                std::ptr::eq(group.script(), job.call.script)
                    && group.0.len() < job.call.script.calls_per_run
                    && (!by_shard || group.0[0].call.shard == job.call.shard)
            };
            match groups.iter_mut().find(fits) {
                Some(group) => group.0.push(job),
                None => groups.push(Self(vec![job])),
            }
        }
        groups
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
