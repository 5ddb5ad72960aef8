//! Reading locks, and waiting for one without taking it.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{NamePath, TokenHeader};
use crate::http::{Cursor, Fields, Input, Limit, Named, Page, PageFields, Problem, Text, Wait};
use crate::limits::DEFAULT_TIMEOUT_MS;
use crate::lock::Locks;
use crate::lock::types::{LockView, Party, Token};
use crate::lock::views::Until;
use crate::store::read_in_time;

pub fn routes() -> OpenApiRouter<Arc<Locks>> {
    OpenApiRouter::new()
        .routes(routes!(get_lock))
        .routes(routes!(wait_for_lock))
        .routes(routes!(list_locks))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ViewFields {
    token: Option<Token>,
}

impl Fields for ViewFields {}

/// Read a lock
#[utoipa::path(
    get, path = "/locks/{name}", tag = "Locks", params(NamePath, TokenHeader),
    responses((status = 200, description = "Its view, also when it is free.", body = LockView))
)]
async fn get_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<ViewFields>,
) -> Result<Json<LockView>, Problem> {
    let party = Party::new(&name, input.token(&input.fields.token)?.as_ref());
    Ok(Json(locks.inspect(&party, false).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct WatchFields {
    /// Up to 24h; 30s if omitted.
    #[param(value_type = Option<String>)]
    timeout: Option<Wait>,
    /// `free` (the default), or `released`: every hold that existed on arrival has ended.
    #[param(value_type = Option<String>)]
    until: Option<Until>,
    #[param(ignore, value_type = Option<String>)]
    token: Option<Token>,
}

impl Fields for WatchFields {}

/// Wait for a lock to be let go
///
/// Takes nothing, and joins no queue.
#[utoipa::path(
    get, path = "/locks/{name}/wait", tag = "Locks", params(NamePath, WatchFields, TokenHeader),
    responses(
        (status = 200, description = "The view that ended the wait.", body = LockView),
        (status = 409, description = "`lock_busy`: the time ran out."),
    )
)]
async fn wait_for_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<WatchFields>,
) -> Result<Json<LockView>, Problem> {
    let party = Party::new(&name, input.token(&input.fields.token)?.as_ref());
    let until = input.fields.until.unwrap_or_default();
    let wait = Duration::from_millis(Wait::ms_or(input.fields.timeout, DEFAULT_TIMEOUT_MS));
    drop(input);
    locks.lifecycle.as_wait(locks.clone().watch(party, until, wait)).await?.map(Json)
}

/// [`PageFields`] and a token; serde cannot refuse unknown fields beside a flattened struct.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListFields {
    prefix: Option<Text>,
    limit: Option<Limit>,
    cursor: Option<Cursor>,
    token: Option<Token>,
}

impl Fields for ListFields {}

#[derive(Serialize, ToSchema)]
struct LockPage {
    items: Vec<LockView>,
    /// Null on the last page.
    #[schema(required)]
    next_cursor: Option<String>,
}

/// List the locks that are held or awaited
#[utoipa::path(
    get, path = "/locks", tag = "Locks", params(PageFields, TokenHeader),
    responses((status = 200, description = "A page, sorted by name.", body = LockPage))
)]
async fn list_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<ListFields>,
) -> Result<Json<LockPage>, Problem> {
    let token = input.token(&input.fields.token)?;
    let ListFields { prefix, limit, cursor, .. } = input.fields;
    let page = Page::new(&PageFields { prefix, limit, cursor }, &input.caller);
    let (items, next_cursor) = read_in_time(locks.list(page, token.as_ref())).await??;
    Ok(Json(LockPage { items, next_cursor }))
}
