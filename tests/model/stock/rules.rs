//! What stock promises, in its plainest form. Nothing is kept that can be added up when asked for.
//!
//! Each change gives every reason why it cannot be made, and is made if there is none.

use std::collections::BTreeMap;

use crate::http::Code;

const KEPT_MS: u64 = 7 * 24 * 3_600_000;
pub const KEEP_ORDERS_MS: u64 = 20 * 24 * 3_600_000;
const DEFAULT_TTL_MS: u64 = 900_000;

pub type Sku = &'static str;
pub type Buyer = Option<&'static str>;
pub type Lines = BTreeMap<Sku, u64>;
type Outcome = Result<(), Vec<Code>>;

fn unless(objections: impl IntoIterator<Item = (Code, bool)>) -> Outcome {
    let codes = Vec::from_iter(objections.into_iter().filter(|it| it.1).map(|it| it.0));
    if codes.is_empty() { Ok(()) } else { Err(codes) }
}

#[derive(Debug, Default)]
pub struct Item {
    pub quantity: u64,
    pub oversold: u64,
    /// 0 for none.
    pub cap: u64,
    bought: BTreeMap<Buyer, u64>,
    /// Lines from before this step count against their buyer only once they are committed.
    lifted_at: u64,
    counted_ms: u64,
    /// When, and by how much, anything but a count changed the quantity.
    changes: Vec<(u64, i64)>,
}

impl Item {
    fn put(&mut self, balance: i64) {
        (self.quantity, self.oversold) = (balance.max(0) as u64, (-balance).max(0) as u64);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Reservation {
    pub lines: Lines,
    pub refunded: Lines,
    refunds: BTreeMap<&'static str, (Option<Lines>, bool)>,
    /// The least of each SKU that a late commit was refused, and why.
    refused: BTreeMap<Sku, (u64, Vec<Code>)>,
    /// These two are the scripts' own numbers.
    pub version: u64,
    sold_version: u64,
    pub buyer: Buyer,
    pub deadline: u64,
    ttl: u64,
    written_at: u64,
    /// The SKUs that it bought under a cap, each with its `lifted_at` of that time.
    capped: Lines,
    is_cart: bool,
    /// How, and until when it is kept.
    settled: Option<(State, u64)>,
}

#[derive(Debug, Default)]
pub struct Shop {
    pub now: u64,
    pub step: u64,
    pub items: BTreeMap<Sku, Item>,
    deleted_ms: BTreeMap<Sku, u64>,
    pub reservations: BTreeMap<String, Reservation>,
}

impl Shop {
    pub fn state(&self, id: &str) -> Result<State, Vec<Code>> {
        let found = self.reservations.get(id).ok_or([Code::UnknownReservation])?;
        match found.settled.unwrap_or((State::Expired, found.deadline + KEPT_MS)) {
            (State::Expired, _) if self.now < found.deadline => Ok(State::Held),
            (state, kept_until) if self.now <= kept_until => Ok(state),
            _ => Err(vec![Code::UnknownReservation]),
        }
    }

    pub fn held(&self) -> impl Iterator<Item = (&String, &Reservation)> {
        self.reservations.iter().filter(|(id, _)| self.state(id) == Ok(State::Held))
    }

    pub fn reserved(&self, sku: Sku) -> u64 {
        self.held().filter_map(|(_, it)| it.lines.get(sku)).sum()
    }

    /// Why `buyer` cannot have these units, in place of what the reservation `id` holds.
    fn objections(&self, sku: Sku, amount: u64, buyer: Buyer, id: &str) -> Vec<(Code, bool)> {
        let Some(item) = self.items.get(sku) else { return vec![(Code::UnknownSku, true)] };
        let sum = |counts: &dyn Fn(bool, &Reservation) -> bool| -> u64 {
            let counted = self.held().filter(|(its_id, it)| counts(*its_id == id, it));
            counted.filter_map(|(_, it)| it.lines.get(sku)).sum()
        };
        let is_capped = item.cap > 0 && amount > sum(&|is_own, it| is_own && it.buyer == buyer);
        let taken = item.bought.get(&buyer).unwrap_or(&0)
            + sum(&|is_own, it| !is_own && it.buyer == buyer && it.written_at > item.lifted_at);
        let is_short = sum(&|is_own, _| !is_own) + amount > item.quantity;
        vec![
            (Code::InvalidRequest, is_capped && buyer.is_none()),
            (Code::BuyerLimit, is_capped && taken + amount > item.cap),
            (Code::InsufficientStock, is_short && amount > sum(&|is_own, _| is_own)),
        ]
    }

    fn change(&mut self, sku: Sku, change: i64, buyer: Buyer) {
        let item = self.items.get_mut(sku).unwrap();
        assert!(item.quantity as i64 + change >= 0, "more was sold than there is");
        item.put(item.quantity as i64 - item.oversold as i64 + change);
        item.changes.push((self.now, change));
        self.allow(sku, change, buyer);
    }

    /// Adds to what a buyer may still take.
    fn allow(&mut self, sku: Sku, change: i64, buyer: Buyer) {
        let item = self.items.get_mut(sku).unwrap();
        if item.cap > 0 && buyer.is_some() {
            let bought = item.bought.entry(buyer).or_default();
            *bought = bought.saturating_add_signed(-change);
        }
    }

    pub fn sell(&mut self, sku: Sku, change: i64, buyer: Buyer) -> Outcome {
        match change {
            ..0 => unless(self.objections(sku, change.unsigned_abs(), buyer, ""))?,
            _ => unless([(Code::UnknownSku, !self.items.contains_key(sku))])?,
        }
        self.change(sku, change, buyer);
        Ok(())
    }

    pub fn adjust(&mut self, changes: &[(Sku, i64)], allow_shortfall: bool) -> Outcome {
        unless(changes.iter().map(|&(sku, change)| {
            let Some(item) = self.items.get(sku) else { return (Code::UnknownSku, true) };
            let least = if allow_shortfall { 0 } else { self.reserved(sku) as i64 };
            (Code::InsufficientStock, change < 0 && item.quantity as i64 + change < least)
        }))?;
        changes.iter().for_each(|&(sku, change)| self.change(sku, change, None));
        Ok(())
    }

    /// The balance that a count gives now, and when it counts as taken. None if a later one stands.
    fn count(&self, sku: Sku, quantity: u64, at_ms: Option<u64>) -> Option<(i64, u64)> {
        let quantity = quantity as i64;
        match (self.items.get(sku), at_ms) {
            (_, None) => Some((quantity, self.now)),
            (None, Some(at)) if self.deleted_ms.get(sku) > Some(&at) => Some((0, self.now)),
            (None, Some(at)) => Some((quantity, at)),
            (Some(item), Some(at)) => (at >= item.counted_ms).then(|| {
                let since: i64 = item.changes.iter().filter(|it| it.0 > at).map(|it| it.1).sum();
                (quantity + since, at)
            }),
        }
    }

    pub fn set(
        &mut self,
        settings: &[(Sku, Option<u64>, Option<u64>)],
        at_ms: Option<u64>,
        allow_shortfall: bool,
    ) -> Outcome {
        let count = |shop: &Self, sku, quantity: Option<u64>| shop.count(sku, quantity?, at_ms);
        unless(settings.iter().map(|&(sku, quantity, _)| match count(self, sku, quantity) {
            Some((low, _)) => {
                (Code::BelowReserved, low.max(0) < self.reserved(sku) as i64 && !allow_shortfall)
            }
            None => (Code::InvalidRequest, !self.items.contains_key(sku)),
        }))?;
        for &(sku, quantity, cap) in settings {
            let counted = count(self, sku, quantity);
            if quantity.is_some() && counted.is_none() {
                continue;
            }
            let lifted_at = self.step - 1;
            let item = self.items.entry(sku).or_insert(Item { lifted_at, ..Item::default() });
            if let Some((balance, at)) = counted {
                item.put(balance);
                item.counted_ms = at;
            }
            if cap == Some(0) && item.cap > 0 {
                (item.bought, item.lifted_at) = (BTreeMap::new(), self.step);
            }
            item.cap = cap.unwrap_or(item.cap);
        }
        Ok(())
    }

    pub fn remove(&mut self, sku: Sku) -> Outcome {
        unless([(Code::BelowReserved, self.reserved(sku) > 0)])?;
        self.items.remove(sku).ok_or([Code::UnknownSku])?;
        self.deleted_ms.insert(sku, self.now);
        Ok(())
    }

    pub fn reserve(
        &mut self,
        id: &str,
        lines: Lines,
        (buyer, ttl): (Buyer, Option<u64>),
        is_cart: bool,
    ) -> Outcome {
        let state = self.state(id).ok();
        unless([(
            Code::AlreadySettled,
            matches!(state, Some(State::Committed | State::Cancelled)),
        )])?;
        let before = state.map(|_| &self.reservations[id]);
        let buyer = buyer.or(before.and_then(|it| it.buyer));
        let ttl = ttl.or(before.map(|it| it.ttl)).unwrap_or(DEFAULT_TTL_MS);
        unless(lines.iter().flat_map(|(sku, amount)| self.objections(sku, *amount, buyer, id)))?;
        let (deadline, written_at) = (self.now + ttl, self.step);
        let made =
            Reservation { lines, buyer, deadline, ttl, written_at, is_cart, ..<_>::default() };
        self.reservations.insert(id.into(), made);
        Ok(())
    }

    /// Why a commit cannot sell so many of one of its lines.
    fn objections_to_sale(&self, id: &str, sku: Sku, amount: u64) -> Outcome {
        let buyer = self.reservations[id].buyer;
        let item = self.items.get(sku).ok_or([Code::InsufficientStock])?;
        unless(match self.state(id)? {
            State::Held => vec![(Code::InsufficientStock, amount > item.quantity)],
            _ if buyer.is_some() => self.objections(sku, amount, buyer, id),
            _ => vec![(Code::InsufficientStock, amount + self.reserved(sku) > item.quantity)],
        })
    }

    /// `paid` is the version that the customer paid for.
    pub fn commit(
        &mut self,
        id: &str,
        part: Option<Lines>,
        is_late: bool,
        paid: Option<u64>,
    ) -> Outcome {
        let (state, found) = (self.state(id)?, self.reservations[id].clone());
        let sold = part.unwrap_or(found.lines.clone());
        unless([(Code::AlreadySettled, state == State::Cancelled)])?;
        let is_edited =
            paid.is_some_and(|paid| ![found.version, found.sold_version].contains(&paid));
        unless([(Code::VersionMismatch, is_edited)])?;
        if state == State::Committed {
            return unless([(Code::AlreadySettled, sold != found.lines)]);
        }
        unless([(Code::ReservationExpired, state == State::Expired && !is_late)])?;
        unless(
            sold.iter().map(|(sku, amount)| {
                (Code::InsufficientStock, found.lines.get(sku) < Some(amount))
            }),
        )?;
        unless(found.refused.iter().flat_map(|(sku, (least, codes))| {
            codes.iter().map(|&code| (code, sold.get(*sku) >= Some(least))).collect::<Vec<_>>()
        }))?;
        let refusal = |(&sku, &amount)| {
            Some((sku, (amount, self.objections_to_sale(id, sku, amount).err()?)))
        };
        let refused = Vec::from_iter(sold.iter().filter_map(refusal));
        if is_late {
            self.reservations.get_mut(id).unwrap().refused.extend(refused.clone());
        }
        unless(refused.into_iter().flat_map(|(_, (_, codes))| codes).map(|code| (code, true)))?;
        sold.iter().for_each(|(sku, &amount)| self.change(sku, -(amount as i64), found.buyer));
        let kept_ms = if found.is_cart { KEEP_ORDERS_MS } else { KEPT_MS };
        let settled = Some((State::Committed, self.now + kept_ms));
        let capped = self.items.iter().filter(|(_, item)| item.cap > 0);
        let capped = capped.map(|(sku, item)| (*sku, item.lifted_at)).collect();
        self.reservations.insert(
            id.into(),
            Reservation { lines: sold, settled, capped, sold_version: found.version, ..found },
        );
        Ok(())
    }

    pub fn cancel(&mut self, id: &str) -> Outcome {
        let state = self.state(id)?;
        if state == State::Held || state == State::Expired && self.reservations[id].is_cart {
            let settled = Some((State::Cancelled, self.now + KEPT_MS));
            self.reservations.get_mut(id).unwrap().settled = settled;
        }
        unless([(Code::AlreadySettled, state == State::Committed)])
    }

    pub fn renew(&mut self, id: &str, ttl: Option<u64>) -> Outcome {
        let state = self.state(id)?;
        unless([(Code::ReservationExpired, state == State::Expired)])?;
        unless([(Code::AlreadySettled, state != State::Held)])?;
        let found = self.reservations.get_mut(id).unwrap();
        found.deadline = found.deadline.max(self.now + ttl.unwrap_or(found.ttl));
        Ok(())
    }

    pub fn refund(
        &mut self,
        id: &str,
        refund: &'static str,
        part: Option<Lines>,
        restock: bool,
    ) -> Outcome {
        unless([(Code::OverRefund, self.state(id)? != State::Committed)])?;
        let mut order = self.reservations[id].clone();
        if let Some(earlier) = order.refunds.insert(refund, (part.clone(), restock)) {
            return unless([(Code::IdempotencyMismatch, earlier != (part, restock))]);
        }
        let mut left = order.lines.clone();
        left.iter_mut().for_each(|(sku, amount)| *amount -= order.refunded.get(sku).unwrap_or(&0));
        left.retain(|_, amount| *amount > 0);
        let back = part.unwrap_or(left.clone());
        unless([(Code::OverRefund, back.is_empty())])?;
        unless(back.iter().map(|(sku, amount)| (Code::OverRefund, left.get(sku) < Some(amount))))?;
        for (sku, amount) in back {
            *order.refunded.entry(sku).or_default() += amount;
            let Some(item) = self.items.get(sku) else { continue };
            let was_counted = order.capped.get(sku) == Some(&item.lifted_at);
            self.allow(sku, amount as i64, order.buyer.filter(|_| was_counted));
            self.change(sku, if restock { amount as i64 } else { 0 }, None);
        }
        self.reservations.insert(id.into(), order);
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Held,
    Committed,
    Cancelled,
    Expired,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Committed => "committed",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
        }
    }
}
