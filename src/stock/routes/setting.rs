//! Creating, overwriting and deleting SKUs.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::SkuPath;
use super::conditions::{IfMatchHeader, IfNoneMatchHeader, spelled};
use super::problems::of_lines;
use super::writing::{LabelFields, LockTokenHeader, extended, warnings, write_request};
use crate::api::{StockView, StockViews};
use crate::http::{
    Fields, Flag, Input, Integer, KeyHeader, Lines, Name, Named, Problem, Warned, Warnings,
    invalid_field, scalar,
};
use crate::limits::{BULK_ITEMS, MAX_QUANTITY, MAX_VERSION};
use crate::stock::Stock;
use crate::stock::skus::{Setting, Settings};
use crate::stock::types::{Counts, Versions};
use crate::store::Success;
use crate::written;

type Quantity = Integer<0, MAX_QUANTITY>;

/// An instant in Unix microseconds. Whole milliseconds could put a count before the sale that it follows.
#[derive(Clone, Copy)]
struct CountedAt(u64);

impl<'de> Deserialize<'de> for CountedAt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(
            deserializer,
            || written::INSTANT_RULE.into(),
            |text| {
                let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
                let digits = fraction.chars().map_while(|digit| digit.to_digit(10));
                let micros = digits.skip(3).zip([100, 10, 1]).map(|(digit, worth)| digit * worth);
                Some(Self(written::instant_ms(text)? * 1000 + u64::from(micros.sum::<u32>())))
            },
        )
    }
}

/// A setting as fingerprints have it.
fn meaning(Setting { sku, quantity, per_buyer, if_match }: &Setting) -> Value {
    json!({"sku": sku, "quantity": quantity, "per_buyer": per_buyer, "if_match": spelled(if_match)})
}

/// Warns of the odd names of new SKUs, of counts that came too late to be used, and of those below 0.
fn warn_of_outcomes(warnings: Warnings, items: &[Setting], all: &[Counts]) -> Warnings {
    items.iter().zip(all).fold(warnings, |warnings, (Setting { sku, quantity, .. }, counts)| {
        match counts {
        Counts { is_new: true, .. } => warnings.name("sku", sku),
        Counts { is_outdated: true, .. } => warnings
            .say(format_args!("{sku:?} has a later count, so its quantity was left as it is.")),
        Counts { oversold: oversold @ 1.., .. } if quantity.is_some() => warnings.say(format_args!(
            "{sku:?} is oversold by {oversold}: more were sold since the count than it found. Its \
             quantity is 0, and the next units that come in pay that off."
        )),
        _ => warnings,
    }
    })
}

write_request! {
    under_lock
    #[schema(example = json!({"quantity": 10}))]
    struct SetStockRequest {
        /// Unsold units, reserved ones included. Needed to create the SKU.
        #[schema(value_type = Option<u64>, maximum = 1e15)]
        quantity: Option<Quantity>,
        /// The most that one buyer may take. 0 lifts the cap and forgets the counts.
        #[schema(value_type = Option<u64>, maximum = 1e15)]
        per_buyer: Option<Quantity>,
        /// When `quantity` was true. Every sale, refund and adjustment since is added to it.
        #[schema(value_type = Option<String>, format = DateTime)]
        counted_at: Option<CountedAt>,
        /// Accept a quantity below what is reserved.
        #[schema(value_type = Option<bool>)]
        allow_shortfall: Option<Flag>,
    }
}

impl Fields for SetStockRequest {}

/// Create or overwrite a SKU
///
/// What is omitted stays as it is. Send `counted_at` or `If-Match`, so that a count cannot erase the
/// sales since it was taken.
#[utoipa::path(
    put, path = "/stock/{sku}", tag = "Stock", request_body = SetStockRequest,
    params(SkuPath, KeyHeader, IfMatchHeader, IfNoneMatchHeader, LockTokenHeader),
    responses(
        (status = 200, description = "Changed.", body = StockView),
        (status = 201, description = "Created.", body = StockView),
        (status = 409, description = "`below_reserved`"),
        (status = 410, description = "`history_gone`: a change since `counted_at` has left the ledger, or the store's clock has jumped since; or `not_held`"),
        (status = 412, description = "`version_mismatch`"),
    )
)]
pub async fn set_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<SetStockRequest>,
) -> Result<Warned<Success<(StatusCode, StockView)>>, Problem> {
    let counted_at = input.fields.counted_at.map(|instant| instant.0);
    let settings = Settings {
        items: vec![Setting {
            sku: &sku,
            quantity: input.fields.quantity.map(|quantity| quantity.0),
            per_buyer: input.fields.per_buyer.map(|cap| cap.0),
            if_match: input.versions("If-Match")?,
        }],
        counted_us: stock.time_of_count(counted_at).await?,
        allow_shortfall: Flag::is_set(input.fields.allow_shortfall),
        if_none_match: input.versions("If-None-Match")?,
    };
    let Settings { items, allow_shortfall, if_none_match, .. } = &settings;
    let meaning =
        || extended(([meaning(&items[0])], allow_shortfall, spelled(if_none_match)), [counted_at]);
    let all = stock.set(&settings, &stock.prepare(&input, &sku, meaning).await?).await?;
    let status = if all.value[0].is_new { StatusCode::CREATED } else { StatusCode::OK };
    let warnings = warn_of_outcomes(warnings(&input), items, &all.value);
    Ok(warnings.attach(all.map(|all| (status, all[0].of(&sku)))))
}

/// Delete a SKU
///
/// Its movements stay in the ledger.
#[utoipa::path(
    delete, path = "/stock/{sku}", tag = "Stock",
    params(SkuPath, LabelFields, KeyHeader, IfMatchHeader),
    responses(
        (status = 204, description = "Deleted."),
        (status = 404, description = "`unknown_sku`"),
        (status = 409, description = "`below_reserved`: some of its units are reserved."),
        (status = 412, description = "`version_mismatch`"),
    )
)]
pub async fn delete_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<LabelFields>,
) -> Result<Success<StatusCode>, Problem> {
    let if_match = input.if_match_alone()?;
    let write = stock.prepare(&input, &sku, || spelled(&if_match)).await?;
    Ok(stock.remove(&sku, if_match, &write).await?.map(|()| StatusCode::NO_CONTENT))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StockItem {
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

write_request! {
    under_lock
    #[schema(example = json!({"items": [{"sku": "mug", "quantity": 10}]}))]
    struct BulkStockRequest {
        #[schema(value_type = Vec<StockItem>, min_items = 1, max_items = 1000)]
        items: Lines<StockItem, BULK_ITEMS>,
        /// When the quantities were true. Every sale, refund and adjustment since is added to them.
        #[schema(value_type = Option<String>, format = DateTime)]
        counted_at: Option<CountedAt>,
        /// Accept quantities below what is reserved.
        #[schema(value_type = Option<bool>)]
        allow_shortfall: Option<Flag>,
    }
}

impl Fields for BulkStockRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.items.iter().map(|item| &item.sku)
    }
}

/// Create or overwrite many SKUs
///
/// All or none. A refusal lists in `skus` every SKU that has the same fault.
#[utoipa::path(
    put, path = "/stock", tag = "Stock", request_body = BulkStockRequest,
    params(KeyHeader, LockTokenHeader),
    responses(
        (status = 200, description = "All were written; in the order given.", body = StockViews),
        (status = 409, description = "`below_reserved`"),
        (status = 410, description = "`history_gone`: a change since `counted_at` has left the ledger, or the store's clock has jumped since; or `not_held`"),
        (status = 412, description = "`version_mismatch`"),
    )
)]
pub async fn set_stock_in_bulk(
    State(stock): State<Arc<Stock>>,
    input: Input<BulkStockRequest>,
) -> Result<Warned<Success<Json<StockViews>>>, Problem> {
    input.refuse_conditions()?;
    let (mut items, mut seen) = (Vec::new(), HashSet::new());
    for (line, item) in input.fields.items.checked()?.iter().enumerate() {
        if !seen.insert(&*item.sku) {
            let fault = format!("repeats {:?}: give each SKU once", &*item.sku);
            return Err(invalid_field(&format!("items[{line}].sku"), fault));
        }
        items.push(Setting {
            sku: &item.sku,
            quantity: item.quantity.map(|quantity| quantity.0),
            per_buyer: item.per_buyer.map(|cap| cap.0),
            if_match: item.version.map(|version| Versions::Among(vec![version.0])),
        });
    }
    let counted_at = input.fields.counted_at.map(|instant| instant.0);
    let counted_us = stock.time_of_count(counted_at).await?;
    let allow_shortfall = Flag::is_set(input.fields.allow_shortfall);
    let meaning =
        || extended((Vec::from_iter(items.iter().map(meaning)), allow_shortfall), [counted_at]);
    let write = stock.prepare(&input, "", meaning).await?;
    let settings = Settings { items, counted_us, allow_shortfall, if_none_match: None };
    let skus = || settings.items.iter().map(|item| item.sku);
    let all = stock.set(&settings, &write).await.map_err(|error| of_lines(error, skus()))?;
    let warnings = warn_of_outcomes(warnings(&input), &settings.items, &all.value);
    Ok(warnings.attach(all.map(|all| StockViews::new(skus(), all))))
}
