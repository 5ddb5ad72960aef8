//! The `items` of a basket, a commit or a refund.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::http::{Count, Name, Problem, Warnings, invalid_field};
use crate::limits::MAX_QUANTITY;
use crate::stock::types::Line;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BasketItem {
    #[schema(value_type = String, min_length = 1, max_length = 256)]
    pub sku: Name,
    /// 1 if omitted.
    #[serde(default)]
    #[schema(value_type = Option<u64>, minimum = 1, maximum = 1e15)]
    amount: Count<1, MAX_QUANTITY>,
}

/// Gives one line for each SKU. Otherwise two would each be checked against the same starting figure.
pub fn add_up(items: &[BasketItem]) -> Result<Vec<Line<'_>>, Problem> {
    let mut lines: Vec<Line> = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let amount = item.amount.given().unwrap_or(1);
        match lines.iter_mut().find(|line| line.sku == &*item.sku) {
            Some(line) if line.amount + amount > MAX_QUANTITY => {
                let fault = format!("brings the sum for {:?} past {MAX_QUANTITY}", line.sku);
                return Err(invalid_field(&format!("items[{index}].amount"), fault));
            }
            Some(line) => line.amount += amount,
            None => lines.push(Line { sku: &item.sku, amount }),
        }
    }
    Ok(lines)
}

pub fn skus(items: &[BasketItem]) -> impl Iterator<Item = &str> {
    items.iter().map(|item| &*item.sku)
}

pub fn warn_of_null_amounts(warnings: Warnings, items: &[BasketItem]) -> Warnings {
    items.iter().enumerate().fold(warnings, |warnings, (index, item)| {
        warnings.count(format_args!("items[{index}].amount"), item.amount)
    })
}
