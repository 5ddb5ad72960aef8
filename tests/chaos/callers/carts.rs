//! Callers that fill a cart, pay for a part of it, and send a part of that back.

use rand::RngExt;

use super::Caller;
use super::stock::sku_name;
use crate::history::Time;
use crate::support::*;

/// The ways in which a store that has lost writes can refuse a step of an order.
const LOST: &[&str] =
    &["unknown_reservation", "reservation_expired", "over_refund", "invalid_request"];

fn items(sku: usize, amount: i64) -> Value {
    json!([{"sku": sku_name(sku), "amount": amount}])
}

impl Caller {
    /// It uses the two SKUs that never run out, so no step may be refused but the last refund, or by a halt.
    pub async fn order(&mut self) {
        let (route, sku) =
            (format!("/reservations/order-{}", self.unique()), self.random.random_range(0..2));
        // The short cart expires, and is then paid for late.
        let ttl = if self.random.random_bool(0.1) { "100ms" } else { "5s" };
        for amount in [1, 3] {
            let cart = json!({"items": items(sku, amount), "ttl": ttl});
            let request = |via: &Client| via.put(&route).json(cart.clone());
            if self.settle_keyed(request, &["reservation_expired"]).await.is_halted() {
                return;
            }
        }
        sleep_ms(if ttl == "100ms" { 120 } else { 0 }).await;

        let payment = json!({"items": items(sku, 2), "late": true});
        let paid = self
            .settle(|via| via.post(format!("{route}/commit")).json(payment.clone()), LOST)
            .await;
        self.record(sku, -2, &paid);
        if paid.is_halted() {
            return;
        }
        if !paid.succeeded() {
            return self.deny(&route, &paid, Time::MAX);
        }
        for (id, amount, is_allowed) in [("first", 1, true), ("too-much", 2, false)] {
            let refund = json!({"refund": id, "items": items(sku, amount)});
            let refunded = self
                .settle(|via| via.post(format!("{route}/refund")).json(refund.clone()), LOST)
                .await;
            self.record(sku, amount, &refunded);
            if refunded.succeeded() != is_allowed {
                self.deny(&route, &refunded, Time::MAX);
            }
        }

        let transfer = json!({"items": [{"sku": sku_name(0), "change": -1}, {"sku": sku_name(1), "change": 1}]});
        let moved = self
            .settle_keyed(|via| via.post("/stock-adjustments").json(transfer.clone()), &[])
            .await;
        self.record(0, -1, &moved);
        self.record(1, 1, &moved);
    }
}
