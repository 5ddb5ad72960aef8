//! Deliveries, breakages and transfers.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::ToSchema;

use super::problems::of_lines;
use super::writing::{LockTokenHeader, warnings, write_request};
use crate::api::StockViews;
use crate::http::{
    Fields, Flag, Input, KeyHeader, Lines, Name, Problem, Signed, Warned, invalid_field,
};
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

fn add_up(items: &[AdjustmentItem]) -> Result<Vec<Change<'_>>, Problem> {
    let (mut changes, mut places) = (Vec::new(), HashMap::new());
    for (line, item) in items.iter().enumerate() {
        let place = *places.entry(&*item.sku).or_insert_with(|| {
            changes.push(Change { sku: &item.sku, change: 0 });
            changes.len() - 1
        });
        changes[place].change += item.change.0;
        if changes[place].change.abs() > MOST {
            let fault = format!("brings the sum for {:?} past {MOST}", &*item.sku);
            return Err(invalid_field(&format!("items[{line}].change"), fault));
        }
    }
    Ok(changes)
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
    let adjustment = Adjustment { items: add_up(lines)?, allow_shortfall };
    // The order of the lines is part of the fingerprint, since a replay answers in that order.
    let write = stock.prepare(&input, "", || &adjustment).await?;
    let all = stock.adjust(&adjustment, &write).await;
    let all = all.map_err(|error| of_lines(error, lines.iter().map(|line| &*line.sku)))?;
    let skus = adjustment.items.iter().map(|item| item.sku);
    Ok(warnings(&input).attach(all.map(|all| StockViews::new(skus, all))))
}
