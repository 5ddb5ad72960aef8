//! What the stock scripts take and give.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::api::{Movement, Reservation, StockView, Timestamp};
use crate::store::StoreTime;

/// An answer that leaves this soon after its script ran still shows the `ttl` that was asked for.
const PROMPT_MS: u64 = 40;

/// A SKU's view as a script gives it, without the name.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Counts {
    quantity: u64,
    reserved: u64,
    per_buyer: Option<u64>,
    version: u64,
    pub oversold: u64,
    /// Whether this call created the SKU.
    pub is_new: bool,
    /// Whether this call's count was left out, since the SKU has a later one.
    pub is_outdated: bool,
}

impl Counts {
    pub fn of(self, sku: &str) -> StockView {
        let Self { quantity, reserved, per_buyer, version, oversold, .. } = self;
        let available = quantity.saturating_sub(reserved);
        StockView {
            sku: sku.to_owned(),
            quantity,
            reserved,
            available,
            oversold,
            per_buyer,
            version,
        }
    }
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

impl Reservation {
    /// Sets `ttl_ms`, less the time that the store needed to confirm and deliver the answer.
    pub fn answer(self, time: StoreTime) -> Self {
        let deadline = self.expires_at.0;
        let left_then = deadline.saturating_sub(time.now_ms);
        let left_now = (time.instant_of(deadline) - Instant::now()).as_millis() as u64;
        let is_prompt = left_now > 0 && left_then - left_now <= PROMPT_MS;
        let left = if is_prompt { left_then } else { left_now };
        Self { ttl_ms: if self.state == "held" { left } else { 0 }, ..self }
    }
}

impl Movement {
    /// Ids follow the store's clock in microseconds.
    pub fn dated(self) -> Self {
        Self { at: Some(Timestamp((self.id - self.ahead_us) / 1000)), ..self }
    }
}
