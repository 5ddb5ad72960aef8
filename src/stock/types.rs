//! What the stock scripts take and give, and what the routes answer.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::ToSchema;

use crate::http::Timestamp;
use crate::store::StoreTime;

/// An answer that leaves this soon after its script ran still shows the `ttl` that was asked for.
const PROMPT_MS: u64 = 40;

#[derive(Debug, Serialize, ToSchema)]
pub struct StockView {
    pub sku: String,
    /// Unsold units, reserved ones included.
    pub quantity: u64,
    pub reserved: u64,
    /// What can still be taken: `quantity` less `reserved`, and never below 0.
    pub available: u64,
    /// The most that one buyer may buy and reserve.
    #[schema(required)]
    pub per_buyer: Option<u64>,
    /// Rises with every change, and never repeats. It is also the `ETag`.
    pub version: u64,
}

/// A SKU's view as a script gives it, without the name.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Counts {
    quantity: u64,
    reserved: u64,
    per_buyer: Option<u64>,
    version: u64,
    /// Whether this call created the SKU.
    pub is_new: bool,
    /// Whether this call's count was left out, since the SKU has a later one.
    pub is_outdated: bool,
}

impl Counts {
    pub fn of(self, sku: &str) -> StockView {
        let Self { quantity, reserved, per_buyer, version, .. } = self;
        let available = quantity.saturating_sub(reserved);
        StockView { sku: sku.to_owned(), quantity, reserved, available, per_buyer, version }
    }
}

#[derive(Serialize, ToSchema)]
pub struct StockTotals {
    pub skus: u64,
    /// SKUs of which nothing is available.
    pub sold_out: u64,
    pub with_reserved_units: u64,
    /// The store's clock, which is the one that `counted_at` is compared with.
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
}

/// A condition on a version, from `If-Match` or `If-None-Match`.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Versions {
    Any,
    Among(Vec<u64>),
}

/// So many units of a SKU, in a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Line<'a> {
    pub sku: &'a str,
    pub amount: u64,
}

impl Line<'_> {
    /// For fingerprints, to which the order of the lines means nothing.
    pub fn sorted(lines: &[Self]) -> BTreeSet<Self> {
        lines.iter().copied().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Held,
    Committed,
    Cancelled,
    Expired,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Committed => "committed",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Reservation {
    pub id: String,
    /// `held`, `committed`, `cancelled` or `expired`. Later releases may add states.
    #[schema(value_type = String)]
    pub state: State,
    /// One line for each SKU. Once it is committed, what was sold.
    pub items: Vec<ReservedItem>,
    #[schema(required)]
    pub buyer: Option<String>,
    /// What is left as the answer leaves the service; 0 unless it is held.
    pub ttl_ms: u64,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// Rises with every write to it. It is also the `ETag`.
    pub version: u64,
    /// Whether this call made it.
    #[serde(skip)]
    pub is_new: bool,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct ReservedItem {
    pub sku: String,
    pub amount: u64,
    /// How many of them have come back.
    #[serde(default)]
    #[schema(required)]
    pub refunded: u64,
}

/// A reservation as a script gives it.
#[derive(Deserialize)]
pub struct StoredReservation {
    id: String,
    state: State,
    items: Vec<ReservedItem>,
    buyer: Option<String>,
    deadline: u64,
    version: u64,
    #[serde(default)]
    is_new: bool,
}

impl StoredReservation {
    /// Makes the answer. It takes off `ttl_ms` the time that the store needed to confirm and deliver the answer.
    pub fn answer(self, time: StoreTime) -> Reservation {
        let Self { id, state, items, buyer, deadline, version, is_new } = self;
        let left_then = deadline.saturating_sub(time.now_ms);
        let left_now = (time.instant_of(deadline) - Instant::now()).as_millis() as u64;
        let ttl_ms = match state {
            State::Held if left_now > 0 && left_then - left_now <= PROMPT_MS => left_then,
            State::Held => left_now,
            _ => 0,
        };
        let expires_at = Timestamp(deadline);
        Reservation { id, state, items, buyer, ttl_ms, expires_at, version, is_new }
    }
}

/// One change to a SKU's `quantity` or `reserved`.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Movement {
    /// Rises with every movement, with gaps. It is the `version` that the change gave the SKU.
    pub id: u64,
    pub sku: String,
    /// `set`, `decrement`, `increment`, `adjust`, `reserve`, `commit`, `cancel`, `expire`, `refund`
    /// or `delete`. Later releases may add types.
    #[serde(rename = "type")]
    pub kind: String,
    pub quantity_change: i64,
    pub reserved_change: i64,
    /// After the change.
    pub quantity: u64,
    /// After the change.
    pub reserved: u64,
    #[schema(required)]
    pub reservation: Option<String>,
    #[schema(required)]
    pub buyer: Option<String>,
    #[schema(required)]
    pub reference: Option<String>,
    #[schema(required)]
    pub reason: Option<String>,
    /// The name of the API key that did it.
    #[schema(required)]
    pub actor: Option<String>,
    #[serde(default)]
    #[schema(value_type = String, format = DateTime, required)]
    pub at: Option<Timestamp>,
    /// How far `id` is ahead of the store's clock.
    #[serde(default, skip_serializing)]
    #[schema(ignore)]
    ahead_us: u64,
}

impl Movement {
    /// Ids follow the store's clock in microseconds.
    pub fn dated(self) -> Self {
        Self { at: Some(Timestamp((self.id - self.ahead_us) / 1000)), ..self }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MovementPage {
    pub items: Vec<Movement>,
    /// The `after` of the next request, which gives what follows this page in time.
    pub next_after: u64,
    /// False if the page reaches the end of the ledger.
    pub has_more: bool,
}
