//! Deliveries, breakages and transfers.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::ToSchema;

use super::items::sums;
use super::problems::of_lines;
use super::writing::{LockTokenHeader, warnings, write_request};
use crate::api::StockViews;
use crate::http::{Fields, Flag, Input, KeyHeader, Lines, Name, Problem, Signed, Warned};
use crate::limits::{BULK_ITEMS, MAX_QUANTITY};
use crate::stock::Stock;
use crate::stock::skus::{Adjustment, Change};
use crate::store::Success;

const MOST: i64 = MAX_QUANTITY as i64;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AdjustmentItem {
    #[schema(value_type = String, min_length = 1, max_length = 256)]
    sku: Name,
    /// Units to add; below 0, to take away.
    #[schema(value_type = i64, minimum = -1e15, maximum = 1e15)]
    change: Signed<{ -MOST }, MOST>,
}

write_request! {
    under_lock
    #[schema(example = json!({"items": [{"sku": "mug", "change": 24}], "reason": "delivery"}))]
    struct AdjustmentRequest {
        /// Lines for one SKU are added up.
        #[schema(value_type = Vec<AdjustmentItem>, min_items = 1, max_items = 1000)]
        items: Lines<AdjustmentItem, BULK_ITEMS>,
        /// Take reserved units too. No quantity goes below 0 even so.
        #[schema(value_type = Option<bool>)]
        allow_shortfall: Option<Flag>,
    }
}

impl Fields for AdjustmentRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.items.iter().map(|item| &item.sku)
    }
}

/// Adjust many SKUs
///
/// For a delivery, a breakage or a transfer: all lines or none. Buyer caps do not apply.
#[utoipa::path(
    post, path = "/stock-adjustments", tag = "Stock", request_body = AdjustmentRequest,
    params(KeyHeader, LockTokenHeader),
    responses(
        (status = 200, description = "All were applied; one item for each SKU, in the order given.", body = StockViews),
        (status = 404, description = "`unknown_sku`, with `skus`"),
        (status = 409, description = "`insufficient_stock`, with `short`"),
        (status = 410, description = "`not_held`: the token does not hold `lock`."),
    )
)]
pub async fn adjust_stock(
    State(stock): State<Arc<Stock>>,
    input: Input<AdjustmentRequest>,
) -> Result<Warned<Success<Json<StockViews>>>, Problem> {
    input.refuse_conditions()?;
    let lines = input.fields.items.checked()?;
    let allow_shortfall = Flag::is_set(input.fields.allow_shortfall);
    let changes = sums(lines.iter().map(|line| (&*line.sku, line.change.0)), "change")?;
    let items = changes.into_iter().map(|(sku, change)| Change { sku, change }).collect();
    let adjustment = Adjustment { items, allow_shortfall };
    // The order of the lines is part of the fingerprint, since a replay answers in that order.
    let write = stock.prepare(&input, "", || &adjustment).await?;
    let all = stock.adjust(&adjustment, &write).await;
    let all = all.map_err(|error| of_lines(error, lines.iter().map(|line| &*line.sku)))?;
    let skus = adjustment.items.iter().map(|item| item.sku);
    Ok(warnings(&input).attach(all.map(|all| StockViews::new(skus, all))))
}
