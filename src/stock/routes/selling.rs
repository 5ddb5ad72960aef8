//! Selling and adding units of one SKU.

use std::sync::Arc;

use axum::extract::State;

use super::SkuPath;
use super::conditions::{IfMatchHeader, spelled};
use super::writing::{LockTokenHeader, text, warnings, write_request};
use crate::api::StockView;
use crate::http::{Count, Fields, Input, KeyHeader, Named, Problem, Text, Warned};
use crate::limits::MAX_QUANTITY;
use crate::stock::Stock;
use crate::stock::skus::Sale;
use crate::store::Success;

type Answer = Result<Warned<Success<StockView>>, Problem>;

write_request! {
    under_lock
    #[schema(example = json!({"amount": 1}))]
    struct AdjustStockRequest {
        /// 1 if omitted.
        #[serde(default)]
        #[schema(value_type = Option<u64>, minimum = 1, maximum = 1e15)]
        amount: Count<1, MAX_QUANTITY>,
        /// Whose allowance is used or given back, if the SKU has `per_buyer`.
        #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
        buyer: Option<Text>,
    }
}

impl Fields for AdjustStockRequest {}

/// Sell units
///
/// All of `amount` or none: it never oversells.
#[utoipa::path(
    post, path = "/stock/{sku}/decrement", tag = "Stock", request_body = Option<AdjustStockRequest>,
    params(SkuPath, KeyHeader, IfMatchHeader, LockTokenHeader),
    responses(
        (status = 200, description = "Sold.", body = StockView),
        (status = 404, description = "`unknown_sku`"),
        (status = 409, description = "`insufficient_stock`, with `sku`, `available` and `requested`; or `buyer_limit`"),
        (status = 410, description = "`not_held`: the token does not hold `lock`."),
        (status = 412, description = "`version_mismatch`"),
    )
)]
pub async fn decrement_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<AdjustStockRequest>,
) -> Answer {
    sell(&stock, &sku, &input, -1).await
}

/// Add units
///
/// With `buyer`, it gives that buyer's allowance back. To take back an order, refund its
/// reservation instead, which cannot return more than was sold.
#[utoipa::path(
    post, path = "/stock/{sku}/increment", tag = "Stock", request_body = Option<AdjustStockRequest>,
    params(SkuPath, KeyHeader, IfMatchHeader, LockTokenHeader),
    responses(
        (status = 200, description = "Added.", body = StockView),
        (status = 404, description = "`unknown_sku`"),
        (status = 410, description = "`not_held`: the token does not hold `lock`."),
        (status = 412, description = "`version_mismatch`"),
    )
)]
pub async fn increment_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<AdjustStockRequest>,
) -> Answer {
    sell(&stock, &sku, &input, 1).await
}

async fn sell(stock: &Stock, sku: &str, input: &Input<AdjustStockRequest>, sign: i64) -> Answer {
    let AdjustStockRequest { amount, buyer, .. } = &input.fields;
    let warnings = warnings(input).label("buyer", buyer).count("amount", *amount);
    let (amount, if_match) = (amount.given().unwrap_or(1), input.if_match_alone()?);
    let meaning = || (amount, Text::or_empty(buyer), spelled(&if_match));
    let write = stock.prepare(input, sku, meaning).await?;
    let sale = Sale { sku, change: sign * amount as i64, buyer: text(buyer), if_match };
    Ok(warnings.attach(stock.sell(&sale, &write).await?.map(|counts| counts.of(sku))))
}
