//! What one lock promises, in its plainest form: two lists, with all else derived from them.

use std::collections::HashMap;

use crate::lock::request::{Goal, Options};
use crate::lock::view::Mode;

pub type Token = usize;
pub type RequestId = usize;

#[derive(Debug)]
pub struct Holder {
    pub token: Token,
    /// One for each count.
    pub entries: Vec<Mode>,
    /// The `slots` of its shared entries, and its number among them.
    slots: u64,
    pub slot: Option<u64>,
    /// Counts the grants, which must be in the order of their fences.
    pub grant: usize,
    pub deadline: u64,
    ttl: u64,
    /// The request that was granted, while no other has been told that the token holds.
    known_only_to: Option<RequestId>,
}

impl Holder {
    pub fn mode(&self) -> Mode {
        if self.entries.contains(&Mode::Exclusive) { Mode::Exclusive } else { Mode::Shared }
    }
}

#[derive(Clone, Debug)]
pub struct Waiter {
    pub token: Token,
    pub mode: Mode,
    slots: u64,
    keep: u64,
    pub presence: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Asking(RequestId),
    KeptUntil(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Granted,
    Ready,
    Queued,
    Busy,
    UpgradeRefused,
    SlotsMismatch,
    Superseded,
    Evicted,
}

#[derive(Debug, PartialEq)]
pub enum Release {
    Left(u64),
    NotHeld,
    ModeNeeded,
}

#[derive(Debug, Default)]
pub struct Lock {
    pub now: u64,
    pub holders: Vec<Holder>,
    pub queue: Vec<Waiter>,
    /// Requests that lost their place, and what they will be told.
    pub ousted: HashMap<RequestId, Outcome>,
    grants: usize,
}

impl Lock {
    pub fn holder(&mut self, token: Token) -> Option<&mut Holder> {
        self.holders.iter_mut().find(|holder| holder.token == token)
    }

    fn rank(&self, token: Token) -> Option<usize> {
        self.queue.iter().position(|waiter| waiter.token == token)
    }

    /// How many at the head of the queue fit beside the holders and each other.
    pub fn turns(&self) -> usize {
        let mut inside: Vec<_> = self.holders.iter().map(Holder::mode).collect();
        let fits = |waiter: &&Waiter| {
            inside.push(waiter.mode);
            let has_room = waiter.slots == 0 || inside.len() as u64 <= waiter.slots;
            inside.len() == 1 || (!inside.contains(&Mode::Exclusive) && has_room)
        };
        self.queue.iter().take_while(fits).count()
    }

    /// The `slots` of each shared holder, and of each shared waiter but `except`.
    pub fn shared_slots(&self, except: Option<Token>) -> impl Iterator<Item = u64> {
        let holders = self.holders.iter().filter(|holder| holder.entries.contains(&Mode::Shared));
        let waiters =
            self.queue.iter().filter(move |it| it.mode == Mode::Shared && Some(it.token) != except);
        holders.map(|holder| holder.slots).chain(waiters.map(|waiter| waiter.slots))
    }

    pub fn acquire(
        &mut self,
        token: Token,
        request: RequestId,
        options: &Options,
        goal: Goal,
        may_wait: bool,
    ) -> Outcome {
        if let Some(outcome) = self.ousted.remove(&request) {
            return outcome;
        }
        if options.mode == Mode::Shared
            && self.shared_slots(Some(token)).any(|slots| slots != options.slots)
        {
            return Outcome::SlotsMismatch;
        }
        match self.holder(token).map(|holder| holder.mode()) {
            Some(Mode::Shared) if options.mode == Mode::Exclusive => Outcome::UpgradeRefused,
            Some(_) if goal == Goal::Turn => Outcome::Ready,
            Some(_) => {
                self.renew(token, Some(options.ttl_ms));
                let holder = self.holder(token).unwrap();
                holder.ttl = holder.ttl.max(options.ttl_ms);
                if goal == Goal::Reenter {
                    self.enter(token, options);
                }
                Outcome::Granted
            }
            None => self.wait(token, request, options, goal, may_wait),
        }
    }

    fn wait(
        &mut self,
        token: Token,
        request: RequestId,
        options: &Options,
        goal: Goal,
        may_wait: bool,
    ) -> Outcome {
        let presence = Presence::Asking(request);
        let waiter = Waiter {
            token,
            mode: options.mode,
            slots: options.slots,
            keep: options.keep_place_ms,
            presence,
        };
        let resumed = self.rank(token).filter(|&at| {
            (self.queue[at].mode, self.queue[at].slots) == (options.mode, options.slots)
        });
        self.oust(token, Outcome::Superseded);
        self.ousted.remove(&request);
        let rank = resumed.unwrap_or(self.queue.len());
        self.queue.insert(rank, waiter);

        match (rank < self.turns(), goal) {
            (true, Goal::Turn) => Outcome::Ready,
            (true, _) => {
                self.queue.remove(rank);
                self.grants += 1;
                self.holders.push(Holder {
                    token,
                    entries: Vec::new(),
                    slots: 0,
                    slot: None,
                    grant: self.grants,
                    deadline: self.now + options.ttl_ms,
                    ttl: options.ttl_ms,
                    known_only_to: Some(request),
                });
                self.enter(token, options);
                Outcome::Granted
            }
            (false, _) if may_wait => Outcome::Queued,
            (false, _) => {
                self.leave(request);
                Outcome::Busy
            }
        }
    }

    fn enter(&mut self, token: Token, options: &Options) {
        let lowest_free =
            (0..options.slots).find(|&slot| self.holders.iter().all(|it| it.slot != Some(slot)));
        let holder = self.holder(token).unwrap();
        if options.mode == Mode::Shared && !holder.entries.contains(&Mode::Shared) {
            (holder.slots, holder.slot) = (options.slots, lowest_free);
        }
        holder.entries.push(options.mode);
    }

    /// A request ends without a grant.
    pub fn leave(&mut self, request: RequestId) {
        self.ousted.remove(&request);
        for waiter in
            self.queue.iter_mut().filter(|waiter| waiter.presence == Presence::Asking(request))
        {
            waiter.presence = Presence::KeptUntil(self.now + waiter.keep);
        }
        self.pass_time(0);
    }

    pub fn hang_up(&mut self, request: RequestId, options: &Options) {
        if let Some(at) =
            self.holders.iter().position(|holder| holder.known_only_to == Some(request))
        {
            let (token, presence) = (self.holders.remove(at).token, Presence::Asking(request));
            self.queue.insert(
                0,
                Waiter {
                    token,
                    mode: options.mode,
                    slots: options.slots,
                    keep: options.keep_place_ms,
                    presence,
                },
            );
        }
        self.leave(request);
    }

    /// Whether the token had a place.
    fn oust(&mut self, token: Token, outcome: Outcome) -> bool {
        let Some(rank) = self.rank(token) else { return false };
        if let Presence::Asking(request) = self.queue.remove(rank).presence {
            self.ousted.insert(request, outcome);
        }
        true
    }

    pub fn renew(&mut self, token: Token, ttl: Option<u64>) -> bool {
        let now = self.now;
        let Some(holder) = self.holder(token) else { return false };
        holder.deadline = holder.deadline.max(now + ttl.unwrap_or(holder.ttl));
        holder.known_only_to = None;
        true
    }

    pub fn release(&mut self, token: Token, mode: Option<Mode>, all: bool) -> Release {
        if self.oust(token, Outcome::Superseded) {
            return Release::Left(0);
        }
        let Some(holder) = self.holder(token) else { return Release::NotHeld };
        let is_meant = |entry: &Mode| mode.is_none_or(|mode| mode == *entry);
        let Some(first) = holder.entries.iter().position(is_meant) else { return Release::NotHeld };
        if all {
            holder.entries.retain(|entry| !is_meant(entry));
        } else if mode.is_none() && holder.entries.iter().any(|entry| *entry != holder.entries[0]) {
            return Release::ModeNeeded;
        } else {
            holder.entries.remove(first);
        }
        holder.slot = holder.slot.filter(|_| holder.entries.contains(&Mode::Shared));
        holder.known_only_to = None;
        let left = holder.entries.len() as u64;
        self.holders.retain(|holder| !holder.entries.is_empty());
        Release::Left(left)
    }

    /// With no token, every holder.
    pub fn evict(&mut self, token: Option<Token>) -> u64 {
        let holders = self
            .holders
            .extract_if(.., |holder| token.is_none_or(|token| token == holder.token))
            .count();
        holders as u64 + u64::from(token.is_some_and(|token| self.oust(token, Outcome::Evicted)))
    }

    pub fn pass_time(&mut self, ms: u64) {
        self.now += ms;
        self.holders.retain(|holder| holder.deadline > self.now);
        self.queue.retain(
            |waiter| !matches!(waiter.presence, Presence::KeptUntil(end) if end <= self.now),
        );
    }
}
