//! Callers that sell, restock and reserve.

use rand::RngExt;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Caller, Outcome, Settled};
use crate::history::{Change, History, Movement, Span, StockView, Time};
use crate::support::*;

/// The units that each SKU starts with. The first two never run out, so every request to them is settled and their
/// count is known to the unit. The third is always nearly sold out.
const STOCK: [i64; SKUS] = [PLENTY, PLENTY, 5, PLENTY, PLENTY];
pub const SKUS: usize = 5;
const PLENTY: i64 = 1_000_000_000;

/// Gets requests with no idempotency key, never repeated: a 503 must mean no effect, and a 504 at most one.
const UNKEYED: usize = 3;
/// One buyer may take three of this one.
const CAPPED: usize = 4;

pub fn sku_name(sku: usize) -> String {
    format!("sku-{sku}")
}

fn path(sku: usize) -> String {
    format!("/stock/{}", sku_name(sku))
}

fn view(reply: &Reply) -> Option<StockView> {
    let field = |name| reply[name].as_i64();
    Some(StockView {
        quantity: field("quantity")?,
        reserved: field("reserved")?,
        version: field("version")?,
    })
}

impl Caller {
    pub async fn create_stock(&mut self) {
        for (sku, quantity) in STOCK.into_iter().enumerate() {
            let fields =
                json!({"quantity": quantity, "per_buyer": if sku == CAPPED { 3 } else { 0 }});
            let created =
                self.settle_keyed(|via| via.put(path(sku)).json(fields.clone()), &[]).await;
            self.record(sku, quantity, &created);
        }
        self.stock_the_probe().await;
    }

    /// The round sells this SKU to see whether the service has recovered. Only the feed's checks cover it.
    async fn stock_the_probe(&mut self) {
        self.settle(|via| via.put("/stock/probe").json(json!({"quantity": PLENTY})), &[]).await;
    }

    pub async fn use_stock(&mut self) {
        let (sku, amount) = (self.random.random_range(0..CAPPED), self.random.random_range(1..4));
        match self.random.random_range(0..11) {
            10 => self.buy_past_the_cap().await,
            0..5 => self.adjust(sku, -amount).await,
            5..8 => self.adjust(sku, amount).await,
            _ => self.check_out(&[(sku % UNKEYED, amount), ((sku + 1) % UNKEYED, 1)]).await,
        }
    }

    async fn adjust(&mut self, sku: usize, delta: i64) {
        let route = format!("{}/{}", path(sku), if delta < 0 { "decrement" } else { "increment" });
        let request = |via: &Client| via.post(&route).form(format!("amount={}", delta.abs()));
        if sku != UNKEYED {
            let adjusted = self.settle_keyed(request, &["insufficient_stock"]).await;
            return self.record(sku, delta, &adjusted);
        }
        let sent = self.now();
        let seen = match self.send(&request, &[]).await {
            Outcome::Done(reply) => view(&reply),
            Outcome::Unknown => None,
            Outcome::Refused(_) | Outcome::Halted(_) | Outcome::Unavailable => return,
        };
        let span = Span { sent, answered: self.now() };
        self.book(Change {
            sku,
            delta,
            span,
            acknowledged: seen.is_some(),
            is_recount: false,
            seen,
        });
    }

    /// Asks twice for two units, of which only the first two may be sold.
    async fn buy_past_the_cap(&mut self) {
        let (route, fields) =
            (format!("{}/decrement", path(CAPPED)), format!("amount=2&buyer={}", self.unique()));
        for is_allowed in [true, false] {
            let bought =
                self.settle_keyed(|via| via.post(&route).form(&fields), &["buyer_limit"]).await;
            self.record(CAPPED, -2, &bought);
            if bought.is_halted() {
                return;
            }
            if bought.succeeded() != is_allowed {
                self.deny(&fields, &bought, Time::MAX);
            }
        }
    }

    /// Reserves a basket, then pays for it, cancels it or walks away.
    async fn check_out(&mut self, basket: &[(usize, i64)]) {
        let line = |&(sku, amount)| json!({"sku": sku_name(sku), "amount": amount});
        let choice = self.random.random_range(0..20);
        let ttl = if choice == 0 { "1s" } else { "5s" };
        let fields = json!({"items": basket.iter().map(line).collect::<Value>(), "ttl": ttl});
        let request = |via: &Client| via.post("/reservations").json(fields.clone());
        let reserved =
            self.settle_keyed(request, &["insufficient_stock", "reservation_expired"]).await;
        if !reserved.succeeded() || choice == 0 {
            return;
        }
        let route = format!("/reservations/{}", reserved.reply.str("id"));
        let (pays, commit) = (choice > 6, format!("{route}/commit"));
        let request = |via: &Client| if pays { via.post(&commit) } else { via.delete(&route) };
        let settled = self.settle(request, &["reservation_expired", "unknown_reservation"]).await;
        match settled.reply.status {
            404 => self.deny(&route, &settled, Time::MAX),
            410 => self.deny(&route, &settled, reserved.lease_end(&reserved.reply.json)),
            _ if pays => {
                basket.iter().for_each(|&(sku, amount)| self.record(sku, -amount, &settled))
            }
            _ => {}
        }
    }

    pub(super) fn record(&mut self, sku: usize, delta: i64, answer: &Settled) {
        let acknowledged = answer.succeeded();
        if acknowledged || answer.in_doubt {
            let (span, seen) = (answer.span, view(&answer.reply));
            self.book(Change { sku, delta, span, acknowledged, is_recount: false, seen });
        }
    }

    fn book(&mut self, change: Change) {
        if change.acknowledged {
            self.world.books.lock().unwrap()[change.sku] += change.delta;
        }
        self.history.changes.push(change);
    }

    /// Reads the feed of movements until `done` is cancelled and nothing is left to read.
    pub async fn follow_ledger(mut self, done: CancellationToken) -> History {
        let mut route = "/movements?limit=1000&wait=200ms".to_owned();
        loop {
            let is_last_chance = done.is_cancelled();
            let page = self.settle(|via| via.get(&route), &[]).await;
            let items = page.reply["items"].as_array().map_or(&[][..], Vec::as_slice);
            if !page.succeeded() || is_last_chance && items.is_empty() {
                return self.history;
            }
            route = format!("/movements?limit=1000&wait=200ms&after={}", page.reply["next_after"]);
            self.history.movements.extend(items.iter().map(|item| Movement {
                written: self.world.time_of(item["at"].as_str().unwrap()),
                ..Movement::deserialize(item).unwrap()
            }));
            sleep_ms(20).await;
        }
    }

    /// Reads the final counts.
    pub async fn count_stock(&mut self) {
        for sku in 0..SKUS {
            let quantity = self.quantity_once_nothing_is_reserved(sku).await;
            self.history.final_stock.push((sku_name(sku), quantity));
        }
    }

    /// Sets each SKU to what the books say. The shop must be closed.
    pub(super) async fn recount_stock(&mut self) {
        self.stock_the_probe().await;
        for sku in 0..SKUS {
            self.quantity_once_nothing_is_reserved(sku).await;
            let delta = self.world.books.lock().unwrap()[sku];
            let set = self
                .settle_keyed(|via| via.put(path(sku)).json(json!({"quantity": delta})), &[])
                .await;
            let (span, acknowledged, seen) = (set.span, set.succeeded(), view(&set.reply));
            self.history.changes.push(Change {
                sku,
                delta,
                span,
                acknowledged,
                is_recount: true,
                seen,
            });
        }
    }

    /// Waits until the reservations that were left have given their units back.
    async fn quantity_once_nothing_is_reserved(&mut self, sku: usize) -> i64 {
        loop {
            let read = self.settle(|via| via.get(path(sku)), &[]).await;
            self.record(sku, 0, &read);
            if read.reply["reserved"] == 0 {
                return read.reply.int("quantity");
            }
            sleep_ms(100).await;
        }
    }
}
