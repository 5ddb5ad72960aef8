//! The HTTP side of stock: each file has the routes of one job.

mod conditions;
mod problems;
mod reading;
mod reserving;
mod selling;
mod setting;
mod settling;

use std::sync::Arc;

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Stock;
use super::types::StockView;

/// The OpenAPI document lists the routes in this order.
pub fn routes() -> OpenApiRouter<Arc<Stock>> {
    OpenApiRouter::new()
        .routes(routes!(setting::set_stock, reading::get_stock, setting::delete_stock))
        .routes(routes!(selling::decrement_stock))
        .routes(routes!(selling::increment_stock))
        .routes(routes!(reading::list_stock, setting::set_stock_in_bulk))
        .routes(routes!(reserving::create_reservation))
        .routes(routes!(settling::get_reservation, settling::cancel_reservation))
        .routes(routes!(settling::commit_reservation))
        .routes(routes!(settling::renew_reservation))
}

impl IntoResponse for StockView {
    fn into_response(self) -> Response {
        ([(header::ETAG, format!("\"{}\"", self.version))], Json(self)).into_response()
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[allow(dead_code, reason = "only its description is used")]
struct SkuPath {
    /// Any text of up to 256 bytes, without control characters.
    #[param(example = "mug", min_length = 1, max_length = 256)]
    sku: String,
}
