//! Listing, searching and counting locks, and listing one lock's queue.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::common::{NamePath, TokenHeader, keywords};
use crate::api::{LockPage, LockTotals, WaiterPage};
use crate::http::{
    Cursor, Fields, Input, Limit, Named, NoFields, Page, PageFields, Problem, Signed, Text,
    invalid_field,
};
use crate::limits::{DEFAULT_PAGE, MAX_VERSION};
use crate::lock::list::Listing;
use crate::lock::service::Locks;
use crate::lock::token::{Target, Token};
use crate::store::read_in_time;

/// The first three are [`PageFields`]; serde cannot refuse unknown fields beside a flattened struct.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListFields {
    #[param(ignore, value_type = Option<String>)]
    prefix: Option<Text>,
    #[param(ignore, value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(ignore, value_type = Option<String>)]
    cursor: Option<Cursor>,
    /// Only locks whose name, or the owner of a holder or waiter, contains this. ASCII letters match in either case.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    search: Option<Text>,
    /// `name` (the default), or `waiters` for one page of the longest queues.
    #[param(value_type = Option<String>)]
    sort: Option<Sort>,
    #[param(ignore, value_type = Option<String>)]
    token: Option<Token>,
}

impl Fields for ListFields {}

#[derive(PartialEq)]
enum Sort {
    Name,
    Waiters,
}

keywords!(Sort, "name or waiters", "name" => Self::Name, "waiters" => Self::Waiters);

/// List the locks that are held or awaited
#[utoipa::path(
    get, path = "/locks", tag = "Locks", params(PageFields, ListFields, TokenHeader),
    responses((status = 200, description = "A page of locks.", body = LockPage))
)]
pub async fn list_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<ListFields>,
) -> Result<Json<LockPage>, Problem> {
    let token = input.token(&input.fields.token)?;
    let ListFields { prefix, limit, cursor, search, sort, .. } = input.fields;
    let is_by_waiters = sort == Some(Sort::Waiters);
    if is_by_waiters && cursor.is_some() {
        return Err(invalid_field(
            "cursor",
            "cannot go with sort=waiters, which has one page: raise `limit`",
        ));
    }
    let page = Page::new(&PageFields { prefix, limit, cursor }, &input.caller);
    let search = search.map(|text| text.0.to_ascii_lowercase());
    let listing = Listing { page, search, token, key: input.caller.actor() };
    let (items, next_cursor) = if is_by_waiters {
        (read_in_time(locks.longest_queues(&listing)).await??, None)
    } else {
        read_in_time(locks.list(&listing)).await??
    };
    Ok(Json(LockPage { items, next_cursor }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WaiterFields {
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 100)]
    limit: Option<Limit>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Signed<{ -(MAX_VERSION as i64) }, { MAX_VERSION as i64 }>>,
    #[param(ignore, value_type = Option<String>)]
    token: Option<Token>,
}

impl Fields for WaiterFields {}

/// List a lock's whole queue
///
/// A lock's view shows only its first 100 waiters.
#[utoipa::path(
    get, path = "/locks/{name}/waiters", tag = "Locks", params(NamePath, WaiterFields, TokenHeader),
    responses((status = 200, description = "A page, in queue order.", body = WaiterPage))
)]
pub async fn list_waiters(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<WaiterFields>,
) -> Result<Json<WaiterPage>, Problem> {
    let WaiterFields { limit, cursor, token } = &input.fields;
    let target = Target::new(&name, input.token(token)?.as_ref());
    let read = locks.waiters(&target, cursor.map(|it| it.0), limit.map_or(DEFAULT_PAGE, |it| it.0));
    let page = locks.pacer.scan(input.caller.actor()).once(read).await?;
    Ok(Json(WaiterPage {
        items: page.found,
        next_cursor: page.stopped_at.map(|position| position.to_string()),
    }))
}

/// Count the locks
///
/// It counts those that the API key may see. With over 5,000 locks the figures can be up to a minute old.
#[utoipa::path(
    get, path = "/lock-totals", tag = "Locks",
    responses((status = 200, description = "The totals.", body = LockTotals))
)]
pub async fn count_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<NoFields>,
) -> Result<Json<LockTotals>, Problem> {
    Ok(Json(locks.totals(input.caller.narrow("")).await?))
}
