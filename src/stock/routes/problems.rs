//! The one place where the errors of stock become problems.

use serde_json::json;

use crate::http::{Code, Problem, idempotency_mismatch, invalid_field, problem};
use crate::limits::MAX_QUANTITY;
use crate::stock::error::{Reason, Refusal, StockError};

impl From<StockError> for Problem {
    fn from(error: StockError) -> Self {
        match error {
            StockError::Refused(refusals) => of_refusals(&refusals),
            StockError::UnknownReservation => Self::new(
                Code::UnknownReservation,
                "There is no such reservation: make one with PUT /reservations/{id} or POST \
                 /reservations. One is kept for 7 days after it ends, and a committed cart for \
                 --keep-orders.",
            ),
            StockError::Forbidden => problem!(
                Forbidden,
                "This id belongs to a reservation with a SKU outside this API key's prefixes, so \
                 another key made it. All keys share the ids of reservations: start those of your \
                 carts with one of your key's prefixes."
            ),
            StockError::ReservationExpired => Self::new(
                Code::ReservationExpired,
                "The reservation has expired and its units are back on sale: reserve them again \
                 with PUT /reservations/{id}, or, if it is paid for, commit it with late=true.",
            ),
            StockError::AlreadySettled(state) => {
                problem!(AlreadySettled, "The reservation is already {state}, and that is final.")
                    .with("state", state)
            }
            StockError::CommittedOtherwise => problem!(
                AlreadySettled,
                "The reservation is already committed with other items, and that is final."
            )
            .with("state", "committed"),
            StockError::CartChanged => problem!(
                VersionMismatch,
                "The cart is not at the version that this write expected, so nothing was changed. \
                 It has been edited, renewed or settled since: read it again."
            ),
            StockError::NotCommitted(state) => problem!(
                OverRefund,
                "The reservation is {state}, so it has sold nothing to refund."
            )
            .with("state", state),
            StockError::AllRefunded => {
                problem!(OverRefund, "All that the reservation sold is refunded already.")
            }
            StockError::RefundMismatch => problem!(
                IdempotencyMismatch,
                "This `refund` was used with other `items` or `restock`. Repeat the first request exactly, or \
                 use a new id for a new refund."
            ),
            StockError::CountedInFuture => invalid_field(
                "counted_at",
                "is over a minute ahead of the store's clock: check its time zone",
            ),
            StockError::CountedBeforeStep => problem!(
                HistoryGone,
                "The store's clock has jumped since `counted_at`, so the ledger cannot tell which \
                 changes came after the count. Nothing was changed. Count again once that clock is \
                 right (`now` in GET /stock-totals), or send the present quantity with If-Match."
            ),
            StockError::MovementsGone => problem!(
                HistoryGone,
                "Movements after that id have left the ledger (--ledger-size). Start again: take \
                 next_after from GET /movements?newest_first=true, read GET /stock, and go on \
                 from there."
            ),
            StockError::NotHeld(lock) => problem!(
                NotHeld,
                "This token does not hold {lock:?}, or a later holder has written under it. \
                     Nothing was changed. Acquire it again with POST /locks/{{name}}."
            )
            .with("lost", [lock]),
            StockError::IdempotencyMismatch => idempotency_mismatch(),
            StockError::Store(error) => error.into(),
        }
    }
}

/// The problem of a request with `items`, whose SKUs are `lines`. It names every line that failed.
pub fn of_lines<'a>(error: StockError, mut lines: impl Iterator<Item = &'a str>) -> Problem {
    let StockError::Refused(refusals) = error else { return error.into() };
    let (first, mut problem) = (foremost(&refusals), of_refusals(&refusals));
    if let Some(line) = lines.position(|sku| sku == first.sku) {
        problem.detail = format!("items[{line}].sku: {}", problem.detail);
        problem = problem.with("line", line);
    }
    if refusals.len() > 1 {
        problem.detail += &format!(" In all, {} SKUs were refused.", refusals.len());
    }
    // The others are in `short`.
    let is_short = |it: &&Refusal| {
        matches!(it.reason, Reason::Insufficient { .. } | Reason::NotReserved { .. })
    };
    let skus = Vec::from_iter(refusals.iter().filter(|it| !is_short(it)).map(|it| &it.sku));
    if skus.is_empty() { problem } else { problem.with("skus", skus) }
}

/// The refusal that gives the problem its code: an unknown SKU, or else the first.
fn foremost(refusals: &[Refusal]) -> &Refusal {
    refusals.iter().find(|it| matches!(it.reason, Reason::UnknownSku)).unwrap_or(&refusals[0])
}

fn of_refusals(refusals: &[Refusal]) -> Problem {
    let short = |Refusal { sku, reason }: &Refusal| match *reason {
        Reason::Insufficient { available, requested }
        | Reason::NotReserved { reserved: available, requested } => {
            Some(json!({"sku": sku, "available": available, "requested": requested}))
        }
        _ => None,
    };
    let (first, short) = (foremost(refusals), Vec::from_iter(refusals.iter().filter_map(short)));
    let problem = of_reason(&first.sku, first.reason).with("sku", &first.sku);
    if short.is_empty() { problem } else { problem.with("short", short) }
}

fn of_reason(sku: &str, reason: Reason) -> Problem {
    match reason {
        Reason::UnknownSku => {
            problem!(UnknownSku, "There is no SKU {sku:?}: create it with PUT /stock/{{sku}}.")
        }
        Reason::Insufficient { available, requested } => problem!(
            InsufficientStock,
            "{sku:?} has {available} available, and {requested} were asked for."
        )
        .with("available", available)
        .with("requested", requested),
        Reason::NotReserved { reserved, requested } => problem!(
            InsufficientStock,
            "The reservation has {reserved} of {sku:?}, and a commit cannot sell {requested}."
        )
        .with("available", reserved)
        .with("requested", requested),
        Reason::BuyerLimit { per_buyer, allowance, requested } => problem!(
            BuyerLimit,
            "{sku:?} is limited to {per_buyer} for each buyer; this one may take {allowance} more."
        )
        .with("per_buyer", per_buyer)
        .with("allowance", allowance)
        .with("requested", requested),
        Reason::OverRefund { refundable, requested } => problem!(
            OverRefund,
            "The order has {refundable} of {sku:?} left to refund, and {requested} were asked for."
        )
        .with("refundable", refundable)
        .with("requested", requested),
        Reason::BelowReserved(reserved) => problem!(
            BelowReserved,
            "{sku:?} has {reserved} units reserved. Wait for those reservations to end, or, \
                 to record a lower count, set allow_shortfall=true."
        )
        .with("reserved", reserved),
        Reason::StillReserved(reserved) => problem!(
            BelowReserved,
            "{sku:?} has {reserved} units reserved. Wait for those reservations to end, or \
                 cancel them: GET /reservations?sku= lists them."
        )
        .with("reserved", reserved),
        Reason::HistoryGone => problem!(
            HistoryGone,
            "{sku:?} has changed since `counted_at`, and the ledger no longer says how \
                 (--ledger-size). Count it again, and send that with PUT /stock/{{sku}}."
        ),
        Reason::VersionMismatch => problem!(
            VersionMismatch,
            "{sku:?} is not in the state that this write expected: read it again."
        ),
        Reason::BuyerNeeded => {
            invalid_field("buyer", format!("is required, since {sku:?} has per_buyer"))
        }
        Reason::QuantityNeeded => {
            invalid_field("quantity", format!("is required to create {sku:?}"))
        }
        Reason::TooMany => {
            invalid_field("amount", format!("would take {sku:?} past {MAX_QUANTITY}"))
        }
    }
}
