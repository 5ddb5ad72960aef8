//! What the stock scripts and routes answer.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::http::{Integer, Timestamp};
use crate::limits::MAX_QUANTITY;
use crate::store::StoreTime;

pub type Quantity = Integer<0, MAX_QUANTITY>;
pub type Amount = Integer<1, MAX_QUANTITY>;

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
}

impl Counts {
    pub fn of(self, sku: &str) -> StockView {
        let Self { quantity, reserved, per_buyer, version, .. } = self;
        let available = quantity.saturating_sub(reserved);
        StockView { sku: sku.to_owned(), quantity, reserved, available, per_buyer, version }
    }
}

/// A condition on a version, from `If-Match` or `If-None-Match`.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Versions {
    Any,
    Among(Vec<u64>),
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Reservation {
    pub id: String,
    /// `held`, `committed`, `cancelled` or `expired`. Later releases may add states.
    pub state: String,
    /// One line for each SKU.
    pub items: Vec<ReservedItem>,
    #[schema(required)]
    pub buyer: Option<String>,
    /// What is left; 0 unless it is held.
    #[serde(default)]
    #[schema(required)]
    pub ttl_ms: u64,
    #[schema(value_type = String, format = DateTime)]
    #[serde(alias = "deadline", deserialize_with = "timestamp")]
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, ToSchema)]
pub struct ReservedItem {
    pub sku: String,
    pub amount: u64,
}

fn timestamp<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    u64::deserialize(deserializer).map(Timestamp)
}

impl Reservation {
    pub fn as_of(self, time: StoreTime) -> Self {
        let left_ms = self.expires_at.0.saturating_sub(time.now_ms);
        Self { ttl_ms: if self.state == "held" { left_ms } else { 0 }, ..self }
    }
}
