//! `/stock`: reading, setting and adjusting counts.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Stock;
use super::scripts::{Direction, Setting, Versions, at_line};
use super::types::{Amount, Quantity, StockView};
use crate::http::{
    Fields, Flag, Input, Integer, KeyHeader, Lines, Name, Named, NoFields, Page, PageFields,
    Problem, Text, invalid_field,
};
use crate::limits::{BULK_ITEMS, MAX_VERSION};
use crate::store::Success;

pub fn routes() -> OpenApiRouter<Arc<Stock>> {
    OpenApiRouter::new()
        .routes(routes!(set_stock, get_stock, delete_stock))
        .routes(routes!(decrement_stock))
        .routes(routes!(increment_stock))
        .routes(routes!(list_stock, set_stock_in_bulk))
}

impl IntoResponse for StockView {
    fn into_response(self) -> Response {
        ([(header::ETAG, format!("\"{}\"", self.version))], Json(self)).into_response()
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[allow(dead_code, reason = "only its description is used")]
struct SkuPath {
    /// Any text of up to 256 bytes, without control characters.
    #[param(example = "mug", min_length = 1, max_length = 256)]
    sku: String,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[allow(dead_code, reason = "only its description is used")]
struct IfMatchHeader {
    /// Write only if the SKU still has this `ETag`.
    #[param(rename = "If-Match", nullable = false)]
    if_match: Option<String>,
}

impl<T> Input<T> {
    /// Takes tags bare, as people type them, and weak, as compressing proxies rewrite them.
    fn versions(&self, header: &'static str) -> Result<Versions, Problem> {
        let version =
            |tag: &str| tag.trim().trim_start_matches("W/").trim_matches('"').parse().ok();
        match self.header(header)? {
            None => Ok(Versions::default()),
            Some("*" | "\"*\"") => Ok(Versions::any()),
            // A tag that is no version matches nothing, which here would let the write through.
            Some(tags)
                if header == "If-None-Match" && tags.split(',').any(|it| version(it).is_none()) =>
            {
                Err(invalid_field(header, "must be * to only create, or a list of versions"))
            }
            Some(tags) => Ok(Versions::among(tags.split(',').filter_map(version))),
        }
    }

    /// `If-Match`, on a write that `If-None-Match` cannot guard.
    fn if_match_alone(&self) -> Result<Versions, Problem> {
        self.refuse_condition("If-None-Match")?;
        self.versions("If-Match")
    }

    /// A write must not go ahead as if its condition had been checked.
    fn refuse_condition(&self, header: &'static str) -> Result<(), Problem> {
        match self.header(header)? {
            Some(_) => Err(invalid_field(header, "cannot guard this request: leave it out")),
            None => Ok(()),
        }
    }

    pub(super) fn refuse_conditions(&self) -> Result<(), Problem> {
        ["If-Match", "If-None-Match"].into_iter().try_for_each(|name| self.refuse_condition(name))
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"quantity": 10}))]
struct SetStockRequest {
    /// Unsold units, reserved ones included. Needed to create the SKU.
    #[schema(value_type = Option<u64>, maximum = 1e15)]
    quantity: Option<Quantity>,
    /// The most that one buyer may take. 0 lifts the cap and forgets the counts.
    #[schema(value_type = Option<u64>, maximum = 1e15)]
    per_buyer: Option<Quantity>,
    /// Accept a quantity below what is reserved.
    #[schema(value_type = Option<bool>)]
    allow_shortfall: Option<Flag>,
}

impl Fields for SetStockRequest {}

/// Create or overwrite a SKU
///
/// What is omitted stays as it is. Send `If-Match`, so that a count from a stale read cannot erase
/// a sale.
#[utoipa::path(
    put, path = "/stock/{sku}", tag = "Stock", request_body = SetStockRequest,
    params(SkuPath, KeyHeader, IfMatchHeader,
        ("If-None-Match" = Option<String>, Header, nullable = false, description = "`*`: only create.")),
    responses(
        (status = 200, description = "Changed.", body = StockView),
        (status = 201, description = "Created.", body = StockView),
        (status = 409, description = "`below_reserved`"),
        (status = 412, description = "`version_mismatch`"),
    )
)]
async fn set_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<SetStockRequest>,
) -> Result<Success<(StatusCode, StockView)>, Problem> {
    let settings = [Setting {
        sku: &sku,
        quantity: input.fields.quantity.map(|quantity| quantity.0),
        per_buyer: input.fields.per_buyer.map(|cap| cap.0),
        if_match: input.versions("If-Match")?,
    }];
    let allow_shortfall = Flag::is_set(input.fields.allow_shortfall);
    let if_none_match = input.versions("If-None-Match")?;
    let meaning = (&settings, allow_shortfall, &if_none_match);
    let memo = input.memo([&sku, ""], meaning, stock.replay_window)?;
    let answer = stock.set(&settings, allow_shortfall, &if_none_match, &memo).await?;
    Ok(answer.map(|mut views| {
        let (is_new, view) = views.remove(0);
        (if is_new { StatusCode::CREATED } else { StatusCode::OK }, view)
    }))
}

/// Read a SKU
#[utoipa::path(
    get, path = "/stock/{sku}", tag = "Stock", params(SkuPath),
    responses(
        (status = 200, description = "The SKU.", body = StockView),
        (status = 404, description = "`unknown_sku`"),
    )
)]
async fn get_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, _): Named<NoFields>,
) -> Result<StockView, Problem> {
    stock.read(&sku).await
}

/// Delete a SKU
#[utoipa::path(
    delete, path = "/stock/{sku}", tag = "Stock", params(SkuPath, KeyHeader, IfMatchHeader),
    responses(
        (status = 204, description = "Deleted."),
        (status = 404, description = "`unknown_sku`"),
        (status = 409, description = "`below_reserved`: some of its units are reserved."),
        (status = 412, description = "`version_mismatch`"),
    )
)]
async fn delete_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<NoFields>,
) -> Result<Success<StatusCode>, Problem> {
    let if_match = input.if_match_alone()?;
    let memo = input.memo([&sku, ""], &if_match, stock.replay_window)?;
    Ok(stock.remove(&sku, &if_match, &memo).await?.map(|()| StatusCode::NO_CONTENT))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"amount": 1}))]
struct AdjustStockRequest {
    /// 1 if omitted.
    #[schema(value_type = Option<u64>, minimum = 1, maximum = 1e15)]
    amount: Option<Amount>,
    /// Whose allowance is used or given back, if the SKU has `per_buyer`.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    buyer: Option<Text>,
}

impl Fields for AdjustStockRequest {}

/// Sell units
///
/// All of `amount` or none: it never oversells.
#[utoipa::path(
    post, path = "/stock/{sku}/decrement", tag = "Stock",
    request_body = Option<AdjustStockRequest>, params(SkuPath, KeyHeader, IfMatchHeader),
    responses(
        (status = 200, description = "Sold.", body = StockView),
        (status = 404, description = "`unknown_sku`"),
        (status = 409, description = "`insufficient_stock`, with `sku`, `available` and `requested`; or `buyer_limit`"),
        (status = 412, description = "`version_mismatch`"),
    )
)]
async fn decrement_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<AdjustStockRequest>,
) -> Result<Success<StockView>, Problem> {
    adjust(&stock, &sku, &input, Direction::Down).await
}

/// Add units
///
/// For a delivery or a refund. With `buyer`, it gives that buyer's allowance back.
#[utoipa::path(
    post, path = "/stock/{sku}/increment", tag = "Stock",
    request_body = Option<AdjustStockRequest>, params(SkuPath, KeyHeader, IfMatchHeader),
    responses(
        (status = 200, description = "Added.", body = StockView),
        (status = 404, description = "`unknown_sku`"),
        (status = 412, description = "`version_mismatch`"),
    )
)]
async fn increment_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<AdjustStockRequest>,
) -> Result<Success<StockView>, Problem> {
    adjust(&stock, &sku, &input, Direction::Up).await
}

async fn adjust(
    stock: &Stock,
    sku: &str,
    input: &Input<AdjustStockRequest>,
    direction: Direction,
) -> Result<Success<StockView>, Problem> {
    let amount = input.fields.amount.map_or(1, |amount| amount.0);
    let (buyer, if_match) = (Text::or_empty(&input.fields.buyer), input.if_match_alone()?);
    let memo = input.memo([sku, ""], (amount, buyer, &if_match), stock.replay_window)?;
    stock.adjust(sku, (direction, amount), buyer, &if_match, &memo).await
}

#[derive(Serialize, ToSchema)]
struct StockPage {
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
async fn list_stock(
    State(stock): State<Arc<Stock>>,
    input: Input<PageFields>,
) -> Result<Json<StockPage>, Problem> {
    let page = Page::new(&input.fields, &input.caller);
    let (items, next_cursor) = stock.list(&page).await?;
    Ok(Json(StockPage { items, next_cursor }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct StockItem {
    #[schema(value_type = String, min_length = 1, max_length = 256)]
    sku: Name,
    /// Needed to create the SKU.
    #[schema(value_type = Option<u64>, maximum = 1e15)]
    quantity: Option<Quantity>,
    #[schema(value_type = Option<u64>, maximum = 1e15)]
    per_buyer: Option<Quantity>,
    /// Write only if the SKU still has this version.
    #[schema(value_type = Option<u64>, maximum = 9007199254740991u64)]
    version: Option<Integer<0, MAX_VERSION>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"items": [{"sku": "mug", "quantity": 10}]}))]
struct BulkStockRequest {
    #[schema(value_type = Vec<StockItem>, min_items = 1, max_items = 1000)]
    items: Lines<StockItem, BULK_ITEMS>,
    /// Accept quantities below what is reserved.
    #[schema(value_type = Option<bool>)]
    allow_shortfall: Option<Flag>,
}

impl Fields for BulkStockRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.items.iter().map(|item| &item.sku)
    }
}

#[derive(Serialize, ToSchema)]
struct StockViews {
    items: Vec<StockView>,
}

/// Create or overwrite many SKUs
///
/// All or none.
#[utoipa::path(
    put, path = "/stock", tag = "Stock", request_body = BulkStockRequest, params(KeyHeader),
    responses(
        (status = 200, description = "All were written; in the order given.", body = StockViews),
        (status = 409, description = "`below_reserved`"),
        (status = 412, description = "`version_mismatch`"),
    )
)]
async fn set_stock_in_bulk(
    State(stock): State<Arc<Stock>>,
    input: Input<BulkStockRequest>,
) -> Result<Success<Json<StockViews>>, Problem> {
    input.refuse_conditions()?;
    let (mut settings, mut seen) = (Vec::new(), HashSet::new());
    for (line, item) in input.fields.items.checked()?.iter().enumerate() {
        if !seen.insert(&*item.sku) {
            let fault = format!("repeats {:?}: give each SKU once", &*item.sku);
            return Err(invalid_field(&format!("items[{line}].sku"), fault));
        }
        settings.push(Setting {
            sku: &item.sku,
            quantity: item.quantity.map(|quantity| quantity.0),
            per_buyer: item.per_buyer.map(|cap| cap.0),
            if_match: item.version.map_or_else(Versions::default, |it| Versions::among([it.0])),
        });
    }
    let allow_shortfall = Flag::is_set(input.fields.allow_shortfall);
    let memo = input.memo(["", ""], (&settings, allow_shortfall), stock.replay_window)?;
    let answer = stock.set(&settings, allow_shortfall, &Versions::default(), &memo).await;
    let answer = answer.map_err(|problem| at_line(problem, settings.iter().map(|it| it.sku)))?;
    Ok(answer
        .map(|all| Json(StockViews { items: all.into_iter().map(|(_, view)| view).collect() })))
}
