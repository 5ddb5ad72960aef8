//! Reads the ledger, and waits for new movements.
//!
//! All waiting readers of an instance share one watcher, which learns which SKUs have moved. A reader
//! calls the store only when one of its own has, so idle readers cost the store nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::Stock;
use super::error::StockError;
use crate::api::{Movement, MovementPage};
use crate::http::Caller;
use crate::store::{Script, Shard, StoreError, arguments};

/// As a change, its answer waits until what it has read is durable. So no reader sees a movement
/// that a failover could still take back.
static MOVEMENTS: Script = Script::new("stock/movements").change().calls_per_run(2);
static WATCH: Script = Script::new("stock/watch");

/// How many movements the first call of a page may unpack, and each later one. A reader that keeps up needs only
/// the first, which does not wait behind scans.
const FIRST_ROWS: usize = 256;
const LATER_ROWS: usize = 2000;
/// Every piece of news wakes every waiting reader, so a busy ledger gives news no more often.
const NEWS_EVERY: Duration = Duration::from_millis(40);

/// Which movements a reader wants.
#[derive(Clone)]
pub struct Query {
    pub filter: Filter,
    pub caller: Arc<Caller>,
    /// None starts at the oldest that is kept.
    pub after: Option<u64>,
    pub before: Option<u64>,
    pub limit: usize,
    pub is_newest_first: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Filter {
    pub sku: Option<String>,
    pub reservation: Option<String>,
    /// A set, as Lua has them.
    pub types: Option<BTreeMap<String, bool>>,
    /// In Unix microseconds on the store's clock.
    pub since_us: Option<u64>,
    pub until_us: Option<u64>,
}

/// Between the ids `after` and `last_id`, only `skus` have moved.
#[derive(Deserialize)]
pub struct News {
    after: u64,
    last_id: u64,
    skus: BTreeSet<String>,
}

impl News {
    fn concerns(&self, query: &Query) -> bool {
        let has_under = |prefix: &String| {
            self.skus.range::<String, _>(prefix..).next().is_some_and(|it| it.starts_with(prefix))
        };
        match (&query.filter.sku, &query.caller.prefixes) {
            (Some(sku), _) => self.skus.contains(sku),
            (None, Some(prefixes)) => prefixes.iter().any(has_under),
            (None, None) => !self.skus.is_empty(),
        }
    }
}

#[derive(Serialize)]
struct Arguments<'a> {
    #[serde(flatten)]
    filter: &'a Filter,
    prefixes: Option<&'a [String]>,
    after: u64,
    before: Option<u64>,
    limit: usize,
    is_newest_first: bool,
    must_be_whole: bool,
    most_rows: usize,
}

#[derive(Deserialize)]
struct Part {
    found: Vec<Movement>,
    last_id: u64,
    dropped: u64,
    resume_at: Option<u64>,
    chunks_read: usize,
}

impl Stock {
    /// Reads one page, or as much of it as the time of a scan finds.
    pub async fn movements(&self, query: &Query) -> Result<MovementPage, StockError> {
        let mut arguments = Arguments {
            filter: &query.filter,
            prefixes: query.caller.prefixes.as_deref(),
            after: query.after.unwrap_or(0),
            before: query.before,
            limit: query.limit,
            is_newest_first: query.is_newest_first,
            must_be_whole: query.after.is_some() && !query.is_newest_first,
            most_rows: FIRST_ROWS,
        };
        let key = query.caller.actor();
        let (mut scan, size) = (self.pacer.scan(key), |it: &Part| it.found.len() + it.chunks_read);
        let mut part = self.pacer.look_up(key, self.read_part(&arguments), size).await?;
        arguments.most_rows = LATER_ROWS;
        // Calls that go backwards do not see what has happened since the first, so its end stands.
        let next_after = if query.is_newest_first { part.last_id } else { 0 }.max(arguments.after);
        let mut page =
            MovementPage { next_after, dropped: part.dropped, ..MovementPage::default() };
        loop {
            arguments.limit -= part.found.len();
            page.items.extend(part.found.into_iter().map(Movement::dated));
            page.has_more = part.resume_at.is_some();
            if !query.is_newest_first {
                page.next_after = part.resume_at.unwrap_or(part.last_id.max(page.next_after));
                arguments.after = page.next_after;
                arguments.must_be_whole |= !page.items.is_empty();
            } else {
                (arguments.before, page.next_before) = (part.resume_at, part.resume_at);
            }
            if !page.has_more || arguments.limit == 0 {
                return Ok(page);
            }
            let Ok(Some(_turn)) = scan.turn().await else { return Ok(page) };
            part = match self.read_part(&arguments).await {
                // The ledger's end passed the reader while it waited. What it has read is still whole.
                Err(StockError::MovementsGone) => return Ok(page),
                part => part?,
            };
        }
    }

    async fn read_part(&self, arguments: &Arguments<'_>) -> Result<Part, StockError> {
        match self.store.run(MOVEMENTS.call(Shard::GLOBAL, arguments)).await {
            Ok(reply) => Ok(reply.outcome::<Part, StockError>()??.value),
            // It changed nothing, so there is no outcome to be in doubt about.
            Err(StoreError::Unknown(why)) => Err(StoreError::Unavailable(why).into()),
            Err(error) => Err(error.into()),
        }
    }

    /// Gives the first page that has a movement, or an empty one when `wait` has passed.
    pub async fn wait_for_movements(
        &self,
        mut query: Query,
        wait: Duration,
    ) -> Result<MovementPage, StockError> {
        let deadline = Instant::now() + wait;
        loop {
            let mut page = self.movements(&query).await?;
            if !page.items.is_empty() || Instant::now() >= deadline {
                return Ok(page);
            }
            let is_caught_up = !page.has_more || query.is_newest_first;
            if is_caught_up && !self.wait_for_news(&query, &mut page.next_after, deadline).await? {
                return Ok(page);
            }
            query.after = Some(page.next_after);
        }
    }

    /// Whether there may be a movement for `query` after `seen`, before `deadline`. It moves `seen`
    /// past the movements of other SKUs.
    async fn wait_for_news(
        &self,
        query: &Query,
        seen: &mut u64,
        deadline: Instant,
    ) -> Result<bool, StoreError> {
        // The watcher is made by the first reader, and keeps its place in the ledger for them all.
        let (store, place) = (self.store.clone(), Arc::new(Mutex::new((None, Instant::now()))));
        let watch = self.watchers.watch("", move || {
            let (store, place) = (store.clone(), place.clone());
            async move {
                let (after, not_before) = &mut *place.lock().await;
                sleep_until(*not_before).await;
                let call = WATCH.call(Shard::GLOBAL, &arguments! { after: *after });
                let news: News = store.run(call).await?.value()?;
                if after.replace(news.last_id).is_some_and(|last_id| last_id != news.last_id) {
                    *not_before = Instant::now() + NEWS_EVERY;
                }
                Ok((news, None))
            }
        });
        let found = watch.until(deadline.saturating_duration_since(Instant::now()), |news| {
            // A reader that has missed a piece of news must look for itself.
            if news.last_id > *seen && (news.after > *seen || news.concerns(query)) {
                return Some(());
            }
            *seen = news.last_id.max(*seen);
            None
        });
        Ok(found.await?.is_ok())
    }
}
