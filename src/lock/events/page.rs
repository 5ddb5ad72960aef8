//! Reads past events, by merging pages from the shards.

use futures_util::future::try_join_all;
use serde::Deserialize;

use super::event::Filter;
use crate::api::{EventDetails, EventId, LockEvent};
use crate::limits::{MAX_PAGE, MAX_VERSION};
use crate::lock::backend::Backend;
use crate::store::{Scan, Script, Shard, Store, StoreError, arguments};

static EVENTS: Script = Script::new("lock/events").calls_per_run(2);

/// The stretch of time to read. Neither id is included.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub before: Option<EventId>,
    pub after: Option<EventId>,
    /// By the store's clock.
    pub max_age_ms: Option<u64>,
    pub min_age_ms: Option<u64>,
}

#[derive(Default)]
pub struct EventPage {
    /// Newest first.
    pub events: Vec<LockEvent>,
    /// The `before` of the next page, if there is one.
    pub next: Option<EventId>,
    /// Whether events that followed `after` may have been dropped.
    pub has_gap: bool,
}

/// What `lua/lock/events.lua` answers.
#[derive(Deserialize)]
struct ShardPage {
    events: Vec<EventDetails>,
    stopped_at: Option<u64>,
    complete_after: u64,
}

impl Backend {
    /// A filter may pass few of many events. The page is then left short when the scan's time is over.
    pub async fn events(
        &self,
        filter: &Filter,
        mut window: Window,
        limit: usize,
        mut scan: Scan<'_>,
    ) -> Result<EventPage, StoreError> {
        let (mut page, mut votes) = (EventPage::default(), self.votes());
        // Events usually spread evenly, so each shard is first asked for little more than its share.
        let mut most = limit / filter.shards().count() * 5 / 4 + 8;
        while let Some(_turn) = scan.turn().await? {
            // One event more than the page holds shows that another page follows.
            let wanted = (limit + 1 - page.events.len()).min(most).min(MAX_PAGE as usize);
            let found = self.read_shards(filter, window, wanted).await?;
            // Below the newest point at which a shard stopped, events of that shard may be missing.
            page.next = found
                .iter()
                .filter_map(|(shard, it)| Some(EventId::new(it.stopped_at?, *shard)))
                .max();
            page.has_gap |= found
                .iter()
                .any(|(_, it)| window.after.is_some_and(|after| after.stamp < it.complete_after));

            let mut events: Vec<_> = found
                .into_iter()
                .flat_map(|(shard, it)| {
                    it.events.into_iter().map(move |event| LockEvent::new(shard, event))
                })
                .filter(|event| Some(event.id) >= page.next)
                .collect();
            events.sort_by_key(|event| std::cmp::Reverse(event.id));
            page.events.extend(events.into_iter().filter(|event| votes.carries(|| event.digest())));

            if page.events.len() > limit {
                page.events.truncate(limit);
                page.next = page.events.last().map(|event| event.id);
                return Ok(page);
            }
            if page.next.is_none() {
                break;
            }
            (window.before, most) = (page.next, most.saturating_mul(2));
        }
        Ok(page)
    }

    async fn read_shards(
        &self,
        filter: &Filter,
        window: Window,
        limit: usize,
    ) -> Result<Vec<(Shard, ShardPage)>, StoreError> {
        let nodes = self.ask_all(|node| {
            let filter = filter.clone();
            async move {
                let others = filter.shards().filter(|shard| *shard != Shard::FIRST);
                let reads = others
                    .chain([Shard::FIRST])
                    .map(|shard| read_shard(&node.store, shard, &filter, window, limit));
                try_join_all(reads).await
            }
        });
        Ok(nodes.await?.into_iter().flatten().collect())
    }
}

async fn read_shard(
    store: &Store,
    shard: Shard,
    filter: &Filter,
    window: Window,
    limit: usize,
) -> Result<(Shard, ShardPage), StoreError> {
    let arguments = arguments! {
        ..filter,
        before: window.before.map_or(MAX_VERSION, |id| id.upper_stamp(shard)),
        after: window.after.map_or(0, |id| id.lower_stamp(shard)),
        max_age_ms: window.max_age_ms,
        min_age_ms: window.min_age_ms,
        only_freezes: !filter.shards().any(|its| its == shard),
        limit,
    };
    Ok((shard, store.run(EVENTS.call(shard, &arguments)).await?.value()?))
}
