//! Making a reservation, and editing a cart.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderName, StatusCode, header};

use super::IdPath;
use super::conditions::{IfMatchHeader, IfNoneMatchHeader, spelled};
use super::items::{BasketItem, add_up, skus, warn_of_null_amounts};
use super::problems::of_lines;
use super::reservations::{Id, target};
use super::writing::{text, warnings, write_request};
use crate::api::Reservation;
use crate::http::{
    Fields, Flag, Input, KeyHeader, Lines, Name, Problem, Text, Ttl, Warned, invalid_field,
};
use crate::ids::random_id;
use crate::limits::BASKET_LINES;
use crate::stock::Stock;
use crate::stock::reservations::{Basket, DEFAULT_TTL_MS, Target};
use crate::stock::types::Line;
use crate::store::Success;
use crate::written::NAME_RULE;

type Created = (StatusCode, [(HeaderName, String); 1], Reservation);

write_request! {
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
}

impl Fields for ReserveRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.items.iter().map(|item| &item.sku)
    }
}

/// Reserve a basket
///
/// All lines or none. The units come back by themselves unless it is committed in time. To give it
/// an id of your own, and to keep it for refunds beyond 7 days, put a cart instead.
#[utoipa::path(
    post, path = "/reservations", tag = "Reservations", request_body = ReserveRequest,
    params(KeyHeader),
    responses(
        (status = 201, description = "Held, or with `commit` sold.", body = Reservation, headers(("Location" = String, description = "The path of the new reservation."))),
        (status = 404, description = "`unknown_sku`"),
        (status = 409, description = "`insufficient_stock`, with `short`; or `buyer_limit`"),
        (status = 410, description = "`reservation_expired`: the one that this `Idempotency-Key` made has expired."),
    )
)]
pub async fn create_reservation(
    State(stock): State<Arc<Stock>>,
    input: Input<ReserveRequest>,
) -> Result<Warned<Success<Created>>, Problem> {
    input.refuse_conditions()?;
    let ReserveRequest { items, ttl, buyer, commit, .. } = &input.fields;
    let (items, ttl_ms) = (items.checked()?, Ttl::ms_or(*ttl, DEFAULT_TTL_MS));
    let (lines, is_commit) = (add_up(items)?, Flag::is_set(*commit));
    let meaning = || (Line::sorted(&lines), ttl_ms, Text::or_empty(buyer), is_commit);
    let write = stock.prepare(&input, "", meaning).await?;
    let target = Target { id: &random_id(), prefixes: input.caller.prefixes.as_deref() };
    let (ttl_ms, warnings) = (Some(ttl_ms), warnings(&input).label("buyer", buyer));
    let basket =
        Basket { items: &lines, ttl_ms, buyer: text(buyer), is_commit, ..Basket::default() };
    let made = stock.reserve(target, &basket, &write).await;
    let made = made.map_err(|error| of_lines(error, skus(items)))?;
    let location = [(header::LOCATION, format!("/reservations/{}", made.value.id))];
    let answer = made.map(|made| (StatusCode::CREATED, location, made));
    Ok(warn_of_null_amounts(warnings, items).attach(answer))
}

write_request! {
    #[schema(example = json!({"items": [{"sku": "mug", "amount": 2}], "ttl": "15m"}))]
    struct CartRequest {
        /// All that the cart is to hold, which may be nothing. Lines for one SKU are added up.
        #[schema(value_type = Vec<BasketItem>, max_items = 100)]
        items: Lines<BasketItem, BASKET_LINES, 0>,
        /// From now: 100ms to 30d. If omitted, the cart's own, or 15m for a new one.
        #[schema(value_type = Option<String>)]
        ttl: Option<Ttl>,
        /// Needed if any of the SKUs has `per_buyer`. If omitted, the cart keeps its own.
        #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
        buyer: Option<Text>,
    }
}

impl Fields for CartRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.items.iter().map(|item| &item.sku)
    }
}

/// Create or edit a cart
///
/// A cart is a reservation with an id of your own. This replaces all its lines in one step, and
/// starts its `ttl` again. Units that it holds are never at risk, and a refusal leaves it as it was.
#[utoipa::path(
    put, path = "/reservations/{id}", tag = "Reservations", request_body = CartRequest,
    params(IdPath, KeyHeader, IfMatchHeader, IfNoneMatchHeader),
    responses(
        (status = 200, description = "Edited, or held again after it had expired.", body = Reservation),
        (status = 201, description = "Created.", body = Reservation),
        (status = 404, description = "`unknown_sku`"),
        (status = 409, description = "`insufficient_stock`, with `short`; `buyer_limit`; or `already_settled`"),
        (status = 410, description = "`reservation_expired`: the cart has expired since this `Idempotency-Key` was used."),
        (status = 412, description = "`version_mismatch`"),
    )
)]
pub async fn put_cart(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<CartRequest>,
) -> Result<Warned<Success<(StatusCode, Reservation)>>, Problem> {
    let target = target(&id, &input)
        .map_err(|_| invalid_field("id", format_args!("in the path must be {NAME_RULE}")))?;
    let CartRequest { items, ttl, buyer, .. } = &input.fields;
    let items = items.checked()?;
    let cart = Basket {
        items: &add_up(items)?,
        ttl_ms: ttl.map(|ttl| ttl.0),
        buyer: text(buyer),
        is_commit: false,
        is_cart: true,
        if_match: input.versions("If-Match")?,
        if_none_match: input.versions("If-None-Match")?,
    };
    let conditions = || [&cart.if_match, &cart.if_none_match].map(spelled);
    let meaning = || (Line::sorted(cart.items), cart.ttl_ms, cart.buyer, conditions());
    let write = stock.prepare(&input, target.id, meaning).await?;
    let held = stock.reserve(target, &cart, &write).await;
    let held = held.map_err(|error| of_lines(error, skus(items)))?;
    let status = if held.value.is_new { StatusCode::CREATED } else { StatusCode::OK };
    let mut warnings = warnings(&input).name("id", target.id).label("buyer", buyer);
    if held.value.is_new && !input.caller.sees(target.id) {
        warnings = warnings.say(format_args!(
            "`id` {:?} does not start with one of this API key's prefixes {:?}. All keys share the ids \
             of reservations, so another key's cart can collide with it.",
            target.id,
            target.prefixes.unwrap_or_default()
        ));
    }
    Ok(warn_of_null_amounts(warnings, items).attach(held.map(|held| (status, held))))
}
