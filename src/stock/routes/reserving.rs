//! Making a reservation.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderName, StatusCode, header};
use serde::Deserialize;
use utoipa::ToSchema;

use super::problems::at_line;
use crate::http::{Fields, Flag, Input, KeyHeader, Lines, Name, Problem, Text, Ttl, invalid_field};
use crate::ids::random_id;
use crate::limits::{BASKET_LINES, MAX_QUANTITY};
use crate::stock::Stock;
use crate::stock::reservations::Basket;
use crate::stock::types::{Amount, Reservation, ReservedItem};
use crate::store::Success;

const DEFAULT_TTL_MS: u64 = 15 * 60 * 1000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BasketItem {
    #[schema(value_type = String, min_length = 1, max_length = 256)]
    sku: Name,
    /// 1 if omitted.
    #[schema(value_type = Option<u64>, minimum = 1, maximum = 1e15)]
    amount: Option<Amount>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"items": [{"sku": "mug", "amount": 1}]}))]
pub struct ReserveRequest {
    /// Lines for one SKU are added up.
    #[schema(value_type = Vec<BasketItem>, min_items = 1, max_items = 100)]
    items: Lines<BasketItem, BASKET_LINES>,
    /// How long the units are held: 100ms to 30d, 15m if omitted.
    #[schema(value_type = Option<String>)]
    ttl: Option<Ttl>,
    /// Needed if any of the SKUs has `per_buyer`.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    buyer: Option<Text>,
    /// Sell the basket at once.
    #[schema(value_type = Option<bool>)]
    commit: Option<Flag>,
}

impl Fields for ReserveRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.items.iter().map(|item| &item.sku)
    }
}

/// Otherwise two lines for one SKU would each be checked against the same starting figure.
fn add_up(lines: &[BasketItem]) -> Result<Vec<ReservedItem>, Problem> {
    let mut items: Vec<ReservedItem> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let amount = line.amount.map_or(1, |amount| amount.0);
        match items.iter_mut().find(|item| item.sku == *line.sku) {
            Some(item) if item.amount + amount > MAX_QUANTITY => {
                let fault = format!("brings the sum for {:?} past {MAX_QUANTITY}", item.sku);
                return Err(invalid_field(&format!("items[{index}].amount"), fault));
            }
            Some(item) => item.amount += amount,
            None => items.push(ReservedItem { sku: line.sku.to_string(), amount }),
        }
    }
    Ok(items)
}

/// Reserve a basket
///
/// All lines or none. The units come back by themselves unless it is committed in time.
#[utoipa::path(
    post, path = "/reservations", tag = "Reservations", request_body = ReserveRequest,
    params(KeyHeader),
    responses(
        (status = 201, description = "Held, or with `commit` sold.", body = Reservation),
        (status = 404, description = "`unknown_sku`"),
        (status = 409, description = "`insufficient_stock` or `buyer_limit`"),
        (status = 410, description = "`reservation_expired`: the one that this `Idempotency-Key` made has expired."),
    )
)]
pub async fn create_reservation(
    State(stock): State<Arc<Stock>>,
    input: Input<ReserveRequest>,
) -> Result<Success<(StatusCode, [(HeaderName, String); 1], Json<Reservation>)>, Problem> {
    input.refuse_conditions()?;
    let lines = input.fields.items.checked()?;
    let items = add_up(lines)?;
    let ttl_ms = Ttl::ms_or(input.fields.ttl, DEFAULT_TTL_MS);
    let buyer = input.fields.buyer.as_ref().map(|buyer| &*buyer.0);
    let is_commit = Flag::is_set(input.fields.commit);
    let meaning = (BTreeSet::from_iter(&items), ttl_ms, buyer.unwrap_or(""), is_commit);
    let idempotency = input.idempotency(["", ""], meaning, stock.idempotency_window)?;
    let basket = Basket { id: &random_id(), items: &items, ttl_ms, buyer, is_commit, idempotency };
    let answer = stock.reserve(&basket).await;
    let answer = answer.map_err(|error| at_line(error, lines.iter().map(|it| &*it.sku)))?;
    Ok(answer.map(|made| {
        (
            StatusCode::CREATED,
            [(header::LOCATION, format!("/reservations/{}", made.id))],
            Json(made),
        )
    }))
}
