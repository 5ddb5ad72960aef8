//! Reading, listing and renewing reservations.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use serde::Deserialize;
use utoipa::IntoParams;

use super::IdPath;
use super::writing::write_request;
use crate::api::{Reservation, ReservationPage};
use crate::http::{
    Cursor, Fields, Input, Limit, Name, NoFields, Page, PageFields, Problem, Text, Ttl,
};
use crate::stock::Stock;
use crate::stock::error::StockError;
use crate::stock::reservations::Target;
use crate::store::Success;

pub type Id = Result<Path<String>, PathRejection>;

/// The reservation in the path. A key's prefixes limit its SKUs, and not its id.
pub fn target<'a, T>(id: &'a Id, input: &'a Input<T>) -> Result<Target<'a>, StockError> {
    let id = id.as_ref().ok().filter(|id| Name::new(id).is_some());
    let prefixes = input.caller.prefixes.as_deref();
    Ok(Target { id: id.ok_or(StockError::UnknownReservation)?, prefixes })
}

/// Read a reservation
#[utoipa::path(
    get, path = "/reservations/{id}", tag = "Reservations", params(IdPath),
    responses(
        (status = 200, description = "Its present state.", body = Reservation),
        (status = 404, description = "`unknown_reservation`: also 7 days after it ended, or for a committed cart after `--keep-orders`."),
    )
)]
pub async fn get_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<NoFields>,
) -> Result<Success<Reservation>, Problem> {
    let read = stock.reservation(target(&id, &input)?);
    Ok(stock.pacer.look_up(input.caller.actor(), read, |it| it.value.items.len()).await?)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReservationListFields {
    /// Only those that hold units of this SKU.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    sku: Option<Name>,
    #[param(ignore, value_type = Option<String>)]
    prefix: Option<Text>,
    #[param(ignore, value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(ignore, value_type = Option<String>)]
    cursor: Option<Cursor>,
}

impl Fields for ReservationListFields {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.sku.iter()
    }
}

/// List the held reservations
///
/// `prefix` is one of their ids. An API key sees those whose every SKU it may use.
#[utoipa::path(
    get, path = "/reservations", tag = "Reservations", params(ReservationListFields, PageFields),
    responses((status = 200, description = "A page, sorted by id.", body = ReservationPage))
)]
pub async fn list_reservations(
    State(stock): State<Arc<Stock>>,
    input: Input<ReservationListFields>,
) -> Result<Json<ReservationPage>, Problem> {
    let ReservationListFields { sku, prefix, limit, cursor } = input.fields;
    let page = Page::new(&PageFields { prefix: None, limit, cursor }, &input.caller);
    let (items, next_cursor) = stock
        .list_reservations(&page, Text::or_empty(&prefix), sku.as_deref(), &input.caller)
        .await?;
    Ok(Json(ReservationPage { items, next_cursor }))
}

write_request! {
    #[schema(example = json!({"ttl": "15m"}))]
    struct RenewReservationRequest {
        /// From now: 100ms to 30d. If omitted, the `ttl` that it was made with.
        #[schema(value_type = Option<String>)]
        ttl: Option<Ttl>,
    }
}

impl Fields for RenewReservationRequest {}

/// Renew a reservation
///
/// Moves its deadline to `ttl` from now, if that is later. It makes no movement.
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
) -> Result<Success<Reservation>, Problem> {
    input.refuse_conditions()?;
    Ok(stock.renew(target(&id, &input)?, input.fields.ttl.map(|ttl| ttl.0)).await?)
}
