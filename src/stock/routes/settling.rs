//! Reading, renewing, committing and cancelling a reservation.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::http::{Fields, Input, KeyHeader, NoFields, Problem, Ttl};
use crate::stock::Stock;
use crate::stock::error::StockError;
use crate::stock::reservations::{Action, Settlement};
use crate::stock::types::Reservation;
use crate::store::{Success, read_before_change};

type Id = Result<Path<String>, PathRejection>;
type Settled = Result<Success<Json<Reservation>>, Problem>;

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[allow(dead_code, reason = "only its description is used")]
pub struct IdPath {
    /// From the answer that made the reservation.
    #[param(example = "5f0c6d1e9a7b4c32b8e1d4a6f3927c05", min_length = 1)]
    id: String,
}

/// Every route on one reservation comes through here, which checks its SKUs against the key.
async fn act<T>(
    stock: &Stock,
    id: Id,
    input: &Input<T>,
    action: Action,
    ttl_ms: Option<u64>,
) -> Settled {
    let Path(id) = id.map_err(|_| StockError::UnknownReservation)?;
    let idempotency = match action {
        Action::Commit | Action::Cancel => {
            input.idempotency([&id, ""], (), stock.idempotency_window)?
        }
        Action::Read | Action::Renew => None,
    };
    if !matches!(action, Action::Read) {
        input.refuse_conditions()?;
    }
    if input.caller.prefixes.is_some() {
        // A reservation's lines never change, so this cannot race the action.
        let read = Settlement { id: &id, action: Action::Read, ttl_ms: None, idempotency: None };
        let reservation = read_before_change(stock.settle(&read)).await??.value;
        if !reservation.items.iter().all(|item| input.caller.sees(&item.sku)) {
            return Err(input.caller.forbid("this reservation"));
        }
    }
    Ok(stock.settle(&Settlement { id: &id, action, ttl_ms, idempotency }).await?.map(Json))
}

/// Read a reservation
#[utoipa::path(
    get, path = "/reservations/{id}", tag = "Reservations", params(IdPath),
    responses(
        (status = 200, description = "Its present state.", body = Reservation),
        (status = 404, description = "`unknown_reservation`: also 7 days after it ended."),
    )
)]
pub async fn get_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<NoFields>,
) -> Settled {
    act(&stock, id, &input, Action::Read, None).await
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
pub async fn commit_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<NoFields>,
) -> Settled {
    act(&stock, id, &input, Action::Commit, None).await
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
pub async fn cancel_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<NoFields>,
) -> Settled {
    act(&stock, id, &input, Action::Cancel, None).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"ttl": "15m"}))]
pub struct RenewReservationRequest {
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
pub async fn renew_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<RenewReservationRequest>,
) -> Settled {
    act(&stock, id, &input, Action::Renew, input.fields.ttl.map(|ttl| ttl.0)).await
}
