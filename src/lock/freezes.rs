//! Starts, ends and lists freezes. Every shard of every store keeps a copy of each.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::request::Author;
use super::scripts::{Answer, LockStore, partly_applied};
use super::service::Locks;
use super::view::Freeze;
use crate::limits::MAX_FREEZES;
use crate::store::{Idempotency, SHARDS, Script, Shard, StoreError, Success, arguments};

static SET: Script = Script::new("lock/freeze/set").change().urgent();
static LIST: Script = Script::new("lock/freeze/list");

#[derive(Clone, Default, Serialize)]
pub struct FreezeChange {
    pub prefix: String,
    /// 0 lifts.
    pub ttl_ms: u64,
    /// A lift without one is of the prefix's only freeze, or with `all` of however many it has.
    pub reason: Option<String>,
    pub all: bool,
    /// By the store's clock. None is now.
    pub starts_at: Option<u64>,
    /// The same on each of RedLock's nodes, so that their copies of the event can be matched.
    pub change_id: String,
    #[serde(flatten)]
    pub author: Author,
    /// How many freezes of this actor may be in force. None sets no limit but that for all.
    pub max_own: Option<usize>,
    pub idempotency: Option<Idempotency>,
}

/// What the first shard made of a change.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Decided {
    version: u64,
    pub expires_at: u64,
    pub is_new: bool,
}

impl Freeze {
    /// A freeze is its prefix and its reason. No prefix has a line break, so this sorts by prefix first.
    pub(super) fn sort_key(&self) -> String {
        format!("{}\n{}", self.prefix, self.reason)
    }
}

impl LockStore {
    /// Succeeds only once every shard has the change.
    pub async fn change_freeze(&self, change: &FreezeChange) -> Answer<Success<Decided>> {
        let decided = match self.change_in_shard(Shard::FIRST, change, None).await? {
            Ok(decided) => decided,
            refused => return Ok(refused),
        };
        let others = Shard::hashed()
            .skip(1)
            .map(|shard| self.change_in_shard(shard, change, Some(decided.value)));
        for answer in join_all(others.collect::<Vec<_>>()).await {
            if let Err(refusal) = answer.map_err(partly_applied)? {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(decided))
    }

    async fn change_in_shard(
        &self,
        shard: Shard,
        change: &FreezeChange,
        decided: Option<Decided>,
    ) -> Answer<Success<Decided>> {
        let arguments = arguments! { ..change, decided, max_freezes: MAX_FREEZES };
        self.store.run(SET.call(shard, &arguments)).await?.outcome()
    }

    /// Those that any shard has, so that one whose deletion failed halfway is still shown.
    async fn freezes(&self) -> Result<BTreeMap<String, Freeze>, StoreError> {
        let mut freezes = BTreeMap::new();
        for reply in self.store.run_on_shards(&LIST, arguments! {}).await? {
            for freeze in reply.value::<Vec<Freeze>>()? {
                freezes.entry(freeze.sort_key()).or_insert(freeze);
            }
        }
        Ok(freezes)
    }
}

impl Locks {
    /// Sorted, for the API key `key`. A freeze stands unless a majority of the stores is without it.
    pub(super) async fn freezes(&self, key: &str) -> Result<Vec<Freeze>, StoreError> {
        let read = self.backend.ask_majority(|store| async move { store.freezes().await });
        let found = self.pacer.look_up(key, read, |_| SHARDS).await?;
        Ok(self.backend.unless_outvoted(&found))
    }
}
