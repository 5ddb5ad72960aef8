//! Listing locks.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::TokenHeader;
use crate::http::{Cursor, Fields, Input, Limit, Page, PageFields, Problem, Text};
use crate::lock::service::Locks;
use crate::lock::token::Token;
use crate::lock::view::LockView;
use crate::store::read_in_time;

pub fn routes() -> OpenApiRouter<Arc<Locks>> {
    OpenApiRouter::new().routes(routes!(list_locks))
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
