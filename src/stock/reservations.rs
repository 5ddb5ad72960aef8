//! Calls the scripts that make and settle reservations.

use serde::Serialize;

use super::Stock;
use super::error::StockError;
use super::types::{Reservation, ReservedItem};
use crate::store::{Call, Idempotency, Script, Shard, Success};

static RESERVE: Script = Script::new("stock/reserve").change().calls_per_run(8);
static SETTLE: Script = Script::new("stock/settle").change().calls_per_run(8);
static LOOK_UP: Script = Script::new("stock/settle").calls_per_run(8);

type Outcome = Result<Success<Reservation>, StockError>;

#[derive(Serialize)]
pub struct Basket<'a> {
    pub id: &'a str,
    /// One for each SKU.
    pub items: &'a [ReservedItem],
    pub ttl_ms: u64,
    pub buyer: Option<&'a str>,
    pub is_commit: bool,
    pub idempotency: Option<Idempotency>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Read,
    Renew,
    Commit,
    Cancel,
}

#[derive(Serialize)]
pub struct Settlement<'a> {
    pub id: &'a str,
    pub action: Action,
    /// To renew for. None takes the one that it was made with.
    pub ttl_ms: Option<u64>,
    pub idempotency: Option<Idempotency>,
}

impl Stock {
    pub async fn reserve(&self, basket: &Basket<'_>) -> Outcome {
        self.reservation(RESERVE.call(Shard::GLOBAL, basket)).await
    }

    pub async fn settle(&self, settlement: &Settlement<'_>) -> Outcome {
        let script = if settlement.action == Action::Read { &LOOK_UP } else { &SETTLE };
        self.reservation(script.call(Shard::GLOBAL, settlement)).await
    }

    async fn reservation(&self, call: Call) -> Outcome {
        let reply = self.store.run(call).await?;
        Ok(reply.outcome::<Reservation, StockError>()??.map(|found| found.as_of(reply.time)))
    }
}
