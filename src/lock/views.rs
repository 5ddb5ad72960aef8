//! Looking at locks without taking them: the list, and waiting for one to be let go.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use serde::{Deserialize, Deserializer};

use super::Locks;
use super::quorum::Poll;
use super::refusals::busy;
use super::types::{LockView, Party, Token};
use crate::http::{Page, Problem, scalar};
use crate::store::{Shard, StoreError};

/// Names whose locks turn out to have ended are skipped. After this many passes a page is left
/// short, with a cursor.
const PASSES_PER_PAGE: usize = 4;

#[derive(Clone, Copy, Default)]
pub enum Until {
    #[default]
    Free,
    /// Every hold that existed on arrival has ended.
    Released,
}

impl<'de> Deserialize<'de> for Until {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |word: &str| match word.trim().to_ascii_lowercase().as_str() {
            "free" => Some(Self::Free),
            "released" => Some(Self::Released),
            _ => None,
        };
        scalar(deserializer, || "free or released".into(), parse)
    }
}

impl Locks {
    /// Also gives the cursor of the next page.
    pub async fn list(
        &self,
        mut page: Page,
        token: Option<&Token>,
    ) -> Result<(Vec<LockView>, Option<String>), StoreError> {
        let (mut views, mut next_cursor) = (Vec::new(), None);
        for _ in 0..PASSES_PER_PAGE {
            let mut names = self.names(&page).await?;
            next_cursor = page.cut(&mut names, |name| name);
            let parties: Vec<_> = names.iter().map(|name| Party::new(name, token)).collect();
            let inspect_all = || join_all(parties.iter().map(|party| self.inspect(party, false)));
            let mut seen = inspect_all().await;
            if seen.iter().any(Result::is_err) {
                // Tells an outage from a broken lock, which must not hide the others. If the
                // outage is over already, its victims must not be left out as broken.
                self.names(&page).await?;
                seen = inspect_all().await;
            }
            let before = views.len();
            views.extend(seen.into_iter().flatten().filter(|view| view.locked));
            page.limit -= views.len() - before;
            match names.pop() {
                Some(last) if next_cursor.is_some() && page.limit > 0 => page.after = last,
                _ => break,
            }
        }
        Ok((views, next_cursor))
    }

    async fn names(&self, page: &Page) -> Result<Vec<String>, StoreError> {
        let poll = Poll::of_any_majority(&self.nodes, |node| {
            let page = page.clone();
            async move { try_join_all(Shard::hashed().map(|shard| node.names(shard, &page))).await }
        });
        let names: BTreeSet<_> =
            poll.await.answered()?.answers.into_iter().flatten().flatten().collect();
        Ok(names.into_iter().take(page.limit + 1).collect())
    }

    pub async fn watch(
        self: Arc<Self>,
        party: Party,
        until: Until,
        wait: Duration,
    ) -> Result<LockView, Problem> {
        let (locks, anyone) = (self.clone(), Party::new(&party.name, None));
        let watch = self.watchers.watch(&party.name, move || {
            let (locks, anyone) = (locks.clone(), anyone.clone());
            async move {
                let view = locks.inspect(&anyone, true).await?;
                let first_end_ms = view.holders.iter().map(|holder| holder.hold.ttl_ms).min();
                Ok((view, first_end_ms))
            }
        });
        let mut newest_on_arrival = None;
        let outcome = watch.until(wait, |view| {
            let (oldest, newest) = view.fences;
            let is_over = match until {
                Until::Free => !view.locked,
                Until::Released => oldest == 0 || oldest > *newest_on_arrival.get_or_insert(newest),
            };
            is_over.then(|| view.clone())
        });
        let mine = |view: Arc<LockView>| Arc::unwrap_or_clone(view).seen_by(&party);
        outcome.await?.map(mine).map_err(|view| busy(&mine(view)))
    }
}
