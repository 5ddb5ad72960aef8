//! Calls the scripts that make, read and settle reservations.

use serde::{Deserialize, Serialize};

use super::Stock;
use super::calls::Write;
use super::error::{Refusal, StockError};
use super::types::{Line, Versions};
use crate::api::Reservation;
use crate::http::{Caller, Page};
use crate::ids::digest;
use crate::store::{Range, Reply, Script, Shard, StoreError, Success, arguments};

static RESERVE: Script = Script::new("stock/reserve").change().haltable().calls_per_run(8);
static COMMIT: Script = Script::new("stock/commit").change().haltable().calls_per_run(8);
static CANCEL: Script = Script::new("stock/cancel").change().calls_per_run(8);
static RENEW: Script = Script::new("stock/renew").change().calls_per_run(8);
static REFUND: Script = Script::new("stock/refund").change().calls_per_run(8);
static READ: Script = Script::new("stock/read_reservation").calls_per_run(8);
static LIST: Script = Script::new("stock/list_reservations").calls_per_run(1);

pub const DEFAULT_TTL_MS: u64 = 15 * 60 * 1000;

pub type Outcome = Result<Success<Reservation>, StockError>;

/// The reservation that a call is about. The script checks its SKUs against the caller's
/// prefixes, since a cart's lines could change between a check here and the call.
#[derive(Clone, Copy, Serialize)]
pub struct Target<'a> {
    pub id: &'a str,
    pub prefixes: Option<&'a [String]>,
}

#[derive(Default, Serialize)]
pub struct Basket<'a> {
    /// One for each SKU.
    pub items: &'a [Line<'a>],
    pub ttl_ms: Option<u64>,
    pub buyer: Option<&'a str>,
    pub is_commit: bool,
    /// Whether the id is the caller's own, and may name a reservation to replace.
    pub is_cart: bool,
    pub if_match: Option<Versions>,
    pub if_none_match: Option<Versions>,
}

#[derive(Serialize)]
pub struct Commit<'a> {
    /// None sells all.
    pub items: Option<&'a [Line<'a>]>,
    pub is_late: bool,
    pub if_match: Option<Versions>,
}

#[derive(Serialize)]
pub struct Refund<'a> {
    /// The caller's id for it.
    pub refund: &'a str,
    /// None takes back all that is left.
    pub items: Option<&'a [Line<'a>]>,
    pub is_restocked: bool,
}

fn outcome(reply: Reply) -> Outcome {
    let success = reply.outcome::<Reservation, StockError>()??;
    Ok(success.map(|stored| stored.answer(reply.time)))
}

impl Stock {
    pub async fn reserve(
        &self,
        target: Target<'_>,
        basket: &Basket<'_>,
        write: &Write<'_>,
    ) -> Outcome {
        let arguments = arguments! { ..target, ..basket, default_ttl_ms: DEFAULT_TTL_MS };
        outcome(self.write(&RESERVE, &arguments, write).await?)
    }

    pub async fn commit(
        &self,
        target: Target<'_>,
        sale: &Commit<'_>,
        write: &Write<'_>,
    ) -> Outcome {
        /// The script gives a refusal that it has recorded as a success, so that the record is durable.
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Recorded {
            Refusal { refused: Vec<Refusal> },
            Sale(Reservation),
        }
        let keep_orders_ms = self.keep_orders.as_millis() as u64;
        let reply =
            self.write(&COMMIT, &arguments! { keep_orders_ms, ..sale, ..target }, write).await?;
        let Success { value, replayed } = reply.outcome::<Recorded, StockError>()??;
        match value {
            Recorded::Refusal { refused } => Err(StockError::Refused(refused)),
            Recorded::Sale(sold) => Ok(Success { value: sold.answer(reply.time), replayed }),
        }
    }

    pub async fn cancel(&self, target: Target<'_>, write: &Write<'_>) -> Outcome {
        outcome(self.write(&CANCEL, &target, write).await?)
    }

    pub async fn refund(
        &self,
        target: Target<'_>,
        refund: &Refund<'_>,
        write: &Write<'_>,
    ) -> Outcome {
        // Stores keep this digest, so its input must never change.
        let sorted = serde_json::json!(refund.items.map(Line::sorted)).to_string();
        let meaning = if refund.is_restocked { sorted } else { format!("{sorted} not restocked") };
        let digest = const_hex::encode(digest(&[meaning.as_bytes()]));
        let arguments = arguments! { digest, ..refund, ..target };
        outcome(self.write(&REFUND, &arguments, write).await?)
    }

    /// Without `ttl_ms` it takes the one that the reservation was made with.
    pub async fn renew(&self, target: Target<'_>, ttl_ms: Option<u64>) -> Outcome {
        let call = RENEW.call(Shard::GLOBAL, &arguments! { ttl_ms, ..target });
        outcome(self.store.run(call).await?)
    }

    pub async fn reservation(&self, target: Target<'_>) -> Outcome {
        outcome(self.store.run(READ.call(Shard::GLOBAL, &target)).await?)
    }

    /// The held reservations whose ids start with `id_prefix`, and the cursor of the next page.
    pub async fn list_reservations(
        &self,
        page: &Page,
        id_prefix: &str,
        sku: Option<&str>,
        caller: &Caller,
    ) -> Result<(Vec<Reservation>, Option<String>), StoreError> {
        // A key's prefixes limit SKUs, and not the ids that this list is sorted by.
        let range = Range { prefixes: vec![id_prefix.into()], ..page.range() };
        let (filter, key) = (arguments! { sku, prefixes: &caller.prefixes }, caller.actor());
        let (found, next_cursor) =
            self.fill::<Reservation>(&LIST, (page, range), filter, key, |it| &it.id).await?;
        Ok((found.into_iter().map(|(it, time)| it.answer(time)).collect(), next_cursor))
    }
}
