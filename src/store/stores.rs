//! The stores of one instance: opening them, and whether they serve.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use futures_util::future::{join, join_all};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::Instant;

use super::options::Choice;
use super::{Engine, Identity, Options, Pacer, Store, StoreError, embedded, postgres};

/// With the time that requests get to end, this keeps a stop within 5 s.
const CLOSE_TIME: Duration = Duration::from_millis(900);

#[derive(Clone)]
pub struct Stores {
    pub main: Store,
    /// The RedLock nodes, or none.
    pub redlock: Vec<Store>,
    pub pacer: Arc<Pacer>,
    description: String,
}

impl Stores {
    pub(super) fn new(main: Store, redlock: Vec<Store>, description: String) -> Self {
        Self { pacer: Pacer::new([&main].into_iter().chain(&redlock)), main, redlock, description }
    }

    /// The main store comes first.
    pub(super) fn all(&self) -> impl Iterator<Item = &Store> {
        [&self.main].into_iter().chain(&self.redlock)
    }

    /// Free of credentials.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Whether the main store is Redis, which holds all its data in memory.
    pub fn is_redis(&self) -> bool {
        matches!(self.main.engine, Engine::Redis(_))
    }

    /// Leaves the embedded store in one whole file. The others need no closing.
    pub async fn close(&self) {
        if let Engine::Embedded(embedded) = &self.main.engine
            && tokio::time::timeout(CLOSE_TIME, embedded.close()).await.is_err()
        {
            tracing::warn!(
                "the disk is too slow to gather the store in one file: keep the whole folder"
            );
        }
    }

    /// Whether the main store and a majority of any RedLock nodes answer.
    pub async fn check(&self) -> Result<(), StoreError> {
        let majority = async {
            let mut checks: FuturesUnordered<_> = self.redlock.iter().map(Store::check).collect();
            let (mut answered, mut outcome) = (0, Ok(()));
            while let Some(check) = checks.next().await {
                match check {
                    Ok(()) if answered == self.redlock.len() / 2 => return Ok(()),
                    Ok(()) => answered += 1,
                    failure => outcome = failure,
                }
            }
            outcome
        };
        futures_util::try_join!(self.main.check(), majority).map(drop)
    }
}

pub(super) fn connect(options: &Options, allow_volatile: bool) -> anyhow::Result<Stores> {
    let (prefix, policy) = (&options.key_prefix, options.policy());
    let (main, description) = match options.choice()? {
        Choice::Redis(topology) => {
            return options.redis.open(topology, prefix, policy, allow_volatile);
        }
        Choice::Postgres(url) => {
            postgres::open(url, Identity::with_policy(prefix, policy), allow_volatile)?
        }
        Choice::Embedded(folder) => {
            let main = embedded::open(&folder, prefix, options.accept_lost_writes)?;
            (main, format!("embedded ({})", folder.display()))
        }
    };
    Ok(Stores::new(main, Vec::new(), description))
}

/// Fails for a store that can never serve as it is set up, but not for one that is only down.
pub async fn open(options: &Options) -> anyhow::Result<Stores> {
    let stores = connect(options, options.allow_volatile)?;
    stores.all().for_each(Store::migrate_when_needed);
    compare_on_reconnect(&stores.main);
    let nodes = join_all(stores.redlock.iter().map(Store::check));
    let (main, nodes) = join(first_check(&stores.main), nodes).await;
    for check in nodes.into_iter().chain([main]) {
        if let Err(StoreError::Refused(why)) = check {
            bail!("cannot use the store: {why}");
        }
    }
    for store in stores.all() {
        tokio::spawn(store.clone().report_health(stores.description.clone()));
    }
    Ok(stores)
}

/// Other instances wait only a short time for this one, so it compares every shard as soon as it can.
fn compare_on_reconnect(store: &Store) {
    let (compared, runtime) = (store.clone(), tokio::runtime::Handle::current());
    let compare = move || {
        let store = compared.clone();
        // If this fails, the next call of each shard compares it.
        runtime.spawn(async move { store.halt().await });
    };
    compare();
    store.listeners().on_reconnect(compare);
}

/// A new store cannot be told from one that has lost everything, so it is checked too. The start
/// waits for that, and the first request is then served.
async fn first_check(store: &Store) -> Result<(), StoreError> {
    let started = Instant::now();
    loop {
        let check = store.check().await;
        if check != Err(StoreError::being_checked())
            || started.elapsed() > store.identity.losses.check_time()
        {
            return check;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
