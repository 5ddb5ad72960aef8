//! Lists the locks that are held or awaited: by name, by a search, or by the length of their queues.
//!
//! Each step reads a bounded part of every shard. The other side is `lua/lock/lib/scan.lua`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use serde::Deserialize;

use super::service::Locks;
use super::token::{Target, Token};
use super::view::{LockView, Waiter};
use crate::http::Page;
use crate::store::{Range, SHARDS, Script, Shard, StoreError, arguments};

static SEARCH: Script = Script::new("lock/search").calls_per_run(2);
static QUEUES: Script = Script::new("lock/queues").calls_per_run(2);
static WAITERS: Script = Script::new("lock/waiters").calls_per_run(2);

/// The most locks that one step looks at in each shard, and the most that it shows.
const READ_PER_STEP: usize = 100;
const SHOWN_PER_STEP: usize = 100;

/// What one call found, and where the next goes on.
#[derive(Deserialize)]
pub struct Part<T, Position> {
    pub found: T,
    pub stopped_at: Option<Position>,
}

pub struct Listing<'a> {
    pub page: Page,
    /// In ASCII lower case.
    pub search: Option<String>,
    pub token: Option<Token>,
    /// The name of the caller's API key.
    pub key: &'a str,
}

impl Locks {
    /// Also gives the cursor of the next page.
    pub(super) async fn list(
        &self,
        listing: &Listing<'_>,
    ) -> Result<(Vec<LockView>, Option<String>), StoreError> {
        let (limit, mut range) = (listing.page.limit, listing.page.range());
        // Names spread evenly, so each shard is asked for little more than its share.
        let share = range.limit.min(limit / SHARDS + 16);
        range.limit = if listing.search.is_some() { READ_PER_STEP } else { share };
        let (mut scan, mut views) = (self.pacer.scan(listing.key), Vec::new());
        let mut names = Part { found: Vec::new(), stopped_at: None };
        while let Some(_turn) = scan.turn().await? {
            if names.found.is_empty() {
                names = self.next_names(&range, &listing.search).await?;
            }
            let room = (limit - views.len()).min(SHOWN_PER_STEP).min(names.found.len());
            let mut shown: Vec<_> = names.found.drain(..room).collect();
            views.extend(self.views(&shown, listing).await?);
            if names.found.is_empty() {
                let Some(stopped_at) = names.stopped_at.take() else { return Ok((views, None)) };
                range.after = stopped_at;
                continue;
            }
            range.after = shown.pop().unwrap_or(range.after);
            if views.len() == limit {
                break;
            }
        }
        Ok((views, Some(Page::cursor_after(&range.after))))
    }

    /// The names that match, in order, up to where the first shard stopped.
    async fn next_names(
        &self,
        range: &Range,
        search: &Option<String>,
    ) -> Result<Part<Vec<String>, String>, StoreError> {
        let replies = self.backend.ask_majority(|locks| {
            let arguments = arguments! { search: search.clone(), ..range.clone() };
            async move { locks.store.run_on_shards(&SEARCH, arguments).await }
        });
        let (mut names, mut stops) = (BTreeSet::new(), Vec::new());
        for reply in replies.await?.into_iter().flatten() {
            let part: Part<Vec<String>, String> = reply.value()?;
            names.extend(part.found);
            stops.extend(part.stopped_at);
        }
        let stopped_at = stops.into_iter().min();
        names.retain(|name| stopped_at.as_ref().is_none_or(|stop| name <= stop));
        Ok(Part { found: names.into_iter().collect(), stopped_at })
    }

    pub(super) async fn longest_queues(
        &self,
        listing: &Listing<'_>,
    ) -> Result<Vec<LockView>, StoreError> {
        let names = self.names_of_longest_queues(listing).await?;
        let (mut scan, mut views) = (self.pacer.scan(listing.key), Vec::new());
        // Each of these may show 100 waiters, so a step takes fewer.
        for names in names.chunks(SHOWN_PER_STEP / 4) {
            let Some(_turn) = scan.turn().await? else { break };
            views.extend(self.views(names, listing).await?);
        }
        views.retain(|view| view.waiter_count > 0);
        views.sort_by(|a, b| (b.waiter_count, &a.name).cmp(&(a.waiter_count, &b.name)));
        Ok(views)
    }

    async fn names_of_longest_queues(
        &self,
        Listing { page, search, key, .. }: &Listing<'_>,
    ) -> Result<Vec<String>, StoreError> {
        let Ok(locks) = self.backend.with_queue("a queue") else { return Ok(Vec::new()) };
        let (prefixes, limit) = (page.range().prefixes, page.limit.min(READ_PER_STEP));
        let limit = if search.is_none() && prefixes == [""] { limit } else { READ_PER_STEP };
        let (mut scan, mut queues) = (self.pacer.scan(key), BTreeSet::new());
        // For each shard that has more: no unread queue is longer than this, and so many have been read.
        let mut unread: Vec<_> = Shard::hashed().map(|shard| (shard, (u64::MAX, 0))).collect();
        while !unread.is_empty()
            && let Some(_turn) = scan.turn().await?
        {
            let mut reads = Vec::new();
            for &(shard, (_, skipped)) in &unread {
                let arguments = arguments! { skipped, limit, prefixes: &prefixes, search };
                reads.push(locks.store.run(QUEUES.call(shard, &arguments)));
            }
            for ((shard, _), reply) in
                std::mem::take(&mut unread).into_iter().zip(try_join_all(reads).await?)
            {
                let part: Part<Vec<(u64, String)>, (u64, u64)> = reply.value()?;
                queues.extend(part.found.into_iter().map(|(length, name)| (Reverse(length), name)));
                unread.extend(part.stopped_at.map(|stop| (shard, stop)));
            }
            let shortest_shown =
                queues.iter().nth(page.limit - 1).map_or(0, |(length, _)| length.0);
            unread.retain(|(_, (longest, _))| *longest > shortest_shown);
        }
        // A lock that moved in the index meanwhile can have been read twice.
        let mut seen = BTreeSet::new();
        let names = queues.into_iter().map(|(_, name)| name);
        Ok(names.filter(|name| seen.insert(name.clone())).take(page.limit).collect())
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
        listing: &Listing<'_>,
    ) -> Result<Vec<LockView>, StoreError> {
        let token = listing.token.as_ref();
        let targets: Vec<_> = names.iter().map(|name| Target::new(name, token)).collect();
        let mut views =
            try_join_all(targets.iter().map(|target| self.backend.inspect(target, false))).await?;
        views.retain(|view| view.locked || view.waiter_count > 0);
        Ok(views)
    }
}
