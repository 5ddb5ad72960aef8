//! What stock promises, in its plainest form. Nothing is kept that can be added up when asked for.

use std::collections::BTreeMap;

use crate::http::Code;

const READABLE_MS: u64 = 7 * 24 * 3_600_000;

pub type Sku = &'static str;
/// Empty for none.
pub type Buyer = &'static str;

#[derive(Debug, Default)]
pub struct Item {
    pub quantity: u64,
    pub cap: Option<Cap>,
    /// Those from before a cap was lifted count against their buyer only once they are committed.
    first_reservation: usize,
}

#[derive(Debug)]
pub struct Cap {
    pub units: u64,
    bought: BTreeMap<Buyer, u64>,
}

#[derive(Debug)]
pub struct Reservation {
    pub lines: Vec<(Sku, u64)>,
    buyer: Buyer,
    pub deadline: u64,
    ttl: u64,
    /// How and when.
    settled: Option<(&'static str, u64)>,
}

#[derive(Debug, Default)]
pub struct Shop {
    pub now: u64,
    pub items: BTreeMap<Sku, Item>,
    pub reservations: Vec<Reservation>,
}

impl Shop {
    pub fn state(&self, id: usize) -> Result<&'static str, Code> {
        let reservation = self.reservations.get(id).ok_or(Code::UnknownReservation)?;
        match reservation.settled.unwrap_or(("expired", reservation.deadline)) {
            (_, end) if self.now < end => Ok("held"),
            (state, end) if self.now <= end + READABLE_MS => Ok(state),
            _ => Err(Code::UnknownReservation),
        }
    }

    fn held(&self, sku: Sku, counts: impl Fn(usize, &Reservation) -> bool) -> u64 {
        let held = self
            .reservations
            .iter()
            .enumerate()
            .filter(|&(id, it)| self.state(id) == Ok("held") && counts(id, it));
        held.flat_map(|(_, it)| &it.lines).filter(|line| line.0 == sku).map(|line| line.1).sum()
    }

    pub fn reserved(&self, sku: Sku) -> u64 {
        self.held(sku, |_, _| true)
    }

    /// Every reason why these units cannot be taken.
    fn objections(&self, (sku, amount): (Sku, u64), buyer: Buyer) -> Vec<Code> {
        let Some(item) = self.items.get(sku) else { return vec![Code::UnknownSku] };
        let passes_cap = |cap: &Cap| {
            let reserved =
                self.held(sku, |id, it| it.buyer == buyer && id >= item.first_reservation);
            cap.bought.get(buyer).unwrap_or(&0) + reserved + amount > cap.units
        };
        let reasons = [
            (Code::InvalidRequest, item.cap.is_some() && buyer.is_empty()),
            (Code::BuyerLimit, item.cap.as_ref().is_some_and(passes_cap)),
            (Code::InsufficientStock, self.reserved(sku) + amount > item.quantity),
        ];
        reasons.into_iter().filter_map(|(code, applies)| applies.then_some(code)).collect()
    }

    fn sell(&mut self, (sku, amount): (Sku, u64), buyer: Buyer) {
        let item = self.items.get_mut(sku).unwrap();
        item.quantity -= amount;
        if let Some(cap) = &mut item.cap {
            *cap.bought.entry(buyer).or_default() += amount;
        }
    }

    pub fn decrement(&mut self, line: (Sku, u64), buyer: Buyer) -> Vec<Code> {
        let objections = self.objections(line, buyer);
        if objections.is_empty() {
            self.sell(line, buyer);
        }
        objections
    }

    pub fn increment(&mut self, (sku, amount): (Sku, u64), buyer: Buyer) -> Result<(), Code> {
        let item = self.items.get_mut(sku).ok_or(Code::UnknownSku)?;
        item.quantity += amount;
        if let Some(bought) = item.cap.as_mut().and_then(|cap| cap.bought.get_mut(buyer)) {
            *bought = bought.saturating_sub(amount);
        }
        Ok(())
    }

    pub fn set(
        &mut self,
        settings: &[(Sku, Option<u64>, Option<u64>)],
        allow_shortfall: bool,
    ) -> Result<(), Code> {
        for &(sku, quantity, _) in settings {
            match quantity {
                None if !self.items.contains_key(sku) => return Err(Code::InvalidRequest),
                Some(low) if low < self.reserved(sku) && !allow_shortfall => {
                    return Err(Code::BelowReserved);
                }
                _ => {}
            }
        }
        for &(sku, quantity, per_buyer) in settings {
            let item = self.items.entry(sku).or_default();
            item.quantity = quantity.unwrap_or(item.quantity);
            match per_buyer {
                Some(0) if item.cap.take().is_some() => {
                    item.first_reservation = self.reservations.len()
                }
                Some(units @ 1..) => {
                    item.cap.get_or_insert(Cap { units, bought: BTreeMap::new() }).units = units;
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, sku: Sku) -> Result<(), Code> {
        if self.reserved(sku) > 0 {
            return Err(Code::BelowReserved);
        }
        self.items.remove(sku).map(drop).ok_or(Code::UnknownSku)
    }

    pub fn reserve(
        &mut self,
        lines: &[(Sku, u64)],
        buyer: Buyer,
        ttl: u64,
        commit: bool,
    ) -> Vec<Code> {
        let objections: Vec<_> =
            lines.iter().flat_map(|&line| self.objections(line, buyer)).collect();
        if objections.is_empty() {
            let deadline = self.now + ttl;
            self.reservations.push(Reservation {
                lines: lines.to_vec(),
                buyer,
                deadline,
                ttl,
                settled: None,
            });
            if commit {
                self.commit(self.reservations.len() - 1).unwrap();
            }
        }
        objections
    }

    fn still_held(&mut self, id: usize) -> Result<&mut Reservation, Code> {
        match self.state(id)? {
            "held" => Ok(&mut self.reservations[id]),
            "expired" => Err(Code::ReservationExpired),
            _ => Err(Code::AlreadySettled),
        }
    }

    pub fn commit(&mut self, id: usize) -> Result<(), Code> {
        if self.state(id)? != "committed" {
            let (lines, buyer) = self.still_held(id).map(|it| (it.lines.clone(), it.buyer))?;
            if lines.iter().any(|(sku, amount)| self.items[sku].quantity < *amount) {
                return Err(Code::InsufficientStock);
            }
            lines.into_iter().for_each(|line| self.sell(line, buyer));
            self.reservations[id].settled = Some(("committed", self.now));
        }
        Ok(())
    }

    pub fn cancel(&mut self, id: usize) -> Result<(), Code> {
        if !matches!(self.state(id)?, "cancelled" | "expired") {
            self.still_held(id)?.settled = Some(("cancelled", self.now));
        }
        Ok(())
    }

    pub fn renew(&mut self, id: usize, ttl: Option<u64>) -> Result<(), Code> {
        let now = self.now;
        self.still_held(id).map(|it| it.deadline = it.deadline.max(now + ttl.unwrap_or(it.ttl)))
    }
}
