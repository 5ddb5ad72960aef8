//! Calls the scripts that read and change SKUs.

use serde::{Deserialize, Serialize};

use super::Stock;
use super::calls::Write;
use super::error::{Reason, Refusal, StockError};
use super::types::{Counts, Versions};
use crate::api::StockView;
use crate::http::Page;
use crate::store::{Script, StoreError, Success, arguments};

static SELL: Script = Script::new("stock/sell").change().haltable().calls_per_run(128);
static RESTOCK: Script = Script::new("stock/sell").change().calls_per_run(128);
static REMOVE: Script = Script::new("stock/remove").change();
static SET_ONE: Script = Script::new("stock/set").change();
static SET_MANY: Script = Script::new("stock/set").change().calls_per_run(1);
static ADJUST_FEW: Script = Script::new("stock/adjust").change();
static ADJUST_MANY: Script = Script::new("stock/adjust").change().calls_per_run(1);
static READ_ONE: Script = Script::new("stock/read");
static READ_MANY: Script = Script::new("stock/read").calls_per_run(8);
static LIST: Script = Script::new("stock/list").calls_per_run(1);

/// A run of adjustments with this many lines each is no larger than one bulk write.
const FEW_LINES: usize = 30;

type Outcome<T> = Result<Success<T>, StockError>;

#[derive(Serialize)]
pub struct Sale<'a> {
    pub sku: &'a str,
    /// Below 0 for a decrement.
    pub change: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buyer: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_match: Option<Versions>,
}

#[derive(Default, Serialize)]
pub struct Settings<'a> {
    pub items: Vec<Setting<'a>>,
    /// When the quantities were true, in Unix microseconds. None is now.
    pub counted_us: Option<u64>,
    pub allow_shortfall: bool,
    pub if_none_match: Option<Versions>,
}

/// What is None stays as it is.
#[derive(Serialize)]
pub struct Setting<'a> {
    pub sku: &'a str,
    pub quantity: Option<u64>,
    pub per_buyer: Option<u64>,
    pub if_match: Option<Versions>,
}

/// Its JSON is also the request's fingerprint, so its fields must keep their names.
#[derive(Serialize)]
pub struct Adjustment<'a> {
    /// One for each SKU.
    pub items: Vec<Change<'a>>,
    pub allow_shortfall: bool,
}

#[derive(Serialize)]
pub struct Change<'a> {
    pub sku: &'a str,
    pub change: i64,
}

#[derive(Deserialize)]
pub struct Entry {
    pub sku: String,
    view: Option<Counts>,
}

impl Entry {
    /// None if there is no such SKU.
    pub fn view(&self) -> Option<StockView> {
        Some(self.view?.of(&self.sku))
    }
}

impl Stock {
    pub async fn read(&self, sku: &str) -> Result<StockView, StockError> {
        self.read_each(&[sku]).await?[0].view().ok_or_else(|| {
            StockError::Refused(vec![Refusal { sku: sku.into(), reason: Reason::UnknownSku }])
        })
    }

    /// Gives one entry for each of `skus`, all as of one instant.
    pub async fn read_each(&self, skus: &[&str]) -> Result<Vec<Entry>, StoreError> {
        let script = if skus.len() == 1 { &READ_ONE } else { &READ_MANY };
        self.call(script, arguments! { skus }).await?.value()
    }

    /// Reads the store's clock.
    pub async fn now_ms(&self) -> Result<u64, StoreError> {
        Ok(self.call(&READ_ONE, arguments! { skus: [""; 0] }).await?.time.now_ms)
    }

    /// Also gives the cursor of the next page. `key` is the name of the caller's API key.
    pub async fn list(
        &self,
        page: &Page,
        search: Option<&str>,
        max_available: Option<u64>,
        key: &str,
    ) -> Result<(Vec<StockView>, Option<String>), StoreError> {
        let filter = arguments! { search: search.map(str::to_ascii_lowercase), max_available };
        let (entries, next_cursor) =
            self.fill::<Entry>(&LIST, (page, page.range()), filter, key, |it| &it.sku).await?;
        Ok((entries.iter().filter_map(|(entry, _)| entry.view()).collect(), next_cursor))
    }

    pub async fn sell(&self, sale: &Sale<'_>, write: &Write<'_>) -> Outcome<Counts> {
        let script = if sale.change < 0 { &SELL } else { &RESTOCK };
        self.write(script, sale, write).await?.outcome()?
    }

    pub async fn set(&self, settings: &Settings<'_>, write: &Write<'_>) -> Outcome<Vec<Counts>> {
        let script = if settings.items.len() == 1 { &SET_ONE } else { &SET_MANY };
        self.write(script, settings, write).await?.outcome()?
    }

    pub async fn adjust(&self, all: &Adjustment<'_>, write: &Write<'_>) -> Outcome<Vec<Counts>> {
        let script = if all.items.len() <= FEW_LINES { &ADJUST_FEW } else { &ADJUST_MANY };
        self.write(script, all, write).await?.outcome()?
    }

    pub async fn remove(
        &self,
        sku: &str,
        if_match: Option<Versions>,
        write: &Write<'_>,
    ) -> Outcome<()> {
        self.write(&REMOVE, &arguments! { sku, if_match }, write).await?.outcome()?
    }
}
