//! The rules for the feed of movements.

use std::collections::HashMap;

use super::{Rule, Violation, halts};
use crate::history::{History, Time};

pub fn check(history: &History, found: &mut Vec<Violation>) {
    let mut report = |rule, evidence| found.push(Violation { rule, at: Time::ZERO, evidence });
    let (mut stock, mut sold, mut last_id) = (HashMap::new(), HashMap::new(), 0);
    let mut written = HashMap::new();
    for movement in &history.movements {
        let (quantity, reserved) = stock.entry(&movement.sku).or_insert((0, 0));
        let sums = (*quantity + movement.quantity_change, *reserved + movement.reserved_change);
        // The reader may have seen movements that were then lost. A recount that agrees with the store
        // makes no movement, so the next one of that SKU may come after the resume.
        let previous = written.insert(&movement.sku, movement.written).unwrap_or(movement.written);
        let follows_a_loss = [previous, movement.written]
            .into_iter()
            .any(|at| halts::explain_wrong_stock(&history.halts, at, at));
        let adds_up = sums == (movement.quantity, movement.reserved);
        if movement.id <= last_id || !(adds_up || follows_a_loss) {
            let evidence = format!(
                "{movement:?} follows id {last_id}, {quantity} units and {reserved} reserved"
            );
            report(Rule::LedgerAddsUp, evidence);
        }
        (*quantity, *reserved, last_id) = (movement.quantity, movement.reserved, movement.id);

        if matches!(&*movement.kind, "commit" | "refund") {
            let units = sold.entry((&movement.reservation, &movement.sku)).or_insert(0);
            *units -= movement.quantity_change;
            if *units < 0 && !follows_a_loss {
                report(Rule::NoOverRefund, format!("{movement:?}"));
            }
        }
    }
    for (sku, quantity) in &history.final_stock {
        let rebuilt = stock.get(sku);
        if rebuilt != Some(&(*quantity, 0)) {
            report(
                Rule::LedgerAddsUp,
                format!("{sku} ends at {quantity}, and its movements at {rebuilt:?}"),
            );
        }
    }
}
