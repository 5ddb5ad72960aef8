//! Calls the lock scripts on one store, and reads their answers.

use serde::{Deserialize, Serialize};

use super::error::Refusal;
use super::request::{Acquire, Attempt, Author, Eviction, Goal, Release, Renewal, Undo};
use super::token::Target;
use super::view::{Hold, Holder, LockView};
use super::waiters::Waiters;
use crate::http::Lifecycle;
use crate::store::{Idempotency, Reply, Script, Shard, Store, StoreError, Success, arguments};

static CHECK: Script = Script::new("lock/check").haltable();
static RENEW: Script = Script::new("lock/renew").change().urgent();
static CHECK_HOLD: Script = Script::new("lock/renew");
static FORGET_SEQUENCE: Script = Script::new("lock/forget_sequence").change();
static OUTDATE: Script = Script::new("lock/outdate").urgent();
static INSPECT: Script = Script::new("lock/inspect");

/// The scripts that differ with the backend.
pub struct Scripts {
    pub acquire: Script,
    pub take_turn: Script,
    pub leave: Script,
    pub release: Script,
    pub check_release: Script,
    pub evict: Script,
}

pub static SINGLE: Scripts = Scripts {
    acquire: Script::new("lock/acquire").change().haltable(),
    take_turn: Script::new("lock/take_turn").haltable(),
    leave: Script::new("lock/leave").urgent(),
    release: Script::new("lock/release").change().urgent(),
    check_release: Script::new("lock/release").urgent(),
    evict: Script::new("lock/evict").change().urgent(),
};

/// One store of locks, and this instance's requests that wait on it.
pub struct LockStore {
    pub store: Store,
    pub waiters: Waiters,
    pub lifecycle: Lifecycle,
    /// How long one lock's queue may be.
    pub max_waiters: u32,
    pub scripts: &'static Scripts,
}

/// What a script answered, if the store ran it.
pub type Answer<T> = Result<Result<T, Refusal>, StoreError>;

/// How far an attempt to acquire got.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    #[serde(skip)]
    Granted(Success<Hold>),
    /// The request has its turn, or the token has `hold` already.
    Ready {
        /// The fence that a RedLock node offers.
        next_fence: u64,
        hold: Option<Hold>,
    },
    Queued,
    #[serde(untagged)]
    Refused(Refusal),
}

/// The success of an acquire. Of a new lock's hold, the fence is all that the request does not tell.
#[derive(Deserialize)]
#[serde(untagged)]
enum Granted {
    NewLock(u64),
    Hold(Hold),
}

impl LockStore {
    pub fn new(store: Store, lifecycle: Lifecycle, max_waiters: u32) -> Self {
        Self { store, waiters: Waiters::default(), lifecycle, max_waiters, scripts: &SINGLE }
    }

    pub async fn acquire(
        &self,
        acquire: &Acquire,
        attempt: Attempt,
    ) -> Result<Progress, StoreError> {
        self.acquire_with(acquire, attempt, arguments! {}).await
    }

    /// `more` has the arguments that the backend's own script takes.
    pub async fn acquire_with(
        &self,
        acquire: &Acquire,
        Attempt { goal, may_wait, had_place }: Attempt,
        more: impl Serialize,
    ) -> Result<Progress, StoreError> {
        let script = match goal {
            Goal::Hold | Goal::Reenter => &self.scripts.acquire,
            Goal::Turn => &self.scripts.take_turn,
            Goal::Check => &CHECK,
        };
        // A flag that is false is left out, so that the script sees a plain acquire as that.
        let [reenter, may_wait, had_place] =
            [goal == Goal::Reenter, may_wait, had_place].map(|it| it.then_some(true));
        let max_waiters = self.max_waiters;
        let all = arguments! { ..acquire, reenter, may_wait, had_place, max_waiters, ..more };
        let call = script.call(acquire.target.shard(), &all);
        let reply = self.store.run(call).await?;
        Ok(match reply.outcome()? {
            Ok(granted) => Progress::Granted(granted.map(|granted| match granted {
                Granted::NewLock(fence) => Hold::of_new_lock(fence, &acquire.options, reply.time),
                Granted::Hold(hold) => timed(hold, &reply),
            })),
            Err(progress) => progress,
        })
    }

    /// With `is_refused`, the caller is about to be told that nothing was taken.
    pub async fn leave(
        &self,
        acquire: &Acquire,
        undo: Undo,
        is_refused: bool,
    ) -> Result<(), StoreError> {
        let arguments = arguments! { ..acquire, undo, is_refused };
        let call = self.scripts.leave.call(acquire.target.shard(), &arguments);
        self.store.run(call).await.map(drop)
    }

    /// Removes the waiters with a lower sequence. Call it once the grant can no longer be taken back.
    pub async fn outdate_waiters(&self, acquire: &Acquire) -> Result<(), StoreError> {
        self.store.run(OUTDATE.call(acquire.target.shard(), acquire)).await.map(drop)
    }

    pub async fn renew(&self, renewal: &Renewal) -> Answer<Hold> {
        let script = if renewal.is_check() { &CHECK_HOLD } else { &RENEW };
        let reply = self.store.run(script.call(renewal.target.shard(), renewal)).await?;
        Ok(reply.outcome()?.map(|hold| timed(hold.value, &reply)))
    }

    /// Gives the counts that are left.
    pub async fn release(&self, release: &Release) -> Answer<Success<u64>> {
        self.release_with(release, arguments! {}).await
    }

    pub async fn release_with(
        &self,
        release: &Release,
        more: impl Serialize,
    ) -> Answer<Success<u64>> {
        let Scripts { release: change, check_release: check, .. } = self.scripts;
        let script = if release.is_dry_run { check } else { change };
        let call = script.call(release.target.shard(), &arguments! { ..release, ..more });
        self.store.run(call).await?.outcome()
    }

    /// Gives how many it removed.
    pub async fn evict(&self, mut eviction: Eviction) -> Answer<Success<u64>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum Unfinished {
            More {
                evicted: u64,
                up_to_fence: u64,
            },
            #[serde(untagged)]
            Refused(Refusal),
        }
        loop {
            let call = self.scripts.evict.call(eviction.target.shard(), &eviction);
            let reply = match self.store.run(call).await {
                Err(error) if eviction.evicted > 0 => return Err(partly_applied(error)),
                reply => reply?,
            };
            match reply.outcome()? {
                Ok(evicted) => return Ok(Ok(evicted)),
                Err(Unfinished::Refused(refusal)) => return Ok(Err(refusal)),
                Err(Unfinished::More { evicted, up_to_fence }) => {
                    (eviction.evicted, eviction.up_to_fence) = (evicted, Some(up_to_fence));
                }
            }
        }
    }

    pub async fn forget_sequence(
        &self,
        name: &str,
        author: &Author,
        idempotency: Option<Idempotency>,
    ) -> Answer<Success<()>> {
        let call =
            FORGET_SEQUENCE.call(Shard::of(name), &arguments! { name, idempotency, ..author });
        self.store.run(call).await?.outcome()
    }

    pub async fn inspect(&self, target: &Target, is_watched: bool) -> Result<LockView, StoreError> {
        let call = INSPECT.call(target.shard(), &arguments! { ..target, is_watched });
        let reply = self.store.run(call).await?;
        let mut view: LockView = reply.value()?;
        for Holder { hold, .. } in &mut view.holders {
            hold.ends_at = reply.time.instant_of(hold.expires_at.0);
            // A view may show a lease with nothing left.
            let _ = hold.update_ttl();
        }
        Ok(view)
    }
}

fn timed(hold: Hold, reply: &Reply) -> Hold {
    Hold { ends_at: reply.time.instant_of(hold.expires_at.0), ..hold }
}

/// The error of a request whose other calls have changed something.
pub fn partly_applied(error: StoreError) -> StoreError {
    StoreError::Unknown(error.to_string())
}

/// The error of a request that has changed nothing, or whose changes are being undone.
pub fn not_applied(error: StoreError) -> StoreError {
    match error {
        StoreError::Halted(_) => error,
        _ => StoreError::Unavailable(error.to_string()),
    }
}

pub fn may_be_applied(error: &StoreError) -> bool {
    matches!(error, StoreError::Unknown(_))
}
