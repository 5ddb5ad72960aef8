//! Callers that sell, restock and reserve.

use rand::RngExt;

use crate::caller::{Caller, Outcome, Settled};
use crate::history::{Change, Span, StockView, Time};
use crate::support::*;

/// The units that each SKU starts with. The first two never run out, so every request to them is settled and their
/// count is known to the unit. The third is always nearly sold out.
const STOCK: [i64; 4] = [1_000_000_000, 1_000_000_000, 5, 1_000_000_000];

/// Gets requests with no idempotency key, never repeated: a 503 must mean no effect, and a 504 at most one.
const UNKEYED: usize = 3;

fn sku_name(sku: usize) -> String {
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
            let request = |via: &Client| via.put(path(sku)).json(json!({"quantity": quantity}));
            let created = self.settle(request, &[]).await;
            self.record(sku, quantity, &created);
        }
    }

    pub async fn use_stock(&mut self) {
        let (sku, amount) =
            (self.random.random_range(0..STOCK.len()), self.random.random_range(1..4));
        match self.random.random_range(0..10) {
            0..5 => self.adjust(sku, -amount).await,
            5..8 => self.adjust(sku, amount).await,
            _ => self.check_out(&[(sku % UNKEYED, amount), ((sku + 1) % UNKEYED, 1)]).await,
        }
    }

    async fn adjust(&mut self, sku: usize, delta: i64) {
        let route = format!("{}/{}", path(sku), if delta < 0 { "decrement" } else { "increment" });
        let request = |via: &Client| via.post(&route).form(format!("amount={}", delta.abs()));
        if sku != UNKEYED {
            let key = self.unique();
            let keyed = |via: &Client| request(via).idempotency_key(&key);
            let adjusted = self.settle(keyed, &["insufficient_stock"]).await;
            return self.record(sku, delta, &adjusted);
        }
        let sent = self.now();
        let seen = match self.send(&request, &[]).await {
            Outcome::Done(reply) => view(&reply),
            Outcome::Unknown => None,
            Outcome::Refused(_) | Outcome::Unavailable => return,
        };
        let span = Span { sent, answered: self.now() };
        self.history.changes.push(Change { sku, delta, span, acknowledged: seen.is_some(), seen });
    }

    /// Reserves a basket, then pays for it, cancels it or walks away.
    async fn check_out(&mut self, basket: &[(usize, i64)]) {
        let line = |&(sku, amount)| json!({"sku": sku_name(sku), "amount": amount});
        let fate = self.random.random_range(0..20);
        let ttl = if fate == 0 { "100ms" } else { "5s" };
        let fields = json!({"items": basket.iter().map(line).collect::<Value>(), "ttl": ttl});
        let key = self.unique();
        let request =
            |via: &Client| via.post("/reservations").json(fields.clone()).idempotency_key(&key);
        let reserved = self.settle(request, &["insufficient_stock", "reservation_expired"]).await;
        if !reserved.succeeded() || fate == 0 {
            return;
        }
        let route = format!("/reservations/{}", reserved.reply.str("id"));
        let (pays, commit) = (fate > 6, format!("{route}/commit"));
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

    fn record(&mut self, sku: usize, delta: i64, answer: &Settled) {
        let acknowledged = answer.succeeded();
        if acknowledged || answer.in_doubt {
            let (span, seen) = (answer.span, view(&answer.reply));
            self.history.changes.push(Change { sku, delta, span, acknowledged, seen });
        }
    }

    /// Waits until the reservations that were left have given their units back, and reads the final counts.
    pub async fn count_stock(&mut self) {
        for sku in 0..STOCK.len() {
            loop {
                let read = self.settle(|via| via.get(path(sku)), &[]).await;
                self.record(sku, 0, &read);
                if read.reply["reserved"] == 0 {
                    break;
                }
                sleep_ms(100).await;
            }
        }
    }
}
