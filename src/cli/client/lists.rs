//! Reading a list, page by page.

use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Answer, Client, query_pairs};
use crate::cli::failure::Failure;
use crate::limits::MAX_PAGE;

/// What the pages of all lists have in common.
#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

impl Client {
    /// Hands the first `limit` items of the list at `path`, or all of them, to `each`, a page at a
    /// time. Returns the cursor of the rest.
    pub async fn pages<T: DeserializeOwned>(
        &self,
        path: &[&str],
        mut query: Value,
        limit: Option<u64>,
        mut each: impl FnMut(Vec<T>) -> Result<(), Failure>,
    ) -> Result<Option<String>, Failure> {
        let mut left = limit.unwrap_or(u64::MAX);
        loop {
            query["limit"] = left.min(MAX_PAGE).into();
            let request = self.request(Method::GET, path).query(&query_pairs(&query));
            let Page { items, next_cursor } = self.send(request).await?;
            left = left.saturating_sub(items.len() as u64);
            each(items)?;
            if next_cursor.is_none() || left == 0 {
                return Ok(next_cursor);
            }
            query["cursor"] = next_cursor.into();
        }
    }

    /// The same items as one answer, and the cursor of the rest.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Value,
        limit: Option<u64>,
    ) -> Result<(Answer<Vec<T>>, Option<String>), Failure> {
        let mut all = (Vec::new(), Vec::new());
        let keep = |items: Vec<Answer<T>>| {
            all.extend(items.into_iter().map(|item| (item.json, item.value)));
            Ok(())
        };
        let rest = self.pages(path, query, limit, keep).await?;
        Ok((Answer { json: json!({ "items": all.0 }), value: all.1 }, rest))
    }
}
