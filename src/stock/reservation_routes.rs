//! `/reservations`: holding a basket, and settling it.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderName, StatusCode, header};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Stock;
use super::scripts::{Action, Basket, at_line, unknown_reservation};
use super::types::{Amount, Reservation, ReservedItem};
use crate::http::{
    Fields, Flag, Input, KeyHeader, Lines, Name, NoFields, Problem, Text, Ttl, invalid_field,
};
use crate::ids::random_id;
use crate::limits::{BASKET_LINES, MAX_QUANTITY};
use crate::store::Success;
use crate::store::positional::Memo;
use crate::store::read_before_change;

const DEFAULT_TTL_MS: u64 = 15 * 60 * 1000;

type Id = Result<Path<String>, PathRejection>;
type Settled = Result<Success<Json<Reservation>>, Problem>;

pub fn routes() -> OpenApiRouter<Arc<Stock>> {
    OpenApiRouter::new()
        .routes(routes!(create_reservation))
        .routes(routes!(get_reservation, cancel_reservation))
        .routes(routes!(commit_reservation))
        .routes(routes!(renew_reservation))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[allow(dead_code, reason = "only its description is used")]
struct IdPath {
    /// From the answer that made the reservation.
    #[param(example = "5f0c6d1e9a7b4c32b8e1d4a6f3927c05", min_length = 1)]
    id: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BasketItem {
    #[schema(value_type = String, min_length = 1, max_length = 256)]
    sku: Name,
    /// 1 if omitted.
    #[schema(value_type = Option<u64>, minimum = 1, maximum = 1e15)]
    amount: Option<Amount>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"items": [{"sku": "mug", "amount": 1}]}))]
struct ReserveRequest {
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
async fn create_reservation(
    State(stock): State<Arc<Stock>>,
    input: Input<ReserveRequest>,
) -> Result<Success<(StatusCode, [(HeaderName, String); 1], Json<Reservation>)>, Problem> {
    input.refuse_conditions()?;
    let lines = input.fields.items.checked()?;
    let items = add_up(lines)?;
    let basket = Basket {
        items: &items,
        ttl_ms: Ttl::ms_or(input.fields.ttl, DEFAULT_TTL_MS),
        buyer: Text::or_empty(&input.fields.buyer),
        is_commit: Flag::is_set(input.fields.commit),
    };
    let in_any_order: std::collections::BTreeSet<_> = items.iter().collect();
    let meaning = (in_any_order, basket.ttl_ms, basket.buyer, basket.is_commit);
    let memo = input.memo(["", ""], meaning, stock.replay_window)?;
    let answer = stock.reserve(&random_id(), &basket, &memo).await;
    let answer = answer.map_err(|problem| at_line(problem, lines.iter().map(|it| &*it.sku)))?;
    Ok(answer.map(|made| {
        (
            StatusCode::CREATED,
            [(header::LOCATION, format!("/reservations/{}", made.id))],
            Json(made),
        )
    }))
}

/// Every route on one reservation comes through here, which checks its SKUs against the key.
async fn act<T>(stock: &Stock, id: Id, input: &Input<T>, action: Action) -> Settled {
    let Path(id) = id.map_err(|_| unknown_reservation())?;
    let memo = match action {
        Action::Commit | Action::Cancel => input.memo([&id, ""], (), stock.replay_window)?,
        Action::Read | Action::Renew(_) => Memo::default(),
    };
    if !matches!(action, Action::Read) {
        input.refuse_conditions()?;
    }
    if input.caller.prefixes.is_some() {
        // A reservation's lines never change, so this cannot race the action.
        let reservation =
            read_before_change(stock.settle(&id, Action::Read, &Memo::default())).await??.value;
        if !reservation.items.iter().all(|item| input.caller.sees(&item.sku)) {
            return Err(input.caller.forbid("this reservation"));
        }
    }
    Ok(stock.settle(&id, action, &memo).await?.map(Json))
}

/// Read a reservation
#[utoipa::path(
    get, path = "/reservations/{id}", tag = "Reservations", params(IdPath),
    responses(
        (status = 200, description = "Its present state.", body = Reservation),
        (status = 404, description = "`unknown_reservation`: also 7 days after it ended."),
    )
)]
async fn get_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<NoFields>,
) -> Settled {
    act(&stock, id, &input, Action::Read).await
}

/// Commit a reservation
///
/// Sells its units. Committing again is a success that changes nothing.
#[utoipa::path(
    post, path = "/reservations/{id}/commit", tag = "Reservations", params(IdPath, KeyHeader),
    responses(
        (status = 200, description = "Committed.", body = Reservation),
        (status = 404, description = "`unknown_reservation`"),
        (status = 409, description = "`already_settled` if it was cancelled; `insufficient_stock` after a shortfall."),
        (status = 410, description = "`reservation_expired`"),
    )
)]
async fn commit_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<NoFields>,
) -> Settled {
    act(&stock, id, &input, Action::Commit).await
}

/// Cancel a reservation
///
/// Puts its units back on sale.
#[utoipa::path(
    delete, path = "/reservations/{id}", tag = "Reservations", params(IdPath, KeyHeader),
    responses(
        (status = 200, description = "Cancelled, or expired already.", body = Reservation),
        (status = 404, description = "`unknown_reservation`"),
        (status = 409, description = "`already_settled`: it was committed."),
    )
)]
async fn cancel_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<NoFields>,
) -> Settled {
    act(&stock, id, &input, Action::Cancel).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"ttl": "15m"}))]
struct RenewReservationRequest {
    /// From now: 100ms to 30d. If omitted, the `ttl` that it was made with.
    #[schema(value_type = Option<String>)]
    ttl: Option<Ttl>,
}

impl Fields for RenewReservationRequest {}

/// Renew a reservation
///
/// Moves its deadline to `ttl` from now, if that is later.
#[utoipa::path(
    post, path = "/reservations/{id}/renew", tag = "Reservations",
    request_body = Option<RenewReservationRequest>, params(IdPath),
    responses(
        (status = 200, description = "Still held.", body = Reservation),
        (status = 404, description = "`unknown_reservation`"),
        (status = 409, description = "`already_settled`"),
        (status = 410, description = "`reservation_expired`"),
    )
)]
async fn renew_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<RenewReservationRequest>,
) -> Settled {
    act(&stock, id, &input, Action::Renew(input.fields.ttl.map(|ttl| ttl.0))).await
}
