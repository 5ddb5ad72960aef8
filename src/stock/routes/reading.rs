//! Reading SKUs.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::SkuPath;
use crate::http::{Input, Named, NoFields, Page, PageFields, Problem};
use crate::stock::Stock;
use crate::stock::types::StockView;

/// Read a SKU
#[utoipa::path(
    get, path = "/stock/{sku}", tag = "Stock", params(SkuPath),
    responses(
        (status = 200, description = "The SKU.", body = StockView),
        (status = 404, description = "`unknown_sku`"),
    )
)]
pub async fn get_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, _): Named<NoFields>,
) -> Result<StockView, Problem> {
    Ok(stock.read(&sku).await?)
}

#[derive(Serialize, ToSchema)]
pub struct StockPage {
    items: Vec<StockView>,
    /// Null on the last page.
    #[schema(required)]
    next_cursor: Option<String>,
}

/// List SKUs
#[utoipa::path(
    get, path = "/stock", tag = "Stock", params(PageFields),
    responses((status = 200, description = "A page, sorted by SKU.", body = StockPage))
)]
pub async fn list_stock(
    State(stock): State<Arc<Stock>>,
    input: Input<PageFields>,
) -> Result<Json<StockPage>, Problem> {
    let page = Page::new(&input.fields, &input.caller);
    let (items, next_cursor) = stock.list(&page).await?;
    Ok(Json(StockPage { items, next_cursor }))
}
