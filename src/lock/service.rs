//! The lock operations that routes call. They set the time limits, and join several locks' answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use tokio::time::{Instant, timeout};

use super::backend::{Backend, Prepared};
use super::error::{LockError, Refusal};
use super::events::Feed;
use super::guard::Guard;
use super::request::{Acquire, Author, Eviction, Release, Renewal};
use super::scripts::{Answer, LockStore, may_be_applied, not_applied, partly_applied};
use super::token::Target;
use super::view::{Hold, LockView};
use super::wait::Wait;
use crate::api::LockTotals;
use crate::http::{Caller, Lifecycle};
use crate::limits::{LOCK_REPLAY_WINDOW, REQUEST_OVERTIME};
use crate::metrics;
use crate::store::{
    Counts, Idempotency, Pacer, Store, StoreError, Stores, Success, Watchers, read_before_change,
};

pub struct Locks {
    pub(super) backend: Backend,
    pub(super) lifecycle: Lifecycle,
    pub(super) watchers: Arc<Watchers<LockView>>,
    pub(super) feed: Feed,
    pub pacer: Arc<Pacer>,
    pub(super) counts: Arc<Counts<LockTotals>>,
    pub(super) idempotency_window: Duration,
}

impl Locks {
    pub fn start(
        stores: &Stores,
        lifecycle: &Lifecycle,
        idempotency_window: Duration,
        max_waiters: u32,
    ) -> Arc<Self> {
        let open = |store: &Store| LockStore::new(store.clone(), lifecycle.clone(), max_waiters);
        let backend = Backend::new(stores, open);
        backend.stores().iter().for_each(LockStore::start_upkeep);
        tokio::spawn(backend.clone().record_halts(stores.main.clone()));
        Arc::new(Self {
            feed: Feed::start(backend.clone()),
            pacer: stores.pacer.clone(),
            counts: super::totals::counts(&backend, &stores.pacer),
            watchers: Watchers::new(backend.stores().iter().map(|it| &it.store), "lock"),
            backend,
            lifecycle: lifecycle.clone(),
            idempotency_window: idempotency_window.min(LOCK_REPLAY_WINDOW),
        })
    }

    /// Takes every lock or none, and waits up to `length` for that. `acquires` are sorted by name.
    pub(super) async fn acquire(
        self: &Arc<Self>,
        acquires: Vec<Acquire>,
        length: Duration,
        caller: Arc<Caller>,
    ) -> Result<Vec<Success<Hold>>, LockError> {
        let (arrived, locks) = (Instant::now(), self.clone());
        // If the caller hangs up, the attempt in flight still ends, and then its guards undo it.
        let work = self.lifecycle.run_to_completion(move |hung_up| async move {
            let wait = Wait::new(length, &caller, hung_up, locks.lifecycle.clone());
            locks.backend.acquire(acquires, &wait).await
        });
        let too_slow = |_| StoreError::Unknown("it did not answer in time".into());
        let (mut holds, guards) =
            timeout(length + REQUEST_OVERTIME, work).await.map_err(too_slow)??;
        holds.iter_mut().try_for_each(|hold| hold.value.update_ttl())?;
        // Nothing may fail or wait from here to the answer, since nobody would take the grant back.
        for (guard, hold) in guards.iter().zip(&holds) {
            if hold.value.outdates_waiters {
                guard.outdate_waiters();
            }
        }
        guards.into_iter().for_each(Guard::disarm);
        // A kept place may have waited through earlier requests.
        let in_queue_ms = holds.iter().filter_map(|hold| hold.value.waited_ms).max().unwrap_or(0);
        let waited = arrived.elapsed().max(Duration::from_millis(in_queue_ms));
        metrics::WAIT_TIME.observe(waited.as_secs_f64());
        Ok(holds)
    }

    pub(super) async fn renew(&self, renewal: &Renewal) -> Result<Hold, LockError> {
        let renewed = self.backend.renew(renewal).await?;
        let mut hold = renewed.map_err(|refusal| refusal.of(&renewal.target.name))?;
        hold.update_ttl()?;
        Ok(hold)
    }

    pub(super) async fn renew_all(&self, renewals: &[Renewal]) -> Result<Vec<Hold>, LockError> {
        let answers = join_all(renewals.iter().map(|renewal| self.backend.renew(renewal))).await;
        let mut holds = join_answers(renewals.iter().map(|renewal| &renewal.target), answers)?;
        holds.iter_mut().try_for_each(Hold::update_ttl)?;
        Ok(holds)
    }

    /// Gives the counts that are left.
    pub(super) async fn release(&self, release: Release) -> Result<Success<u64>, LockError> {
        let prepared = read_before_change(self.backend.prepare_release(&release)).await??;
        self.backend
            .release(&release, &prepared)
            .await?
            .map_err(|refusal| refusal.of(&release.target.name))
    }

    pub(super) async fn release_all(
        &self,
        releases: Vec<Release>,
    ) -> Result<Vec<Success<u64>>, LockError> {
        let checks: Vec<_> = releases.iter().map(|it| self.check_release(it)).collect();
        let prepared = read_before_change(try_join_all(checks)).await??;
        let calls =
            releases.iter().zip(&prepared).map(|(it, prepared)| self.backend.release(it, prepared));
        let answers = join_all(calls.collect::<Vec<_>>()).await;
        join_answers(releases.iter().map(|release| &release.target), answers)
    }

    /// A dry run comes first, so that a 400 or a 422 for one lock releases none of the others.
    async fn check_release(&self, release: &Release) -> Result<Prepared, LockError> {
        let prepared = self.backend.prepare_release(release).await?;
        let dry_run = Release { is_dry_run: true, ..release.clone() };
        match self.backend.release(&dry_run, &prepared).await.map_err(not_applied)? {
            Ok(_) | Err(Refusal::NotHeld) => Ok(prepared),
            Err(refusal) => Err(refusal.of(&release.target.name)),
        }
    }

    /// Gives how many it removed.
    pub(super) async fn evict(&self, eviction: Eviction) -> Result<Success<u64>, LockError> {
        let name = eviction.target.name.clone();
        self.backend.evict(eviction).await?.map_err(|refusal| refusal.of(&name))
    }

    pub(super) async fn forget_sequence(
        &self,
        name: &str,
        author: &Author,
        idempotency: Option<Idempotency>,
    ) -> Result<Success<()>, LockError> {
        let store = self.backend.with_queue("`sequence`")?;
        store.forget_sequence(name, author, idempotency).await?.map_err(|refusal| refusal.of(name))
    }
}

/// Gives the value for every lock, or one error for them all.
fn join_answers<'a, T>(
    targets: impl Iterator<Item = &'a Target>,
    answers: Vec<Answer<T>>,
) -> Result<Vec<T>, LockError> {
    // A failure is "certainly not applied" only if that goes for every lock.
    let any_applied = answers.iter().any(|answer| answer.as_ref().err().is_none_or(may_be_applied));
    let (mut values, mut lost) = (Vec::new(), Vec::new());
    for (target, answer) in targets.zip(answers) {
        match answer {
            Ok(Ok(value)) => values.push(value),
            Ok(Err(Refusal::NotHeld)) => lost.push(target.name.clone()),
            Ok(Err(refusal)) => return Err(refusal.of(&target.name)),
            Err(error) if any_applied => return Err(partly_applied(error).into()),
            Err(error) => return Err(error.into()),
        }
    }
    if lost.is_empty() { Ok(values) } else { Err(LockError::Lost(lost)) }
}
