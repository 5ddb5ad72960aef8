//! Calls the stock scripts, and puts their refusals into words.

use serde::Serialize;

use super::Stock;
use super::types::{Reservation, ReservedItem, StockView};
use crate::http::{Code, Page, Problem, invalid_field};
use crate::limits::MAX_QUANTITY;
use crate::store::Success;
use crate::store::positional::{Call, Memo, Reply};
use crate::store::{Script, Shard, StoreError};

static ADJUST: Script = Script::new("stock/adjust").change().calls_per_run(128);
static READ: Script = Script::new("stock/read");
static REMOVE: Script = Script::new("stock/remove").change();
static LIST: Script = Script::new("stock/list").calls_per_run(1);
static SET_ONE: Script = Script::new("stock/set").change();
static SET_MANY: Script = Script::new("stock/set").change().calls_per_run(1);
static RESERVE: Script = Script::new("stock/reserve").change().calls_per_run(8);
static SETTLE: Script = Script::new("stock/settle").change().calls_per_run(8);
static LOOK_UP: Script = Script::new("stock/settle").calls_per_run(8);

#[derive(Clone, Copy)]
pub enum Direction {
    Down,
    Up,
}

#[derive(Clone, Copy)]
pub enum Action {
    Read,
    /// With a `ttl_ms`, or for the one that it was made with.
    Renew(Option<u64>),
    Commit,
    Cancel,
}

/// A condition on a version: empty for none, `*`, or versions with a space around each.
#[derive(Default, Serialize)]
pub struct Versions(String);

impl Versions {
    pub fn any() -> Self {
        Self("*".into())
    }

    pub fn among(versions: impl IntoIterator<Item = u64>) -> Self {
        Self(versions.into_iter().fold(" ".into(), |list, version| format!("{list}{version} ")))
    }
}

/// What is None stays as it is.
#[derive(Serialize)]
pub struct Setting<'a> {
    pub sku: &'a str,
    pub quantity: Option<u64>,
    pub per_buyer: Option<u64>,
    pub if_match: Versions,
}

pub struct Basket<'a> {
    /// One for each SKU.
    pub items: &'a [ReservedItem],
    pub ttl_ms: u64,
    pub buyer: &'a str,
    pub is_commit: bool,
}

impl Stock {
    pub async fn read(&self, sku: &str) -> Result<StockView, Problem> {
        let mut reply = self.run(READ.positional(Shard::GLOBAL).text(sku)).await?;
        Ok(StockView::parse(sku, &reply.text()?)?)
    }

    /// Also gives the cursor of the next page.
    pub async fn list(&self, page: &Page) -> Result<(Vec<StockView>, Option<String>), Problem> {
        let mut reply = self.run(LIST.positional(Shard::GLOBAL).range(&page.range())).await?;
        let mut records = reply.rest(|reply| Ok((reply.text()?, reply.text()?)))?;
        let next_cursor = page.cut(&mut records, |(sku, _)| sku);
        let views = records.iter().filter_map(|(sku, view)| StockView::parse(sku, view).ok());
        Ok((views.collect(), next_cursor))
    }

    pub async fn adjust(
        &self,
        sku: &str,
        (direction, amount): (Direction, u64),
        buyer: &str,
        if_match: &Versions,
        memo: &Memo,
    ) -> Result<Success<StockView>, Problem> {
        let direction = match direction {
            Direction::Down => "down",
            Direction::Up => "up",
        };
        let call =
            ADJUST.positional(Shard::GLOBAL).text(sku).text(direction).number(amount).text(buyer);
        let mut reply = self.run(call.text(&if_match.0).text(memo.as_str())).await?;
        let view = StockView::parse(sku, &reply.text()?)?;
        Ok(Success::of(&reply, view))
    }

    /// Gives each view, and whether its SKU is new.
    pub async fn set(
        &self,
        settings: &[Setting<'_>],
        allow_shortfall: bool,
        if_none_match: &Versions,
        memo: &Memo,
    ) -> Result<Success<Vec<(bool, StockView)>>, Problem> {
        let script = if settings.len() == 1 { &SET_ONE } else { &SET_MANY };
        let mut call = script.positional(Shard::GLOBAL).text(memo.as_str());
        call = call.flag(allow_shortfall).text(&if_none_match.0);
        for Setting { sku, quantity, per_buyer, if_match } in settings {
            call = call.text(sku).optional(*quantity).optional(*per_buyer).text(&if_match.0);
        }
        let mut reply = self.run(call).await?;
        let read = |(setting, line): (&Setting, &str)| {
            let [is_new, view] = Reply::parts(line, ' ')?;
            Ok((is_new == "1", StockView::parse(setting.sku, view)?))
        };
        let views: Result<_, StoreError> =
            settings.iter().zip(reply.text()?.lines()).map(read).collect();
        Ok(Success::of(&reply, views?))
    }

    pub async fn remove(
        &self,
        sku: &str,
        if_match: &Versions,
        memo: &Memo,
    ) -> Result<Success<()>, Problem> {
        let call = REMOVE.positional(Shard::GLOBAL).text(sku).text(&if_match.0).text(memo.as_str());
        Ok(Success::of(&self.run(call).await?, ()))
    }

    pub async fn reserve(
        &self,
        id: &str,
        basket: &Basket<'_>,
        memo: &Memo,
    ) -> Result<Success<Reservation>, Problem> {
        let call =
            RESERVE.positional(Shard::GLOBAL).text(id).number(basket.ttl_ms).text(basket.buyer);
        let call = call.flag(basket.is_commit).text(memo.as_str());
        let with_item = |call: Call, item: &ReservedItem| call.text(&item.sku).number(item.amount);
        self.reservation(basket.items.iter().fold(call, with_item)).await
    }

    pub async fn settle(
        &self,
        id: &str,
        action: Action,
        memo: &Memo,
    ) -> Result<Success<Reservation>, Problem> {
        let (script, action, ttl_ms) = match action {
            Action::Read => (&LOOK_UP, "read", None),
            Action::Renew(ttl_ms) => (&SETTLE, "renew", ttl_ms),
            Action::Commit => (&SETTLE, "commit", None),
            Action::Cancel => (&SETTLE, "cancel", None),
        };
        let call = script.positional(Shard::GLOBAL).text(id).text(action).optional(ttl_ms);
        self.reservation(call.text(memo.as_str())).await
    }

    async fn reservation(&self, call: Call) -> Result<Success<Reservation>, Problem> {
        let mut reply = self.run(call).await?;
        let reservation = Reservation::read(&mut reply)?;
        Ok(Success::of(&reply, reservation))
    }

    async fn run(&self, call: Call) -> Result<Reply, Problem> {
        let reply = self.store.run_positional(call).await?;
        if reply.is_success() { Ok(reply) } else { Err(refusal(reply)?) }
    }
}

pub fn unknown_reservation() -> Problem {
    let detail = "There is no such reservation. One can be read for 7 days after it ends.";
    Problem::new(Code::UnknownReservation, detail)
}

fn refusal(mut reply: Reply) -> Result<Problem, StoreError> {
    Ok(match reply.tag() {
        "mismatch" => crate::http::idempotency_mismatch(),
        "unknown_reservation" => unknown_reservation(),
        "expired" => Problem::new(
            Code::ReservationExpired,
            "The reservation has expired and its units are back on sale: reserve them again.",
        ),
        "settled" => {
            let state = reply.text()?;
            let detail = format!("The reservation is already {state}, and that is final.");
            Problem::new(Code::AlreadySettled, detail).with("state", state)
        }
        _ => {
            let sku = reply.text()?;
            refusal_of_sku(&sku, reply)?.with("sku", sku)
        }
    })
}

fn refusal_of_sku(sku: &str, mut reply: Reply) -> Result<Problem, StoreError> {
    Ok(match reply.tag() {
        "unknown_sku" => {
            let detail = format!("There is no SKU {sku:?}: create it with PUT /stock/{{sku}}.");
            Problem::new(Code::UnknownSku, detail)
        }
        "insufficient" => {
            let (available, requested) = (reply.number()?, reply.number()?);
            let detail =
                format!("{sku:?} has {available} available, and {requested} were asked for.");
            let problem = Problem::new(Code::InsufficientStock, detail);
            problem.with("available", available).with("requested", requested)
        }
        "buyer_limit" => {
            let (cap, left, requested) = (reply.number()?, reply.number()?, reply.number()?);
            let detail = format!(
                "{sku:?} is limited to {cap} for each buyer; this one may take {left} more."
            );
            let problem = Problem::new(Code::BuyerLimit, detail).with("per_buyer", cap);
            problem.with("allowance", left).with("requested", requested)
        }
        "below_reserved" => {
            let reserved = reply.number()?;
            let detail = format!(
                "{sku:?} has {reserved} units reserved. Wait for those reservations to end, or, \
                 to record a lower count, set allow_shortfall=true."
            );
            Problem::new(Code::BelowReserved, detail).with("reserved", reserved)
        }
        "version_mismatch" => Problem::new(
            Code::VersionMismatch,
            format!("{sku:?} is not in the state that this write expected: read it again."),
        ),
        "buyer_needed" => {
            invalid_field("buyer", format!("is required, since {sku:?} has per_buyer"))
        }
        "quantity_needed" => invalid_field("quantity", format!("is required to create {sku:?}")),
        "too_many" => invalid_field("amount", format!("would take {sku:?} past {MAX_QUANTITY}")),
        _ => return Err(Reply::malformed()),
    })
}

/// Names the line of `items` that a refusal is about.
pub fn at_line<'a>(mut problem: Problem, mut skus: impl Iterator<Item = &'a str>) -> Problem {
    let refused = problem.member("sku").and_then(|sku| sku.as_str());
    let Some(line) = skus.position(|sku| Some(sku) == refused) else { return problem };
    problem.detail = format!("items[{line}].sku: {}", problem.detail);
    problem.with("line", line)
}
