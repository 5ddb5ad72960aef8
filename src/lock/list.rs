//! Lists the locks that are held or awaited.

use std::collections::BTreeSet;

use futures_util::future::{join_all, try_join_all};

use super::service::Locks;
use super::token::{Target, Token};
use super::view::LockView;
use crate::http::Page;
use crate::store::{Script, Shard, StoreError};

static LIST: Script = Script::new("lock/list").calls_per_run(8);

/// Names whose locks turn out to have ended are skipped. After this many passes a page is left
/// short, with a cursor.
const PASSES_PER_PAGE: usize = 4;

impl Locks {
    /// Also gives the cursor of the next page.
    pub(super) async fn list(
        &self,
        mut page: Page,
        token: Option<&Token>,
    ) -> Result<(Vec<LockView>, Option<String>), StoreError> {
        let (mut views, mut next_cursor) = (Vec::new(), None);
        for _ in 0..PASSES_PER_PAGE {
            let mut names = self.names(&page).await?;
            next_cursor = page.cut(&mut names, |name| name);
            let targets: Vec<_> = names.iter().map(|name| Target::new(name, token)).collect();
            let inspect_all = || join_all(targets.iter().map(|it| self.backend.inspect(it, false)));
            let mut seen = inspect_all().await;
            if seen.iter().any(Result::is_err) {
                // This fails in an outage. If it does not, the locks are read once more, and one
                // that fails again is damaged and must not hide the others.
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
        let found = self.backend.ask_majority(|locks| {
            let range = page.range();
            async move {
                let reads = Shard::hashed().map(|shard| locks.store.run(LIST.call(shard, &range)));
                let replies = try_join_all(reads).await?;
                replies.iter().map(|reply| reply.value()).collect::<Result<Vec<Vec<String>>, _>>()
            }
        });
        let names: BTreeSet<_> = found.await?.into_iter().flatten().flatten().collect();
        Ok(names.into_iter().take(page.limit + 1).collect())
    }
}
