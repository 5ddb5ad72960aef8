//! Lists the locks that are held or awaited: by name, by a search, or by the length of their queues.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use serde::Deserialize;

use super::scan::{Part, Scan};
use super::service::Locks;
use super::token::{Target, Token};
use super::view::{LockView, Waiter};
use crate::http::Page;
use crate::store::{Range, Script, StoreError, arguments};

static SEARCH: Script = Script::new("lock/search").calls_per_run(2);
static QUEUES: Script = Script::new("lock/queues").calls_per_run(2);
static WAITERS: Script = Script::new("lock/waiters").calls_per_run(2);

/// Names whose locks turn out to have ended are skipped. After this many passes a page is left
/// short, with a cursor.
const PASSES_PER_PAGE: usize = 4;

impl Locks {
    /// Also gives the cursor of the next page. `search` is in ASCII lower case.
    pub(super) async fn list(
        &self,
        mut page: Page,
        search: Option<String>,
        token: Option<&Token>,
    ) -> Result<(Vec<LockView>, Option<String>), StoreError> {
        let (mut views, mut next_cursor) = (Vec::new(), None);
        for _ in 0..PASSES_PER_PAGE {
            let names = match &search {
                Some(search) => self.search(page.range(), search).await?,
                None => self.names(page.range()).await?,
            };
            let mut names: Vec<_> = names.into_iter().collect();
            next_cursor = page.cut(&mut names, |name| name);
            let found = self.views(&names, token).await?;
            page.limit -= found.len();
            views.extend(found);
            match names.pop() {
                Some(last) if next_cursor.is_some() && page.limit > 0 => page.after = last,
                _ => break,
            }
        }
        Ok((views, next_cursor))
    }

    pub(super) async fn longest_queues(
        &self,
        page: Page,
        search: Option<String>,
        token: Option<&Token>,
    ) -> Result<Vec<LockView>, StoreError> {
        #[derive(Deserialize)]
        struct Queue {
            name: String,
            waiters: u64,
        }
        let scan = Scan { after: 0u64, prefixes: page.range().prefixes, search };
        let found: Vec<Vec<Vec<Queue>>> = self.backend.scan(&QUEUES, &scan, |_| false).await?;
        let queues: BTreeSet<_> = found
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| (Reverse(it.waiters), it.name))
            .collect();
        // A lock that moved in the index meanwhile can have been read twice.
        let names: BTreeSet<_> =
            queues.into_iter().take(page.limit).map(|(_, name)| name).collect();
        let mut views = self.views(&Vec::from_iter(names), token).await?;
        views.retain(|view| view.waiter_count > 0);
        views.sort_by_key(|view| Reverse(view.waiter_count));
        Ok(views)
    }

    /// A page of one lock's queue, from after a position in it.
    pub(super) async fn waiters(
        &self,
        target: &Target,
        after: Option<i64>,
        limit: u64,
    ) -> Result<Part<Vec<Waiter>, i64>, StoreError> {
        let Ok(locks) = self.backend.with_queue("a queue") else {
            return Ok(Part { found: Vec::new(), stopped_at: None });
        };
        let call = WAITERS.call(target.shard(), &arguments! { ..target, after, limit });
        locks.store.run(call).await?.value()
    }

    /// Leaves out the locks that have ended meanwhile.
    async fn views(
        &self,
        names: &[String],
        token: Option<&Token>,
    ) -> Result<Vec<LockView>, StoreError> {
        let targets: Vec<_> = names.iter().map(|name| Target::new(name, token)).collect();
        let mut views =
            try_join_all(targets.iter().map(|target| self.backend.inspect(target, false))).await?;
        views.retain(|view| view.locked || view.waiter_count > 0);
        Ok(views)
    }

    async fn names(&self, range: Range) -> Result<BTreeSet<String>, StoreError> {
        let found = self.backend.ask_majority(|locks| {
            let range = range.clone();
            async move { locks.store.names("names", &range).await }
        });
        Ok(found.await?.into_iter().flatten().collect())
    }

    async fn search(&self, range: Range, search: &str) -> Result<BTreeSet<String>, StoreError> {
        let Range { after, prefixes, limit } = range;
        let scan = Scan { after, prefixes, search: Some(search.into()) };
        let is_enough =
            move |parts: &[Vec<String>]| parts.iter().map(Vec::len).sum::<usize>() >= limit;
        Ok(self
            .backend
            .scan(&SEARCH, &scan, is_enough)
            .await?
            .into_iter()
            .flatten()
            .flatten()
            .collect())
    }
}
