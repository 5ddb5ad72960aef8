//! Where locks live: in one store, or on a majority of RedLock's nodes. No other module knows which.

mod majority;
mod multi;
mod redlock;
mod single;
mod votes;

use std::sync::Arc;

use super::error::LockError;
use super::freezes::{Decided, FreezeChange};
use super::guard::Grants;
use super::request::{Acquire, Eviction, Release, Renewal};
use super::scripts::{Answer, LockStore};
use super::token::Target;
use super::view::{Hold, LockView};
use super::wait::Wait;
use crate::store::{Store, StoreError, Stores, Success};
use majority::{Poll, UNSETTLED_GRACE};
pub use redlock::Prepared;
use redlock::RedLock;
pub use votes::{Votes, median};

#[derive(Clone)]
pub enum Backend {
    Single(Arc<LockStore>),
    RedLock(RedLock),
}

impl Backend {
    pub fn new(stores: &Stores, open: impl Fn(&Store) -> LockStore) -> Self {
        match &stores.redlock[..] {
            [] => Self::Single(open(&stores.main).into()),
            nodes => Self::RedLock(RedLock::new(nodes.iter().map(open))),
        }
    }

    pub fn stores(&self) -> &[Arc<LockStore>] {
        match self {
            Self::Single(store) => std::slice::from_ref(store),
            Self::RedLock(redlock) => &redlock.nodes,
        }
    }

    /// The one store, for `what` needs a queue.
    pub fn with_queue(&self, what: &'static str) -> Result<&LockStore, LockError> {
        match self {
            Self::Single(store) => Ok(store),
            Self::RedLock(_) => Err(LockError::Unsupported(what)),
        }
    }

    /// Under RedLock a majority is enough, since every grant needs one of those nodes.
    pub async fn change_freeze(&self, change: &FreezeChange) -> Answer<Success<Decided>> {
        let poll = Poll::of_any_majority(self.stores(), |store| {
            let change = change.clone();
            async move { store.change_freeze(&change).await }
        });
        let answers: Result<Vec<_>, _> = poll.await.answered(true)?.answers.into_iter().collect();
        Ok(answers
            .map(|all| all.into_iter().min_by_key(|it| it.value.expires_at).expect("a majority")))
    }

    /// Asks every store, and gives the answers of the first majority.
    pub async fn ask_majority<T: Send + 'static, F>(
        &self,
        ask: impl Fn(Arc<LockStore>) -> F,
    ) -> Result<Vec<T>, StoreError>
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        Ok(Poll::of_any_majority(self.stores(), ask).await.answered(false)?.answers)
    }

    /// The same, but it gives slow stores longer. What is on a bare majority is found only if they all answer.
    pub async fn ask_all<T: Send + 'static, F>(
        &self,
        ask: impl Fn(Arc<LockStore>) -> F,
    ) -> Result<Vec<T>, StoreError>
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let (stores, grace) = (self.stores(), Some(2 * UNSETTLED_GRACE));
        let poll = Poll::take(stores.len(), stores.iter().cloned().map(ask), |_| false, grace);
        Ok(poll.await.answered(false)?.answers)
    }

    /// Takes every lock or none. `acquires` are sorted by name.
    pub async fn acquire(
        &self,
        mut acquires: Vec<Acquire>,
        wait: &Wait,
    ) -> Result<Grants, LockError> {
        // The rarer ways are boxed, so that each of many sleeping waiters stays small.
        match self {
            Self::Single(store) if acquires.len() == 1 => {
                single::acquire(store, acquires.remove(0), wait).await
            }
            Self::Single(store) => Box::pin(multi::acquire(store, acquires, wait)).await,
            Self::RedLock(redlock) => Box::pin(redlock.acquire(acquires, wait)).await,
        }
    }

    pub async fn renew(&self, renewal: &Renewal) -> Answer<Hold> {
        match self {
            Self::Single(store) => store.renew(renewal).await,
            Self::RedLock(redlock) => Box::pin(redlock.renew(renewal)).await,
        }
    }

    /// Reads what a majority must agree on before it releases. One store needs nothing.
    pub async fn prepare_release(&self, release: &Release) -> Result<Prepared, StoreError> {
        match self {
            Self::Single(_) => Ok(Prepared::default()),
            Self::RedLock(redlock) => Box::pin(redlock.prepare_release(release)).await,
        }
    }

    pub async fn release(&self, release: &Release, prepared: &Prepared) -> Answer<Success<u64>> {
        match self {
            Self::Single(store) => {
                // This only saves time. The script's hand-over decides who is next.
                store.waiters.wake_first(&release.target.name);
                store.release(release).await
            }
            Self::RedLock(redlock) => Box::pin(redlock.release(release, prepared)).await,
        }
    }

    pub async fn evict(&self, eviction: Eviction) -> Answer<Success<u64>> {
        match self {
            Self::Single(store) => store.evict(eviction).await,
            Self::RedLock(redlock) => redlock.evict(eviction).await,
        }
    }

    /// With `is_watched`, the end of each hold is announced for a while.
    pub async fn inspect(&self, target: &Target, is_watched: bool) -> Result<LockView, StoreError> {
        match self {
            Self::Single(store) => store.inspect(target, is_watched).await,
            Self::RedLock(redlock) => redlock.inspect(target, is_watched).await,
        }
    }
}
