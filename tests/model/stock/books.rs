//! A reader of the ledger, which knows the stock only from its movements.

use std::collections::HashMap;

use crate::api::Movement;
use crate::stock::Stock;
use crate::stock::ledger::{Filter, Query};

#[derive(Default)]
pub struct Books {
    after: u64,
    /// All that it has seen, oldest first.
    pub movements: Vec<Movement>,
    /// By SKU, the sums of the changes to the quantity and to the reserved units.
    sums: HashMap<String, [i64; 2]>,
    /// By reservation and SKU, what was committed less what was refunded.
    unrefunded: HashMap<(String, String), i64>,
}

pub fn query(sku: Option<&str>, after: Option<u64>, limit: usize) -> Query {
    let caller = crate::http::Caller::anonymous().into();
    let filter = Filter { sku: sku.map(String::from), ..Filter::default() };
    Query { filter, caller, after, before: None, limit, is_newest_first: false }
}

impl Books {
    pub fn sums(&self, sku: &str) -> [u64; 2] {
        self.sums.get(sku).unwrap_or(&[0, 0]).map(|sum| sum as u64)
    }

    /// Reads in pages so small that they end inside a run's movements.
    pub async fn catch_up(&mut self, stock: &Stock) {
        loop {
            let page = stock.movements(&query(None, Some(self.after), 4)).await.unwrap();
            page.items.into_iter().for_each(|movement| self.enter(movement));
            self.after = page.next_after;
            if !page.has_more {
                return;
            }
        }
    }

    fn enter(&mut self, movement: Movement) {
        assert!(self.movements.last().is_none_or(|last| last.id < movement.id), "{movement:?}");
        let sums = self.sums.entry(movement.sku.clone()).or_default();
        *sums = [sums[0] + movement.quantity_change, sums[1] + movement.reserved_change];
        assert_eq!(*sums, [movement.quantity as i64, movement.reserved as i64], "{movement:?}");
        if let Some(id) = &movement.reservation {
            let left = self.unrefunded.entry((id.clone(), movement.sku.clone())).or_default();
            *left -= movement.quantity_change;
            assert!(*left >= 0, "more was refunded than bought: {movement:?}");
        }
        self.movements.push(movement);
    }
}
