//! What the stock routes answer, and how each is read from a script's record.

use serde::Serialize;
use utoipa::ToSchema;

use crate::http::{Integer, Timestamp};
use crate::limits::MAX_QUANTITY;
use crate::store::StoreError;
use crate::store::positional::Reply;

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

impl StockView {
    pub fn parse(sku: &str, record: &str) -> Result<Self, StoreError> {
        let [quantity, reserved, per_buyer, version] =
            Reply::parts(record, ' ')?.map(Reply::digits);
        let (quantity, reserved) = (quantity?, reserved?);
        Ok(Self {
            sku: sku.to_owned(),
            quantity,
            reserved,
            available: quantity.saturating_sub(reserved),
            per_buyer: Some(per_buyer?).filter(|&cap| cap > 0),
            version: version?,
        })
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Reservation {
    pub id: String,
    /// `held`, `committed`, `cancelled` or `expired`. Later releases may add states.
    pub state: String,
    /// One line for each SKU.
    pub items: Vec<ReservedItem>,
    #[schema(required)]
    pub buyer: Option<String>,
    /// What is left; 0 unless it is held.
    pub ttl_ms: u64,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct ReservedItem {
    pub sku: String,
    pub amount: u64,
}

impl Reservation {
    pub fn read(reply: &mut Reply) -> Result<Self, StoreError> {
        let (id, record) = (reply.text()?, reply.text()?);
        let [head, mut rest] = Reply::parts(&record, '\n')?;
        let [state, deadline, _ttl, _stamp, count] = Reply::parts(head, ' ')?;
        let mut items = Vec::new();
        for _ in 0..Reply::digits(count)? {
            let line;
            [line, rest] = Reply::parts(rest, '\n')?;
            let [amount, sku] = Reply::parts(line, ' ')?;
            items.push(ReservedItem { sku: sku.to_owned(), amount: Reply::digits(amount)? });
        }
        let deadline = Reply::digits(deadline)?;
        Ok(Self {
            id,
            state: state.to_owned(),
            items,
            buyer: (!rest.is_empty()).then(|| rest.to_owned()),
            ttl_ms: if state == "held" { deadline.saturating_sub(reply.now_ms) } else { 0 },
            expires_at: Timestamp(deadline),
        })
    }
}
