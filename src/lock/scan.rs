//! Reads every shard from end to end, in calls of bounded work. The other side is `lua/lock/lib/scan.lua`.

use futures_util::future::try_join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use crate::store::{Script, Shard, Store, StoreError};

/// The arguments of a script that scans.
#[derive(Clone, Serialize)]
pub struct Scan<Position> {
    pub after: Position,
    pub prefixes: Vec<String>,
    /// In ASCII lower case.
    pub search: Option<String>,
}

/// What one call found, and where the next goes on.
#[derive(Deserialize)]
pub struct Part<T, Position> {
    pub found: T,
    pub stopped_at: Option<Position>,
}

impl Backend {
    /// For each node of a majority, gives what the calls found. A shard is left once `is_enough` holds for its part.
    pub async fn scan<T, Position>(
        &self,
        script: &'static Script,
        scan: &Scan<Position>,
        is_enough: impl Fn(&[T]) -> bool + Copy + Send + Sync + 'static,
    ) -> Result<Vec<Vec<T>>, StoreError>
    where
        T: DeserializeOwned + Send + 'static,
        Position: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        self.ask_majority(|node| {
            let scan = scan.clone();
            async move {
                let shards = Shard::hashed()
                    .map(|shard| scan_shard(&node.store, script, shard, scan.clone(), is_enough));
                Ok(try_join_all(shards).await?.into_iter().flatten().collect())
            }
        })
        .await
    }
}

async fn scan_shard<T: DeserializeOwned, Position: Serialize + DeserializeOwned>(
    store: &Store,
    script: &'static Script,
    shard: Shard,
    mut scan: Scan<Position>,
    is_enough: impl Fn(&[T]) -> bool,
) -> Result<Vec<T>, StoreError> {
    let mut found = Vec::new();
    loop {
        let part: Part<T, Position> = store.run(script.call(shard, &scan)).await?.value()?;
        found.push(part.found);
        match part.stopped_at {
            Some(position) if !is_enough(&found) => scan.after = position,
            _ => return Ok(found),
        }
    }
}
