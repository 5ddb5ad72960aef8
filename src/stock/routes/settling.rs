//! Committing, cancelling and refunding a reservation.

use std::sync::Arc;

use axum::extract::State;

use super::IdPath;
use super::conditions::{IfMatchHeader, spelled};
use super::items::{BasketItem, add_up, skus, warn_of_null_amounts};
use super::problems::of_lines;
use super::reservations::{Id, target};
use super::writing::{LabelFields, extended, warnings, write_request};
use crate::api::Reservation;
use crate::http::{
    Fields, Flag, Input, KeyHeader, Lines, Name, Problem, Warned, refuse_missing_value,
};
use crate::limits::BASKET_LINES;
use crate::stock::Stock;
use crate::stock::reservations::{Commit, Refund};
use crate::stock::types::Line;
use crate::store::Success;

type Answer = Result<Warned<Success<Reservation>>, Problem>;
type Items = Option<Lines<BasketItem, BASKET_LINES>>;

/// The items as they were written, and added up. Without any, the request is for the whole.
fn read(items: &Items) -> Result<(&[BasketItem], Option<Vec<Line<'_>>>), Problem> {
    let items = items.as_ref().map(Lines::checked).transpose()?;
    Ok((items.unwrap_or_default(), items.map(add_up).transpose()?))
}

write_request! {
    #[schema(example = json!({"late": true}))]
    struct CommitRequest {
        /// Sell just these, and free the rest. All of it if omitted.
        #[schema(value_type = Option<Vec<BasketItem>>, min_items = 1, max_items = 100)]
        items: Items,
        /// If it has expired, sell its units even so, if they are still available. A refusal then stands
        /// until the cart is put again, so that it is safe to give the money back.
        #[schema(value_type = Option<bool>)]
        late: Option<Flag>,
    }
}

impl Fields for CommitRequest {}

/// Commit a reservation
///
/// Sells its units. Send the `version` that was paid for as `If-Match`, so that a cart which has been
/// edited since is not sold. Committing again is a success that changes nothing.
#[utoipa::path(
    post, path = "/reservations/{id}/commit", tag = "Reservations",
    request_body = Option<CommitRequest>, params(IdPath, KeyHeader, IfMatchHeader),
    responses(
        (status = 200, description = "Committed. Its `items` are what was sold.", body = Reservation),
        (status = 404, description = "`unknown_reservation`"),
        (status = 409, description = "`already_settled` if it was cancelled, or committed with other items; `insufficient_stock` for more than it holds, or if the units are gone; `buyer_limit` if it is late."),
        (status = 410, description = "`reservation_expired`, unless `late` is set."),
        (status = 412, description = "`version_mismatch`: it is no longer at the version in `If-Match`."),
    )
)]
pub async fn commit_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<CommitRequest>,
) -> Answer {
    let (if_match, is_late) = (input.if_match_alone()?, Flag::is_set(input.fields.late));
    let (target, (items, lines)) = (target(&id, &input)?, read(&input.fields.items)?);
    let commit = Commit { items: lines.as_deref(), is_late, if_match };
    let meaning = || {
        let part = (lines.is_some() || is_late).then(|| (commit.items.map(Line::sorted), is_late));
        let condition = commit.if_match.is_some().then(|| spelled(&commit.if_match));
        extended(extended((), [part]), [condition])
    };
    let write = stock.prepare(&input, target.id, meaning).await?;
    let sold = stock.commit(target, &commit, &write).await;
    let sold = sold.map_err(|error| of_lines(error, skus(items)))?;
    Ok(warn_of_null_amounts(warnings(&input), items).attach(sold))
}

/// Cancel a reservation
///
/// Puts its units back on sale.
#[utoipa::path(
    delete, path = "/reservations/{id}", tag = "Reservations",
    params(IdPath, LabelFields, KeyHeader),
    responses(
        (status = 200, description = "Cancelled, or expired already.", body = Reservation),
        (status = 404, description = "`unknown_reservation`"),
        (status = 409, description = "`already_settled`: it was committed."),
    )
)]
pub async fn cancel_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<LabelFields>,
) -> Answer {
    input.refuse_conditions()?;
    let target = target(&id, &input)?;
    let write = stock.prepare(&input, target.id, || ()).await?;
    Ok(warnings(&input).attach(stock.cancel(target, &write).await?))
}

write_request! {
    #[schema(example = json!({"refund": "return-1", "items": [{"sku": "mug", "amount": 1}]}))]
    struct RefundRequest {
        /// Your id for this refund. Sending it again does nothing more.
        #[schema(value_type = String, min_length = 1, max_length = 256)]
        refund: Name,
        /// All that is left to refund, if omitted.
        #[schema(value_type = Option<Vec<BasketItem>>, min_items = 1, max_items = 100)]
        items: Items,
        /// False for goods that cannot be sold again: they count as refunded, but no units come back.
        #[schema(value_type = Option<bool>, default = true)]
        restock: Option<Flag>,
    }
}

impl Fields for RefundRequest {}

/// Refund a committed reservation
///
/// Returns units to the stock and to the buyer's allowance, and never more than was sold. A SKU that
/// has been deleted gets no units back.
#[utoipa::path(
    post, path = "/reservations/{id}/refund", tag = "Reservations", request_body = RefundRequest,
    params(IdPath, KeyHeader),
    responses(
        (status = 200, description = "Refunded. Each line has `refunded`, over all its refunds.", body = Reservation),
        (status = 404, description = "`unknown_reservation`"),
        (status = 409, description = "`over_refund`, also if it is not committed."),
        (status = 422, description = "`idempotency_mismatch`: this `refund`, or this key, was used for another request."),
    )
)]
pub async fn refund_reservation(
    State(stock): State<Arc<Stock>>,
    id: Id,
    input: Input<RefundRequest>,
) -> Answer {
    input.refuse_conditions()?;
    let (target, refund) = (target(&id, &input)?, &*input.fields.refund);
    refuse_missing_value("refund", refund)?;
    let (items, lines) = read(&input.fields.items)?;
    let is_restocked = input.fields.restock.is_none() || Flag::is_set(input.fields.restock);
    let asked = Refund { refund, items: lines.as_deref(), is_restocked };
    let meaning =
        || extended((refund, asked.items.map(Line::sorted)), [(!is_restocked).then_some(false)]);
    let write = stock.prepare(&input, target.id, meaning).await?;
    let refunded = stock.refund(target, &asked, &write).await;
    let refunded = refunded.map_err(|error| of_lines(error, skus(items)))?;
    let warnings = refunded.value.deleted_skus.iter().fold(warnings(&input), |warnings, sku| {
        warnings
            .say(format_args!("{sku:?} has been deleted, so it was refunded but not restocked."))
    });
    Ok(warn_of_null_amounts(warnings.name("refund", refund), items).attach(refunded))
}
