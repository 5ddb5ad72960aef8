//! The HTTP side of stock: each file has the routes of one job.

mod adjusting;
mod conditions;
mod items;
mod movements;
mod problems;
mod reading;
mod reservations;
mod reserving;
mod selling;
mod setting;
mod settling;
mod writing;

use std::sync::Arc;

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Stock;
use super::types::Counts;
use crate::api::{Reservation, StockView, StockViews};
use crate::http::path_name;

/// The OpenAPI document lists the routes in this order.
pub fn routes() -> OpenApiRouter<Arc<Stock>> {
    OpenApiRouter::new()
        .routes(routes!(setting::set_stock, reading::get_stock, setting::delete_stock))
        .routes(routes!(selling::decrement_stock))
        .routes(routes!(selling::increment_stock))
        .routes(routes!(reading::list_stock, setting::set_stock_in_bulk))
        .routes(routes!(adjusting::adjust_stock))
        .routes(routes!(reading::get_stock_totals))
        .routes(routes!(reserving::create_reservation, reservations::list_reservations))
        .routes(routes!(
            reserving::put_cart,
            reservations::get_reservation,
            settling::cancel_reservation
        ))
        .routes(routes!(reservations::renew_reservation))
        .routes(routes!(settling::commit_reservation))
        .routes(routes!(settling::refund_reservation))
        .routes(routes!(movements::list_movements))
}

fn with_etag(version: u64, body: impl Serialize) -> Response {
    ([(header::ETAG, format!("\"{version}\""))], Json(body)).into_response()
}

impl IntoResponse for StockView {
    fn into_response(self) -> Response {
        with_etag(self.version, self)
    }
}

impl IntoResponse for Reservation {
    fn into_response(self) -> Response {
        with_etag(self.version, self)
    }
}

impl StockViews {
    fn new<'a>(skus: impl Iterator<Item = &'a str>, all: Vec<Counts>) -> Json<Self> {
        Json(Self { items: skus.zip(all).map(|(sku, counts)| counts.of(sku)).collect() })
    }
}

path_name!(SkuPath, sku = "mug");

path_name!(
    IdPath,
    id = "order-1042",
    "A cart's id, which is any text of up to 256 bytes, or the `id` from `POST /reservations`."
);
