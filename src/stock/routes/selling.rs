//! Selling and adding units of one SKU.

use std::sync::Arc;

use axum::extract::State;
use serde::Deserialize;
use utoipa::ToSchema;

use super::SkuPath;
use super::conditions::{IfMatchHeader, spelled};
use crate::http::{Fields, Input, KeyHeader, Named, Problem, Text};
use crate::stock::Stock;
use crate::stock::skus::OneSku;
use crate::stock::types::{Amount, StockView};
use crate::store::Success;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"amount": 1}))]
pub struct AdjustStockRequest {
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
pub async fn decrement_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<AdjustStockRequest>,
) -> Result<Success<StockView>, Problem> {
    adjust(&stock, &sku, &input, -1).await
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
pub async fn increment_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<AdjustStockRequest>,
) -> Result<Success<StockView>, Problem> {
    adjust(&stock, &sku, &input, 1).await
}

async fn adjust(
    stock: &Stock,
    sku: &str,
    input: &Input<AdjustStockRequest>,
    sign: i64,
) -> Result<Success<StockView>, Problem> {
    let amount = input.fields.amount.map_or(1, |amount| amount.0);
    let (buyer, if_match) = (input.fields.buyer.as_ref().map(|it| &*it.0), input.if_match_alone()?);
    let meaning = (amount, buyer.unwrap_or(""), spelled(&if_match));
    let idempotency = input.idempotency([sku, ""], meaning, stock.idempotency_window)?;
    let call = OneSku { sku, change: sign * amount as i64, buyer, if_match, idempotency };
    Ok(stock.adjust(&call).await?.map(|counts| counts.of(sku)))
}
