//! Listing, searching and counting locks, and listing one lock's queue.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::{NamePath, TokenHeader};
use crate::http::{
    Cursor, Fields, Input, Limit, Named, NoFields, Page, PageFields, Problem, Signed, Text,
    invalid_field, scalar,
};
use crate::limits::{DEFAULT_PAGE, MAX_VERSION};
use crate::lock::service::Locks;
use crate::lock::token::{Target, Token};
use crate::lock::totals::LockTotals;
use crate::lock::view::{LockView, Waiter};
use crate::store::read_in_time;

pub fn routes() -> OpenApiRouter<Arc<Locks>> {
    OpenApiRouter::new()
        .routes(routes!(list_locks))
        .routes(routes!(list_waiters))
        .routes(routes!(count_locks))
}

/// The first three are [`PageFields`]; serde cannot refuse unknown fields beside a flattened struct.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListFields {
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

impl<'de> Deserialize<'de> for Sort {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |word: &str| match word.trim().to_ascii_lowercase().as_str() {
            "name" => Some(Self::Name),
            "waiters" => Some(Self::Waiters),
            _ => None,
        };
        scalar(deserializer, || "name or waiters".into(), parse)
    }
}

#[derive(Serialize, ToSchema)]
struct LockPage {
    items: Vec<LockView>,
    /// Null on the last page.
    #[schema(required)]
    next_cursor: Option<String>,
}

/// List the locks that are held or awaited
#[utoipa::path(
    get, path = "/locks", tag = "Locks", params(PageFields, ListFields, TokenHeader),
    responses((status = 200, description = "A page of locks.", body = LockPage))
)]
async fn list_locks(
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
    let (items, next_cursor) = if is_by_waiters {
        (read_in_time(locks.longest_queues(page, search, token.as_ref())).await??, None)
    } else {
        read_in_time(locks.list(page, search, token.as_ref())).await??
    };
    Ok(Json(LockPage { items, next_cursor }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct WaiterFields {
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 100)]
    limit: Option<Limit>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Signed<{ -(MAX_VERSION as i64) }, { MAX_VERSION as i64 }>>,
    #[param(ignore, value_type = Option<String>)]
    token: Option<Token>,
}

impl Fields for WaiterFields {}

#[derive(Serialize, ToSchema)]
struct WaiterPage {
    items: Vec<Waiter>,
    /// Null on the last page.
    #[schema(required)]
    next_cursor: Option<String>,
}

/// List a lock's whole queue
///
/// A lock's view shows only its first 100 waiters.
#[utoipa::path(
    get, path = "/locks/{name}/waiters", tag = "Locks", params(NamePath, WaiterFields, TokenHeader),
    responses((status = 200, description = "A page, in queue order.", body = WaiterPage))
)]
async fn list_waiters(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<WaiterFields>,
) -> Result<Json<WaiterPage>, Problem> {
    let WaiterFields { limit, cursor, token } = &input.fields;
    let target = Target::new(&name, input.token(token)?.as_ref());
    let page = locks
        .waiters(&target, cursor.map(|it| it.0), limit.map_or(DEFAULT_PAGE, |it| it.0))
        .await?;
    Ok(Json(WaiterPage {
        items: page.found,
        next_cursor: page.stopped_at.map(|position| position.to_string()),
    }))
}

/// Count the locks
///
/// It counts those that the API key may see. With over 5,000 locks the figures can be some seconds old.
#[utoipa::path(
    get, path = "/lock-totals", tag = "Locks",
    responses((status = 200, description = "The totals.", body = LockTotals))
)]
async fn count_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<NoFields>,
) -> Result<Json<LockTotals>, Problem> {
    Ok(Json(read_in_time(locks.counter.totals(input.caller.narrow(""))).await??))
}
