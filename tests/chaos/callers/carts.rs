//! Callers that fill a cart, pay for a part of it, and send a part of that back. Some pay too late.

use std::time::UNIX_EPOCH;

use rand::RngExt;

use super::stock::sku_name;
use super::{Caller, Settled};
use crate::history::Time;
use crate::support::*;

/// The ways in which a store that has lost writes can refuse a step of an order.
const LOST: &[&str] = &[
    "unknown_reservation",
    "reservation_expired",
    "over_refund",
    "invalid_request",
    "version_mismatch",
];

fn items(sku: usize, amount: i64) -> Value {
    json!([{"sku": sku_name(sku), "amount": amount}])
}

impl Caller {
    /// It uses the two SKUs that never run out, so no step may be refused but the last two refunds, or by a halt.
    pub async fn order(&mut self) {
        let (route, sku) =
            (format!("/reservations/order-{}", self.unique()), self.random.random_range(0..2));
        // The short cart expires, and is then paid for late.
        let ttl = if self.random.random_bool(0.1) { "100ms" } else { "5s" };
        let mut versions = Vec::new();
        for amount in [1, 4] {
            let cart = json!({"items": items(sku, amount), "ttl": ttl});
            let request = |via: &Client| via.put(&route).json(cart.clone());
            let put = self.settle_keyed(request, &["reservation_expired"]).await;
            if !put.succeeded() {
                return;
            }
            versions.push(put.reply["version"].to_string());
        }
        sleep_ms(if ttl == "100ms" { 120 } else { 0 }).await;

        let pay = |via: &Client, version: &str| {
            let payment = json!({"items": items(sku, 3), "late": true});
            via.post(format!("{route}/commit")).header("if-match", version).json(payment)
        };
        let outdated = self.settle(|via| pay(via, &versions[0]), LOST).await;
        if outdated.is_halted()
            || !self.expect(&route, &outdated, json!({"code": "version_mismatch"}))
        {
            return;
        }
        let paid = self.settle(|via| pay(via, &versions[1]), LOST).await;
        self.record(sku, -3, &paid);
        if paid.is_halted() {
            return;
        }
        if !paid.succeeded() {
            return self.deny(&route, &paid, Time::MAX);
        }
        let refunds = [
            ("first", 1, true, true),
            ("damaged", 1, false, true),
            ("too-much", 2, true, false),
            ("all", 3, true, false),
        ];
        for (id, amount, restock, is_allowed) in refunds {
            let refund = json!({"refund": id, "items": items(sku, amount), "restock": restock});
            let refunded = self
                .settle(|via| via.post(format!("{route}/refund")).json(refund.clone()), LOST)
                .await;
            self.record(sku, if restock { amount } else { 0 }, &refunded);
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

    /// The last unit of a SKU goes to a rival, and a count finds that it never existed. The customer who paid
    /// too late has the money back, so the next delivery must not be sold to them.
    pub async fn pay_too_late(&mut self) {
        let name = format!("last-{}", self.unique());
        let (sku, cart) = (format!("/stock/{name}"), format!("/reservations/{name}"));
        let made = self.settle_keyed(|via| via.put(&sku).form("quantity=1"), &[]).await;
        let Some(made_us) = made.reply["version"].as_u64() else { return };
        let lines = json!({"items": [{"sku": name}], "ttl": "100ms"});
        let put = self
            .settle_keyed(|via| via.put(&cart).json(lines.clone()), &["reservation_expired"])
            .await;
        sleep_ms(120).await;
        let rival = self
            .settle_keyed(|via| via.post(format!("{sku}/decrement")), &["insufficient_stock"])
            .await;
        if put.is_halted() || !rival.succeeded() {
            return;
        }
        let (pay, refused) =
            (|via: &Client| via.post(format!("{cart}/commit?late=true")), json!({"status": 409}));
        let paid = self.settle(pay, &["insufficient_stock"]).await;
        if paid.is_halted() || !self.expect(&cart, &paid, refused.clone()) {
            return;
        }
        let counted_at = humantime::format_rfc3339_micros(UNIX_EPOCH + Time::from_micros(made_us));
        let count = json!({"quantity": 0, "counted_at": counted_at.to_string()});
        // A store that was frozen can look like a clock that has jumped.
        let counted =
            self.settle_keyed(|via| via.put(&sku).json(count.clone()), &["history_gone"]).await;
        let delivered =
            self.settle_keyed(|via| via.post(format!("{sku}/increment?amount=2")), &[]).await;
        if counted.reply["oversold"] == 1 {
            self.expect(&sku, &delivered, json!({"quantity": 1, "oversold": 0}));
        }
        let paid_again = self.settle(pay, &["insufficient_stock"]).await;
        if !paid_again.is_halted() {
            self.expect(&cart, &paid_again, refused);
        }
    }

    /// Notes a denial unless the answer has these members, and says whether it has them.
    fn expect(&mut self, what: &str, answer: &Settled, members: Value) -> bool {
        let is_right = members
            .as_object()
            .unwrap()
            .iter()
            .all(|(name, value)| answer.reply[name.as_str()] == *value);
        if !is_right {
            self.deny(what, answer, Time::MAX);
        }
        is_right
    }
}
