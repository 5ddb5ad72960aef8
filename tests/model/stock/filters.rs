//! A list that an index answers must be what picking from everything gives.

use rand::RngExt;

use super::books::query;
use super::{LEDGER_SIZE, SKUS, World};
use crate::api::{MOVEMENT_TYPES, Movement};
use crate::http::{Caller, Page, PageFields};
use crate::model::seeded::Pick;
use crate::stock::ledger::{Filter, Query};

fn is_wanted(filter: &Filter, it: &Movement) -> bool {
    filter.sku.as_ref().is_none_or(|sku| *sku == it.sku)
        && (filter.reservation.is_none() || filter.reservation == it.reservation)
        && filter.types.as_ref().is_none_or(|types| types.contains_key(&it.kind))
        && (filter.since_us.unwrap_or(0)..filter.until_us.unwrap_or(u64::MAX)).contains(&it.id)
}

impl World {
    fn some_filter(&mut self) -> Filter {
        let (random, all) = (&mut self.random, &self.books.movements);
        let mut sample = || all.iter().rev().nth(random.random_range(0..2 * LEDGER_SIZE));
        let (reservation, since, until) = (sample(), sample(), sample());
        let types = [random.pick(MOVEMENT_TYPES), random.pick(["reserve", "set", "commit"])];
        Filter {
            sku: random.random_bool(0.3).then(|| random.pick(SKUS).into()),
            reservation: reservation
                .filter(|_| random.random())
                .and_then(|it| it.reservation.clone()),
            types: random.random_bool(0.4).then(|| types.map(|kind| (kind.into(), true)).into()),
            since_us: since.filter(|_| random.random_bool(0.3)).map(|it| it.id),
            until_us: until.filter(|_| random.random_bool(0.3)).map(|it| it.id),
        }
    }

    /// Reads in either direction, in pages so small that they end inside chunks.
    pub(super) async fn check_filters(&mut self) {
        let (filter, is_newest_first) = (self.some_filter(), self.random.random());
        let mut query =
            Query { filter, is_newest_first, ..query(None, None, self.random.pick([1, 2, 7])) };
        let mut found = Vec::new();
        let dropped = loop {
            let page = self.stock.movements(&query).await.unwrap();
            found.extend(page.items.iter().map(|it| it.id));
            if !page.has_more {
                break page.dropped;
            }
            query.before = page.next_before;
            query.after = (!is_newest_first).then_some(page.next_after);
        };
        if is_newest_first {
            found.reverse();
        }
        let kept = self.books.movements.iter().filter(|it| it.id > dropped);
        assert_eq!(
            found,
            Vec::from_iter(kept.filter(|it| is_wanted(&query.filter, it)).map(|it| it.id))
        );
    }

    pub(super) async fn check_low_stock(&mut self) {
        let most = self.random.pick([0, 0, 1, 3, 7, 10, 38, 200]);
        let fields = PageFields { prefix: None, limit: None, cursor: None };
        let page = Page::new(&fields, &Caller::anonymous());
        let (listed, _) = self.stock.list(&page, None, Some(most), "").await.unwrap();
        let low = self
            .model
            .items
            .iter()
            .filter(|(sku, it)| it.quantity <= most + self.model.reserved(sku));
        assert_eq!(
            Vec::from_iter(listed.iter().map(|it| &*it.sku)),
            Vec::from_iter(low.map(|it| *it.0))
        );
    }
}
