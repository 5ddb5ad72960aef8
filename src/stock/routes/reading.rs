//! Reading SKUs.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::SkuPath;
use super::writing::text;
use crate::api::{StockPage, StockTotals, StockView};
use crate::http::{
    Cursor, Fields, Input, Integer, Limit, Name, NameList, Named, NoFields, Page, PageFields,
    Problem, Text, invalid_field,
};
use crate::limits::{BASKET_LINES, MAX_QUANTITY};
use crate::stock::Stock;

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

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StockListFields {
    /// Only SKUs that have this anywhere, in either case of its ASCII letters.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    search: Option<Text>,
    /// Only SKUs with at most so many available. 0 lists what is sold out.
    #[param(value_type = Option<u64>, maximum = 1e15)]
    max_available: Option<Integer<0, MAX_QUANTITY>>,
    /// Just these, all as of one instant. Repeat it for up to 100, and give no other field.
    #[param(value_type = Option<Vec<String>>, min_items = 1, max_items = 100)]
    sku: Option<NameList<BASKET_LINES>>,
    #[param(ignore, value_type = Option<String>)]
    prefix: Option<Text>,
    #[param(ignore, value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(ignore, value_type = Option<String>)]
    cursor: Option<Cursor>,
}

impl Fields for StockListFields {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.sku.iter().flat_map(|skus| skus.iter())
    }
}

/// List SKUs
#[utoipa::path(
    get, path = "/stock", tag = "Stock", params(PageFields, StockListFields),
    responses((status = 200, description = "A page, sorted by SKU; with `sku`, in the order given.", body = StockPage))
)]
pub async fn list_stock(
    State(stock): State<Arc<Stock>>,
    input: Input<StockListFields>,
) -> Result<Json<StockPage>, Problem> {
    let StockListFields { search, max_available, sku, prefix, limit, cursor } = input.fields;
    let Some(wanted) = sku else {
        let page = Page::new(&PageFields { prefix, limit, cursor }, &input.caller);
        let (items, next_cursor) = stock
            .list(&page, text(&search), max_available.map(|most| most.0), input.caller.actor())
            .await?;
        return Ok(Json(StockPage { items, missing: None, next_cursor }));
    };
    let has_filter = search.is_some() || max_available.is_some();
    if has_filter || prefix.is_some() || limit.is_some() || cursor.is_some() {
        return Err(invalid_field(
            "sku",
            "cannot go with `search`, `max_available`, `prefix`, `limit` or `cursor`",
        ));
    }
    let mut seen = HashSet::new();
    let skus: Vec<&str> = wanted.iter().map(|sku| &**sku).filter(|sku| seen.insert(*sku)).collect();
    let (mut items, mut missing) = (Vec::new(), Vec::new());
    for entry in stock.pacer.look_up(input.caller.actor(), stock.read_each(&skus), Vec::len).await?
    {
        match entry.view() {
            Some(view) => items.push(view),
            None => missing.push(entry.sku),
        }
    }
    Ok(Json(StockPage { items, missing: Some(missing), next_cursor: None }))
}

/// Count the SKUs
///
/// Those that the API key may see. With over 5,000 SKUs the figures can be up to a minute old.
#[utoipa::path(
    get, path = "/stock-totals", tag = "Stock",
    responses((status = 200, description = "The totals.", body = StockTotals))
)]
pub async fn get_stock_totals(
    State(stock): State<Arc<Stock>>,
    input: Input<NoFields>,
) -> Result<Json<StockTotals>, Problem> {
    Ok(Json(stock.totals(input.caller.narrow("")).await?))
}
