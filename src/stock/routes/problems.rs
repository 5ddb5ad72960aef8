//! The one place where the errors of stock become problems.

use crate::http::{Code, Problem, idempotency_mismatch, invalid_field};
use crate::limits::MAX_QUANTITY;
use crate::stock::error::{Reason, StockError};

impl From<StockError> for Problem {
    fn from(error: StockError) -> Self {
        match error {
            StockError::Refused { sku, reason } => refusal(&sku, reason).with("sku", sku),
            StockError::UnknownReservation => Self::new(
                Code::UnknownReservation,
                "There is no such reservation. One can be read for 7 days after it ends.",
            ),
            StockError::ReservationExpired => Self::new(
                Code::ReservationExpired,
                "The reservation has expired and its units are back on sale: reserve them again.",
            ),
            StockError::AlreadySettled(state) => {
                let detail = format!("The reservation is already {state}, and that is final.");
                Self::new(Code::AlreadySettled, detail).with("state", state)
            }
            StockError::IdempotencyMismatch => idempotency_mismatch(),
            StockError::Store(error) => error.into(),
        }
    }
}

fn refusal(sku: &str, reason: Reason) -> Problem {
    match reason {
        Reason::UnknownSku => {
            let detail = format!("There is no SKU {sku:?}: create it with PUT /stock/{{sku}}.");
            Problem::new(Code::UnknownSku, detail)
        }
        Reason::Insufficient { available, requested } => {
            let detail =
                format!("{sku:?} has {available} available, and {requested} were asked for.");
            let problem = Problem::new(Code::InsufficientStock, detail);
            problem.with("available", available).with("requested", requested)
        }
        Reason::BuyerLimit { per_buyer: cap, allowance: left, requested } => {
            let detail = format!(
                "{sku:?} is limited to {cap} for each buyer; this one may take {left} more."
            );
            let problem = Problem::new(Code::BuyerLimit, detail).with("per_buyer", cap);
            problem.with("allowance", left).with("requested", requested)
        }
        Reason::BelowReserved(reserved) => {
            let detail = format!(
                "{sku:?} has {reserved} units reserved. Wait for those reservations to end, or, \
                 to record a lower count, set allow_shortfall=true."
            );
            Problem::new(Code::BelowReserved, detail).with("reserved", reserved)
        }
        Reason::VersionMismatch => Problem::new(
            Code::VersionMismatch,
            format!("{sku:?} is not in the state that this write expected: read it again."),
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

/// Names the line of `items` that a refusal is about.
pub fn at_line<'a>(error: StockError, mut skus: impl Iterator<Item = &'a str>) -> Problem {
    let mut problem = Problem::from(error);
    let refused = problem.member("sku").and_then(|sku| sku.as_str());
    let Some(line) = skus.position(|sku| Some(sku) == refused) else { return problem };
    problem.detail = format!("items[{line}].sku: {}", problem.detail);
    problem.with("line", line)
}
