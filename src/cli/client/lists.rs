//! Reading a list, page by page.

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::{Client, Error, given};
use crate::cli::failure::Failure;
use crate::limits::MAX_PAGE;

#[derive(serde::Deserialize)]
struct Page {
    items: Vec<Value>,
    #[serde(default)]
    next_cursor: Value,
}

impl Client {
    /// Hands each page of the list at `path` to `each`.
    pub async fn pages(
        &self,
        path: &str,
        prefix: Option<&str>,
        mut each: impl FnMut(&[Value]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (filter, mut cursor) = (json!({ "prefix": prefix }), Value::Null);
        loop {
            let page = self.page(&[path], &filter, &cursor, MAX_PAGE).await?;
            each(&page.items)?;
            cursor = page.next_cursor;
            if cursor.is_null() {
                return Ok(());
            }
        }
    }

    /// The whole list at `path`.
    pub async fn list(&self, path: &str, prefix: Option<&str>) -> Result<Value, Failure> {
        let page = self.first(&[path], &json!({ "prefix": prefix }), None).await?;
        Ok(json!({ "items": page["items"] }))
    }

    /// The first `limit` items of the list at `path`, or all of them, as one page.
    pub async fn first(
        &self,
        path: &[&str],
        filter: &Value,
        limit: Option<u64>,
    ) -> Result<Value, Failure> {
        let (mut items, mut cursor) = (Vec::new(), Value::Null);
        loop {
            let left = limit.map_or(u64::MAX, |limit| limit.saturating_sub(items.len() as u64));
            let mut page = self.page(path, filter, &cursor, left.min(MAX_PAGE)).await?;
            cursor = page.next_cursor;
            let is_last = cursor.is_null() || page.items.len() as u64 >= left;
            items.append(&mut page.items);
            if is_last {
                return Ok(json!({ "items": items, "next_cursor": cursor }));
            }
        }
    }

    async fn page(
        &self,
        path: &[&str],
        filter: &Value,
        cursor: &Value,
        limit: u64,
    ) -> Result<Page, Error> {
        let request = self.request(Method::GET, path).query(&given(filter.clone()));
        let position = given(json!({ "cursor": cursor, "limit": limit }));
        let page = self.send(request.query(&position)).await?;
        serde_json::from_value(page).map_err(|_| self.not_lockstock(StatusCode::OK))
    }
}
