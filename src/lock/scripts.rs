//! The lock scripts: their arguments, and their answers as types.

use super::node::Node;
use super::types::{Hold, LockView, Mode, Party};
use crate::http::Page;
use crate::store::Success;
use crate::store::positional::{Call, Memo, Reply};
use crate::store::{Script, Shard, StoreError};

static ACQUIRE: Script = Script::new("lock/acquire").change();
static LEAVE: Script = Script::new("lock/leave");
static RENEW: Script = Script::new("lock/renew").change().urgent();
static CHECK: Script = Script::new("lock/renew");
static RELEASE: Script = Script::new("lock/release").change().urgent();
static EVICT: Script = Script::new("lock/evict").change().urgent();
static STAMP: Script = Script::new("lock/stamp").urgent();
static INSPECT: Script = Script::new("lock/inspect");
static NAMES: Script = Script::new("lock/names").calls_per_run(8);
static EVENTS: Script = Script::new("lock/events").calls_per_run(4);
// Two scripts of one file, so that a long sweep takes nothing from the waiters' share of work.
static TEND: Script = Script::new("lock/tend").urgent();
static SWEEP: Script = Script::new("lock/tend");

/// What a request asks of each of its locks.
pub struct Ask {
    pub mode: Mode,
    /// 0 for no limit.
    pub slots: u64,
    pub ttl_ms: u64,
    pub keep_place_ms: u64,
    pub reenter: bool,
    pub owner: String,
    pub actor: String,
}

/// One request's dealings with one lock.
pub struct Request {
    pub party: Party,
    /// Tells this request from others with the same token.
    pub id: String,
    pub memo: Memo,
}

impl Request {
    pub fn new(party: Party, memo: Memo) -> Self {
        Self { party, id: const_hex::encode(rand::random::<[u8; 8]>()), memo }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Hold,
    /// A hold, or one more count on it.
    Reenter,
    /// Keep others out, but start no lease yet.
    Turn,
    /// A hold with the fence that RedLock chose during the turn.
    Fenced(u64),
}

#[derive(Debug)]
pub enum Attempt {
    Granted(Success<Hold>),
    /// The turn is this request's, or the token has `hold` already.
    Ready {
        next_fence: u64,
        hold: Option<Hold>,
    },
    Queued,
    Refused(Refusal),
}

#[derive(Debug)]
pub enum Refusal {
    Busy(Box<LockView>),
    UpgradeRefused,
    /// The present sharers' `slots`.
    SlotsMismatch(u64),
    Superseded,
    Evicted,
    QueueFull,
    IdempotencyMismatch,
    /// A replay of a re-entry whose hold has ended.
    NotHeld,
}

/// How much a request takes back when it leaves. Each includes those before.
#[derive(Clone, Copy)]
pub enum Undo {
    Place,
    Grant,
    Reentry,
}

#[derive(Clone, Copy)]
pub enum Renewal {
    /// For this long, or for what the acquire asked.
    Extend(Option<u64>),
    CheckOnly,
}

#[derive(Clone)]
pub struct Release {
    pub mode: Option<Mode>,
    pub all: bool,
    pub actor: String,
    pub memo: Memo,
    /// Only look for a refusal.
    pub is_rehearsal: bool,
    /// From [`quorum::fence_bound`](super::quorum::fence_bound).
    pub up_to_fence: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Released {
    /// With the counts that are left.
    Done(Success<u64>),
    Possible,
    NotHeld,
    ModeNeeded,
    IdempotencyMismatch,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Duty {
    /// Keep this instance's waiters alive, and serve the locks that have waiters.
    Waiters,
    Sweep,
}

fn call(script: &'static Script, party: &Party) -> Call {
    script.positional(party.shard()).text(&party.name).text(&party.id)
}

impl Node {
    /// With `may_stay`, the request will wait if it must.
    pub async fn attempt(
        &self,
        request: &Request,
        ask: &Ask,
        goal: Goal,
        has_had_place: bool,
        may_stay: bool,
    ) -> Result<Attempt, StoreError> {
        let (goal, fence) = match goal {
            Goal::Hold => ("hold", 0),
            Goal::Reenter => ("reenter", 0),
            Goal::Turn => ("turn", 0),
            Goal::Fenced(fence) => ("hold", fence),
        };
        let call = call(&ACQUIRE, &request.party)
            .text(&request.id)
            .number(ask.ttl_ms)
            .text(&ask.owner)
            .text(&ask.actor)
            .text(ask.mode.as_str())
            .word(goal)
            .numbers([has_had_place.into(), fence, may_stay.into()])
            .numbers([ask.slots, ask.keep_place_ms, self.max_waiters.into()])
            .word(request.memo.as_str());
        let mut reply = self.store.run_positional(call).await?;
        Ok(match reply.tag() {
            "ok" | "replayed" => {
                let hold = Hold::read(&mut reply)?;
                Attempt::Granted(Success::of(&reply, hold))
            }
            "turn" => Attempt::Ready { next_fence: reply.number()?, hold: None },
            "held" => {
                Attempt::Ready { next_fence: reply.number()?, hold: Some(Hold::read(&mut reply)?) }
            }
            "queued" => Attempt::Queued,
            _ => Attempt::Refused(refusal(&request.party, reply)?),
        })
    }

    pub async fn leave(
        &self,
        request: &Request,
        actor: &str,
        keep_place_ms: u64,
        undo: Undo,
    ) -> Result<(), StoreError> {
        let undo = match undo {
            Undo::Place => "place",
            Undo::Grant => "grant",
            Undo::Reentry => "reentry",
        };
        let call = call(&LEAVE, &request.party).text(&request.id).text(actor);
        let call = call.text(request.memo.as_str()).number(keep_place_ms).text(undo);
        self.store.run_positional(call).await.map(drop)
    }

    pub async fn renew(&self, party: &Party, renewal: Renewal) -> Result<Option<Hold>, StoreError> {
        let call = match renewal {
            Renewal::Extend(ttl_ms) => call(&RENEW, party).optional(ttl_ms),
            Renewal::CheckOnly => call(&CHECK, party).number(0),
        };
        let mut reply = self.store.run_positional(call).await?;
        reply.is_success().then(|| Hold::read(&mut reply)).transpose()
    }

    pub async fn release(&self, party: &Party, release: &Release) -> Result<Released, StoreError> {
        let call = call(&RELEASE, party).text(release.mode.map_or("", Mode::as_str));
        let call = call.flag(release.all).text(&release.actor).text(release.memo.as_str());
        let call = call.flag(release.is_rehearsal).optional(release.up_to_fence);
        let mut reply = self.store.run_positional(call).await?;
        Ok(match reply.tag() {
            "ok" | "replayed" => {
                let left = reply.number()?;
                Released::Done(Success::of(&reply, left))
            }
            "would_release" => Released::Possible,
            "not_held" => Released::NotHeld,
            "mode_needed" => Released::ModeNeeded,
            "mismatch" => Released::IdempotencyMismatch,
            _ => return Err(Reply::malformed()),
        })
    }

    /// None if the idempotency key was used with other fields.
    pub async fn evict(
        &self,
        party: &Party,
        actor: &str,
        memo: &Memo,
        mut up_to_fence: Option<u64>,
    ) -> Result<Option<Success<u64>>, StoreError> {
        let mut evicted = 0;
        loop {
            let call = call(&EVICT, party).text(actor).text(memo.as_str());
            let mut reply =
                match self.store.run_positional(call.number(evicted).optional(up_to_fence)).await {
                    Err(error) if evicted > 0 => {
                        return Err(StoreError::Unknown(error.to_string()));
                    }
                    outcome => outcome?,
                };
            if reply.tag() == "mismatch" {
                return Ok(None);
            }
            evicted = reply.number()?;
            if reply.is_success() {
                return Ok(Some(Success::of(&reply, evicted)));
            }
            up_to_fence = Some(reply.number()?);
        }
    }

    pub async fn stamp(&self, shard: Shard) -> Result<u64, StoreError> {
        self.store.run_positional(STAMP.positional(shard)).await?.number()
    }

    pub async fn inspect(&self, party: &Party, is_watched: bool) -> Result<LockView, StoreError> {
        LockView::read(
            party,
            &mut self.store.run_positional(call(&INSPECT, party).flag(is_watched)).await?,
        )
    }

    /// Whether work is left.
    pub async fn tend(&self, shard: Shard, duty: Duty) -> Result<bool, StoreError> {
        let call = match duty {
            Duty::Waiters => TEND.positional(shard).text("waiters"),
            Duty::Sweep => SWEEP.positional(shard).text("sweep"),
        };
        Ok(self.store.run_positional(call).await?.number()? == 1)
    }

    pub async fn names(&self, shard: Shard, page: &Page) -> Result<Vec<String>, StoreError> {
        self.store
            .run_positional(NAMES.positional(shard).range(&page.range()))
            .await?
            .rest(Reply::text)
    }

    /// How many events the shard has ever had, and the records of the newest after `seen`.
    pub async fn events(
        &self,
        shard: Shard,
        seen: u64,
        most: u64,
    ) -> Result<(u64, Vec<String>), StoreError> {
        let mut reply =
            self.store.run_positional(EVENTS.positional(shard).number(seen).number(most)).await?;
        Ok((reply.number()?, reply.rest(Reply::text)?))
    }
}

fn refusal(party: &Party, mut reply: Reply) -> Result<Refusal, StoreError> {
    Ok(match reply.tag() {
        "busy" => Refusal::Busy(Box::new(LockView::read(party, &mut reply)?)),
        "upgrade_refused" => Refusal::UpgradeRefused,
        "slots_mismatch" => Refusal::SlotsMismatch(reply.number()?),
        "superseded" => Refusal::Superseded,
        "evicted" => Refusal::Evicted,
        "full" => Refusal::QueueFull,
        "mismatch" => Refusal::IdempotencyMismatch,
        "not_held" => Refusal::NotHeld,
        _ => return Err(Reply::malformed()),
    })
}
