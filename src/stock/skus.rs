//! Calls the scripts that read and change SKUs.

use serde::{Deserialize, Serialize};

use super::Stock;
use super::error::StockError;
use super::types::{Counts, StockView, Versions};
use crate::http::Page;
use crate::store::{Idempotency, Script, Shard, Success};

static ADJUST: Script = Script::new("stock/adjust").change().calls_per_run(128);
static READ: Script = Script::new("stock/read");
static REMOVE: Script = Script::new("stock/remove").change();
static LIST: Script = Script::new("stock/list").calls_per_run(1);
static SET_ONE: Script = Script::new("stock/set").change();
static SET_MANY: Script = Script::new("stock/set").change().calls_per_run(1);

/// The arguments of the scripts for one SKU. The header of each says which it reads.
#[derive(Default, Serialize)]
pub struct OneSku<'a> {
    pub sku: &'a str,
    pub change: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buyer: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_match: Option<Versions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency: Option<Idempotency>,
}

#[derive(Default, Serialize)]
pub struct Settings<'a> {
    pub items: Vec<Setting<'a>>,
    pub allow_shortfall: bool,
    pub if_none_match: Option<Versions>,
    pub idempotency: Option<Idempotency>,
}

/// What is None stays as it is.
#[derive(Serialize)]
pub struct Setting<'a> {
    pub sku: &'a str,
    pub quantity: Option<u64>,
    pub per_buyer: Option<u64>,
    pub if_match: Option<Versions>,
}

#[derive(Deserialize)]
struct Entry {
    sku: String,
    view: Option<Counts>,
}

impl Stock {
    pub async fn read(&self, sku: &str) -> Result<StockView, StockError> {
        let call = READ.call(Shard::GLOBAL, &OneSku { sku, ..OneSku::default() });
        Ok(self.store.run(call).await?.outcome::<Counts, StockError>()??.value.of(sku))
    }

    /// Also gives the cursor of the next page.
    pub async fn list(&self, page: &Page) -> Result<(Vec<StockView>, Option<String>), StockError> {
        let call = LIST.call(Shard::GLOBAL, &page.range());
        let mut entries: Vec<Entry> = self.store.run(call).await?.value()?;
        let next_cursor = page.cut(&mut entries, |entry| &entry.sku);
        Ok((entries.iter().filter_map(|it| Some(it.view?.of(&it.sku))).collect(), next_cursor))
    }

    pub async fn adjust(&self, call: &OneSku<'_>) -> Result<Success<Counts>, StockError> {
        self.store.run(ADJUST.call(Shard::GLOBAL, call)).await?.outcome()?
    }

    pub async fn set(&self, call: &Settings<'_>) -> Result<Success<Vec<Counts>>, StockError> {
        let script = if call.items.len() == 1 { &SET_ONE } else { &SET_MANY };
        self.store.run(script.call(Shard::GLOBAL, call)).await?.outcome()?
    }

    pub async fn remove(&self, call: &OneSku<'_>) -> Result<Success<()>, StockError> {
        self.store.run(REMOVE.call(Shard::GLOBAL, call)).await?.outcome()?
    }
}
