//! Creating, overwriting and deleting SKUs.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::SkuPath;
use super::conditions::{IfMatchHeader, spelled};
use super::problems::at_line;
use crate::http::{
    Fields, Flag, Input, Integer, KeyHeader, Lines, Name, Named, NoFields, Problem, invalid_field,
};
use crate::limits::{BULK_ITEMS, MAX_VERSION};
use crate::stock::Stock;
use crate::stock::skus::{OneSku, Setting, Settings};
use crate::stock::types::{Quantity, StockView, Versions};
use crate::store::Success;

/// A setting as fingerprints have it.
fn meaning(Setting { sku, quantity, per_buyer, if_match }: &Setting) -> Value {
    json!({"sku": sku, "quantity": quantity, "per_buyer": per_buyer, "if_match": spelled(if_match)})
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"quantity": 10}))]
pub struct SetStockRequest {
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
pub async fn set_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<SetStockRequest>,
) -> Result<Success<(StatusCode, StockView)>, Problem> {
    let items = vec![Setting {
        sku: &sku,
        quantity: input.fields.quantity.map(|quantity| quantity.0),
        per_buyer: input.fields.per_buyer.map(|cap| cap.0),
        if_match: input.versions("If-Match")?,
    }];
    let allow_shortfall = Flag::is_set(input.fields.allow_shortfall);
    let if_none_match = input.versions("If-None-Match")?;
    let meaning = ([meaning(&items[0])], allow_shortfall, spelled(&if_none_match));
    let idempotency = input.idempotency([&sku, ""], meaning, stock.idempotency_window)?;
    let all = stock.set(&Settings { items, allow_shortfall, if_none_match, idempotency }).await?;
    Ok(all.map(|all| {
        (if all[0].is_new { StatusCode::CREATED } else { StatusCode::OK }, all[0].of(&sku))
    }))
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
pub async fn delete_stock(
    State(stock): State<Arc<Stock>>,
    Named(sku, input): Named<NoFields>,
) -> Result<Success<StatusCode>, Problem> {
    let if_match = input.if_match_alone()?;
    let idempotency =
        input.idempotency([&sku, ""], spelled(&if_match), stock.idempotency_window)?;
    let call = OneSku { sku: &sku, if_match, idempotency, ..OneSku::default() };
    Ok(stock.remove(&call).await?.map(|()| StatusCode::NO_CONTENT))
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

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"items": [{"sku": "mug", "quantity": 10}]}))]
pub struct BulkStockRequest {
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
pub struct StockViews {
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
pub async fn set_stock_in_bulk(
    State(stock): State<Arc<Stock>>,
    input: Input<BulkStockRequest>,
) -> Result<Success<Json<StockViews>>, Problem> {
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
    let allow_shortfall = Flag::is_set(input.fields.allow_shortfall);
    let meaning = (Vec::from_iter(items.iter().map(meaning)), allow_shortfall);
    let idempotency = input.idempotency(["", ""], meaning, stock.idempotency_window)?;
    let settings = Settings { items, allow_shortfall, if_none_match: None, idempotency };
    let skus = || settings.items.iter().map(|item| item.sku);
    let all = stock.set(&settings).await.map_err(|error| at_line(error, skus()))?;
    Ok(all.map(|all| {
        Json(StockViews { items: skus().zip(all).map(|(sku, it)| it.of(sku)).collect() })
    }))
}
