//! The lock scripts: their arguments, and their answers as types.

use super::node::Node;
use super::types::{Hold, LockView, Mode, Party};
use crate::http::{Answer, Memo, Page};
use crate::store::{Area, Call, Library, Reply, Script, StoreError, module};

const LIBRARY: Library = &[
    module!("lib/records"),
    module!("lib/state"),
    module!("lib/history"),
    module!("lib/redlock"),
    module!("lib/sharing"),
    module!("lib/holds"),
    module!("lib/parking"),
    module!("lib/queue"),
    module!("lib/transition"),
    module!("lib/view"),
    module!("lib/entering"),
];

static ACQUIRE: Script = Script::new(module!("lock/acquire"), LIBRARY).change();
static LEAVE: Script = Script::new(module!("lock/leave"), LIBRARY);
static RENEW: Script = Script::new(module!("lock/renew"), LIBRARY).change().urgent();
static CHECK: Script = Script::new(module!("lock/renew"), LIBRARY);
static RELEASE: Script = Script::new(module!("lock/release"), LIBRARY).change().urgent();
static EVICT: Script = Script::new(module!("lock/evict"), LIBRARY).change().urgent();
static STAMP: Script = Script::new(module!("lock/stamp"), LIBRARY).urgent();
static INSPECT: Script = Script::new(module!("lock/inspect"), LIBRARY);
static NAMES: Script = Script::new(module!("lock/names"), LIBRARY).calls_per_run(8);
static EVENTS: Script = Script::new(module!("lock/events"), LIBRARY).calls_per_run(4);
// Two scripts of one file, so that a long sweep takes nothing from the waiters' share of work.
static TEND: Script = Script::new(module!("lock/tend"), LIBRARY).urgent();
static SWEEP: Script = Script::new(module!("lock/tend"), LIBRARY);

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
    Granted(Answer<Hold>),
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
    Done(Answer<u64>),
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
    script.call(party.area()).text(&party.name).text(&party.id)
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
        let mut reply = self.store.run(call).await?;
        Ok(match reply.tag() {
            "ok" | "replayed" => {
                let hold = Hold::read(&mut reply)?;
                Attempt::Granted(Answer::of(&reply, hold))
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
        self.store.run(call).await.map(drop)
    }

    pub async fn renew(&self, party: &Party, renewal: Renewal) -> Result<Option<Hold>, StoreError> {
        let call = match renewal {
            Renewal::Extend(ttl_ms) => call(&RENEW, party).optional(ttl_ms),
            Renewal::CheckOnly => call(&CHECK, party).number(0),
        };
        let mut reply = self.store.run(call).await?;
        reply.is_success().then(|| Hold::read(&mut reply)).transpose()
    }

    pub async fn release(&self, party: &Party, release: &Release) -> Result<Released, StoreError> {
        let call = call(&RELEASE, party).text(release.mode.map_or("", Mode::as_str));
        let call = call.flag(release.all).text(&release.actor).text(release.memo.as_str());
        let call = call.flag(release.is_rehearsal).optional(release.up_to_fence);
        let mut reply = self.store.run(call).await?;
        Ok(match reply.tag() {
            "ok" | "replayed" => {
                let left = reply.number()?;
                Released::Done(Answer::of(&reply, left))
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
    ) -> Result<Option<Answer<u64>>, StoreError> {
        let mut evicted = 0;
        loop {
            let call = call(&EVICT, party).text(actor).text(memo.as_str());
            let mut reply = match self.store.run(call.number(evicted).optional(up_to_fence)).await {
                Err(error) if evicted > 0 => return Err(StoreError::Unknown(error.to_string())),
                outcome => outcome?,
            };
            if reply.tag() == "mismatch" {
                return Ok(None);
            }
            evicted = reply.number()?;
            if reply.is_success() {
                return Ok(Some(Answer::of(&reply, evicted)));
            }
            up_to_fence = Some(reply.number()?);
        }
    }

    pub async fn stamp(&self, shard: Area) -> Result<u64, StoreError> {
        self.store.run(STAMP.call(shard)).await?.number()
    }

    pub async fn inspect(&self, party: &Party, is_watched: bool) -> Result<LockView, StoreError> {
        LockView::read(party, &mut self.store.run(call(&INSPECT, party).flag(is_watched)).await?)
    }

    /// Whether work is left.
    pub async fn tend(&self, shard: Area, duty: Duty) -> Result<bool, StoreError> {
        let call = match duty {
            Duty::Waiters => TEND.call(shard).text("waiters"),
            Duty::Sweep => SWEEP.call(shard).text("sweep"),
        };
        Ok(self.store.run(call).await?.number()? == 1)
    }

    pub async fn names(&self, shard: Area, page: &Page) -> Result<Vec<String>, StoreError> {
        self.store.run(page.arguments(NAMES.call(shard))).await?.rest(Reply::text)
    }

    /// How many events the shard has ever had, and the records of the newest after `seen`.
    pub async fn events(
        &self,
        shard: Area,
        seen: u64,
        most: u64,
    ) -> Result<(u64, Vec<String>), StoreError> {
        let mut reply = self.store.run(EVENTS.call(shard).number(seen).number(most)).await?;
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
