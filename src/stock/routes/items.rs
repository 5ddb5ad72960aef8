//! The `items` of a basket, a commit or a refund.

use std::collections::HashMap;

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

/// Gives one sum for each SKU. Otherwise two lines would each be checked against the same starting
/// figure. `field` is where the lines have their numbers.
pub fn sums<'a>(
    lines: impl Iterator<Item = (&'a str, i64)>,
    field: &str,
) -> Result<Vec<(&'a str, i64)>, Problem> {
    let (mut sums, mut places) = (Vec::new(), HashMap::new());
    for (line, (sku, number)) in lines.enumerate() {
        let place = *places.entry(sku).or_insert_with(|| {
            sums.push((sku, 0i64));
            sums.len() - 1
        });
        sums[place].1 += number;
        if sums[place].1.unsigned_abs() > MAX_QUANTITY {
            let fault = format!("brings the sum for {sku:?} past {MAX_QUANTITY}");
            return Err(invalid_field(&format!("items[{line}].{field}"), fault));
        }
    }
    Ok(sums)
}

pub fn add_up(items: &[BasketItem]) -> Result<Vec<Line<'_>>, Problem> {
    let lines = items.iter().map(|item| (&*item.sku, item.amount.given().unwrap_or(1) as i64));
    let sums = sums(lines, "amount")?.into_iter();
    Ok(sums.map(|(sku, sum)| Line { sku, amount: sum as u64 }).collect())
}

pub fn skus(items: &[BasketItem]) -> impl Iterator<Item = &str> {
    items.iter().map(|item| &*item.sku)
}

pub fn warn_of_null_amounts(warnings: Warnings, items: &[BasketItem]) -> Warnings {
    items.iter().enumerate().fold(warnings, |warnings, (index, item)| {
        warnings.count(format_args!("items[{index}].amount"), item.amount)
    })
}
