//! SKUs, reservations and the ledger.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct StockView {
    pub sku: String,
    /// Unsold units, reserved ones included.
    pub quantity: u64,
    pub reserved: u64,
    /// What can still be taken: `quantity` less `reserved`, and never below 0.
    pub available: u64,
    /// The units by which the last count came out below 0. Units that come in pay this off first.
    #[serde(default)]
    #[schema(required)]
    pub oversold: u64,
    /// The most that one buyer may buy and reserve.
    #[schema(required)]
    pub per_buyer: Option<u64>,
    /// Rises with every change, and never repeats. It is also the `ETag`.
    pub version: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StockViews {
    pub items: Vec<StockView>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StockPage {
    pub items: Vec<StockView>,
    /// With `sku`: those that do not exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub missing: Option<Vec<String>>,
    /// Null on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StockTotals {
    pub skus: u64,
    /// SKUs of which nothing is available.
    pub sold_out: u64,
    pub with_reserved_units: u64,
    /// How long ago the count began. With over 5,000 SKUs, one count serves all requests for up to a minute.
    #[serde(default)]
    #[schema(required)]
    pub age_ms: u64,
    /// The store's clock, which is the one that `counted_at` is compared with.
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Reservation {
    pub id: String,
    /// `held`, `committed`, `cancelled` or `expired`. Later releases may add states.
    pub state: String,
    /// One line for each SKU. Once it is committed, what was sold.
    pub items: Vec<ReservedItem>,
    #[schema(required)]
    pub buyer: Option<String>,
    /// What is left as the answer leaves the service; 0 unless it is held.
    #[serde(default)]
    #[schema(required)]
    pub ttl_ms: u64,
    #[serde(alias = "deadline")]
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// Rises with every write to it. It is also the `ETag`.
    pub version: u64,
    /// Whether this call made it.
    #[serde(default, skip_serializing)]
    pub is_new: bool,
    /// Of a refund: the SKUs that no longer exist, and so got no units back.
    #[serde(default, skip_serializing)]
    pub deleted_skus: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct ReservedItem {
    pub sku: String,
    pub amount: u64,
    /// How many of them have been refunded.
    #[serde(default)]
    #[schema(required)]
    pub refunded: u64,
}

pub const MOVEMENT_TYPES: [&str; 10] = [
    "set",
    "decrement",
    "increment",
    "adjust",
    "reserve",
    "commit",
    "cancel",
    "expire",
    "refund",
    "delete",
];

/// One change to a SKU's `quantity` or `reserved`, or one line of a refund.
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
    /// The id of the refund that made it.
    #[schema(required)]
    pub refund: Option<String>,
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
    pub ahead_us: u64,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct MovementPage {
    pub items: Vec<Movement>,
    /// The `after` of the next request, which gives what follows this page in time.
    pub next_after: u64,
    /// False if the page reaches the end of the ledger.
    pub has_more: bool,
    /// With `newest_first` and `has_more`: the `before` of the request for the next older page.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub next_before: Option<u64>,
    /// The id of the last movement that has left the ledger, or 0.
    #[serde(skip)]
    pub dropped: u64,
}
