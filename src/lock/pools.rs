//! Makes, reads and deletes pools. Acquiring from one is an ordinary acquire of its lock.

use futures_util::future::try_join_all;
use serde::Deserialize;
use tokio::time::timeout;

use super::error::{LockError, Refusal};
use super::request::Author;
use super::scripts::{Answer, LockStore, partly_applied};
use super::service::Locks;
use crate::api::Pool;
use crate::http::{Name, Page};
use crate::limits::REQUEST_OVERTIME;
use crate::store::{Idempotency, Script, Shard, StoreError, Success, arguments};

// A pool may have 1,000 members, so few calls share a run.
static SET: Script = Script::new("lock/pool/set").change().calls_per_run(4);
static PRUNE: Script = Script::new("lock/pool/prune").calls_per_run(4);
static READ: Script = Script::new("lock/pool/read").calls_per_run(4);
static REMOVE: Script = Script::new("lock/pool/remove").change();

const POOL: &str = "a pool";
const POOLS_PER_STEP: usize = 20;

#[derive(Deserialize)]
pub struct PoolChange {
    pub pool: Pool,
    pub is_new: bool,
    has_waiters: bool,
}

impl LockStore {
    pub async fn set_pool(
        &self,
        name: &str,
        members: &[Name],
        author: &Author,
        idempotency: Option<Idempotency>,
    ) -> Answer<Success<PoolChange>> {
        let call = SET.call(Shard::of(name), &arguments! { name, members, idempotency, ..author });
        let changed = self.store.run(call).await?.outcome::<PoolChange, _>()?;
        if changed.as_ref().is_ok_and(|changed| changed.value.has_waiters) {
            self.prune(name).await.map_err(partly_applied)?;
        }
        Ok(changed)
    }

    /// Removes the waiters that the pool can no longer serve.
    async fn prune(&self, name: &str) -> Result<(), StoreError> {
        for set in ["queue", "named"] {
            let mut after: Option<i64> = None;
            loop {
                let call = PRUNE.call(Shard::of(name), &arguments! { name, set, after });
                after = self.store.run(call).await?.value()?;
                if after.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    pub async fn pool(&self, name: &str) -> Answer<Success<Pool>> {
        self.store.run(READ.call(Shard::of(name), &arguments! { name })).await?.outcome()
    }
}

impl Locks {
    pub(super) async fn set_pool(
        &self,
        name: Name,
        members: Vec<Name>,
        author: Author,
        idempotency: Option<Idempotency>,
    ) -> Result<Success<PoolChange>, LockError> {
        let backend = self.backend.clone();
        // The pruning goes on if the caller hangs up, so that every waiter hears of the change.
        let work = self.lifecycle.run_to_completion(move |_| async move {
            let changed =
                backend.with_queue(POOL)?.set_pool(&name, &members, &author, idempotency).await?;
            changed.map_err(|refusal| refusal.of(&name))
        });
        let too_slow = |_| StoreError::Unknown("it did not answer in time".into());
        timeout(REQUEST_OVERTIME, work).await.map_err(too_slow)?
    }

    pub(super) async fn pool(&self, name: &str) -> Result<Pool, LockError> {
        let pool = self.backend.with_queue(POOL)?.pool(name).await?;
        Ok(pool.map_err(|refusal| refusal.of(name))?.value)
    }

    /// Also gives the cursor of the next page.
    pub(super) async fn pools(
        &self,
        page: Page,
        key: &str,
    ) -> Result<(Vec<Pool>, Option<String>), LockError> {
        let (locks, mut scan) = (self.backend.with_queue(POOL)?, self.pacer.scan(key));
        let mut turn = scan.turn().await?;
        let mut names = locks.store.names("pools", &page.range()).await?;
        let (next_cursor, mut pools) = (page.cut(&mut names, |name| name), Vec::new());
        let mut steps = names.chunks(POOLS_PER_STEP).peekable();
        while let Some(names) = steps.next() {
            let reads: Vec<_> = names.iter().map(|name| locks.pool(name)).collect();
            // One that was deleted meanwhile is left out.
            pools.extend(try_join_all(reads).await?.into_iter().flatten().map(|pool| pool.value));
            drop(turn);
            turn = if steps.peek().is_some() { scan.turn().await? } else { break };
            if turn.is_none() {
                return Ok((pools, names.last().map(|last| Page::cursor_after(last))));
            }
        }
        Ok((pools, next_cursor))
    }

    pub(super) async fn delete_pool(
        &self,
        name: &str,
        author: Author,
        idempotency: Option<Idempotency>,
    ) -> Result<Success<()>, LockError> {
        let call = REMOVE.call(Shard::of(name), &arguments! { name, idempotency, ..author });
        let reply = self.backend.with_queue(POOL)?.store.run(call).await?;
        reply.outcome()?.map_err(|refusal: Refusal| refusal.of(name))
    }
}
