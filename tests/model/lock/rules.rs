//! What one lock promises, in its plainest form: a list of holders and a list of waiters.

use std::collections::HashMap;
use std::sync::Arc;

use super::queue::{Presence, Waiter, is_for_pool, satisfies};
use crate::lock::request::{Goal, Options};
use crate::lock::view::Mode;

pub type Token = usize;
pub type RequestId = usize;

#[derive(Clone, Debug)]
pub struct Holder {
    pub token: Token,
    /// One for each count.
    pub entries: Vec<Mode>,
    /// What its first shared entry asked for, and what that got.
    shared_as: Arc<Options>,
    pub slot: Option<u64>,
    pub members: Vec<String>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Granted,
    Ready,
    Queued,
    Busy,
    Frozen,
    Outdated,
    UpgradeRefused,
    SlotsMismatch,
    UnknownPool,
    NoSuchMember,
    OtherMembers,
    Superseded,
    Evicted,
}

#[derive(Debug, PartialEq)]
pub enum Release {
    Left(u64),
    NotHeld,
    ModeNeeded,
}

/// What a grant leaves after its hold.
#[derive(Debug)]
pub struct Grant {
    request: RequestId,
    pub sequence: Option<u64>,
    pub history_ms: u64,
    /// It started a hold, on which no other request has relied.
    can_be_taken_back: bool,
}

#[derive(Debug, Default)]
pub struct Lock {
    pub now: u64,
    pub holders: Vec<Holder>,
    pub queue: Vec<Waiter>,
    /// Requests that lost their place, and what they will be told.
    pub ousted: HashMap<RequestId, Outcome>,
    /// Tokens whose kept place was evicted, and until when they are told so.
    evicted_until: HashMap<Token, u64>,
    pub pool: Option<Vec<String>>,
    /// The reason and the time of each.
    pub freezes: Vec<(&'static str, std::ops::Range<u64>)>,
    /// The grants that were not taken back.
    pub standing: Vec<Grant>,
    pub arrivals: usize,
    grants: usize,
}

impl Lock {
    pub fn holder(&mut self, token: Token) -> Option<&mut Holder> {
        self.holders.iter_mut().find(|holder| holder.token == token)
    }

    fn place(&self, token: Token) -> Option<usize> {
        self.queue.iter().position(|waiter| waiter.token == token)
    }

    /// What each shared holder asked for, and each shared waiter but `except`.
    pub fn sharers(&self, except: Option<Token>) -> impl Iterator<Item = &Arc<Options>> {
        let holders = self.holders.iter().filter(|holder| holder.entries.contains(&Mode::Shared));
        let waiters = self.queue.iter().filter(move |it| Some(it.token) != except);
        let waiters = waiters.map(|it| &it.options).filter(|it| it.mode == Mode::Shared);
        holders.map(|holder| &holder.shared_as).chain(waiters)
    }

    /// The highest that was granted.
    pub fn sequence(&self) -> Option<u64> {
        self.standing.iter().filter_map(|grant| grant.sequence).max()
    }

    /// Another request has learnt that the token holds, so its grant can no longer be taken back.
    fn rely_on(&mut self, token: Token) {
        let request = self.holder(token).and_then(|holder| holder.known_only_to.take());
        let grants = self.standing.iter_mut().filter(|grant| Some(grant.request) == request);
        grants.for_each(|grant| grant.can_be_taken_back = false);
    }

    fn is_outdated(&self, options: &Options) -> bool {
        let waiting = self.queue.iter().map(|waiter| waiter.sequence).max().flatten();
        options.sequence.is_some() && options.sequence < waiting.max(self.sequence())
    }

    fn refusal(&self, token: Token, options: &Options, goal: Goal) -> Option<Outcome> {
        let holder = self.holders.iter().find(|holder| holder.token == token);
        let keeps_members = holder.filter(|it| !it.members.is_empty() || goal != Goal::Reenter);
        let members = match (keeps_members, &self.pool) {
            _ if !is_for_pool(options) => None,
            (Some(it), _) => (!satisfies(&it.members, options)).then_some(Outcome::OtherMembers),
            (None, None) => Some(Outcome::UnknownPool),
            (None, Some(pool)) => (!satisfies(pool, options)).then_some(Outcome::NoSuchMember),
        };
        let differs = |it: &Arc<Options>| {
            (it.slots, is_for_pool(it)) != (options.slots, is_for_pool(options))
        };
        members.or(match (options.mode, holder.map(Holder::mode)) {
            (Mode::Shared, _) if self.sharers(Some(token)).any(differs) => {
                Some(Outcome::SlotsMismatch)
            }
            (Mode::Exclusive, Some(Mode::Shared)) => Some(Outcome::UpgradeRefused),
            (_, None) if self.is_outdated(options) => Some(Outcome::Outdated),
            _ => None,
        })
    }

    pub fn acquire(
        &mut self,
        token: Token,
        request: RequestId,
        options: &Arc<Options>,
        goal: Goal,
        may_wait: bool,
    ) -> Outcome {
        let ousted = self.ousted.remove(&request).or_else(|| self.evicted_place(token, options));
        if let Some(outcome) = ousted.or(self.refusal(token, options, goal)) {
            if outcome == Outcome::Outdated {
                self.queue.retain(|waiter| waiter.presence != Presence::Asking(request));
                self.settle();
            }
            return outcome;
        }
        let can_be_taken_back = self.holder(token).is_none();
        let outcome = match self.holder(token) {
            Some(_) if goal == Goal::Turn => Outcome::Ready,
            Some(holder) => {
                holder.ttl = holder.ttl.max(options.ttl_ms);
                self.renew(token, Some(options.ttl_ms));
                if goal == Goal::Reenter {
                    self.enter(token, options, self.choose(options, None).unwrap_or_default());
                }
                Outcome::Granted
            }
            None => self.wait(token, request, options, goal, may_wait),
        };
        if outcome == Outcome::Granted {
            let Options { sequence, history_ms, .. } = **options;
            self.standing.push(Grant { request, sequence, history_ms, can_be_taken_back });
        }
        self.settle();
        outcome
    }

    fn evicted_place(&mut self, token: Token, options: &Options) -> Option<Outcome> {
        let is_absent = self.holder(token).is_none() && self.place(token).is_none();
        let until =
            (is_absent && options.keep_place_ms > 0).then(|| self.evicted_until.remove(&token));
        (until? >= Some(self.now)).then_some(Outcome::Evicted)
    }

    pub fn oust_outdated(&mut self, sequence: Option<u64>) {
        self.oust(|it| it.sequence.is_some() && it.sequence < sequence, Outcome::Outdated);
    }

    /// Gives the request the token's place, if that asked for the same. Says whether it did.
    fn resume(&mut self, token: Token, request: RequestId, options: &Options) -> bool {
        let Some(at) = self.place(token) else { return false };
        let mut waiter = self.queue[at].clone();
        self.oust(|it| it.token == token, Outcome::Superseded);
        self.ousted.remove(&request);
        let terms = |it: &Options| {
            let priority = waiter.turn.is_none().then_some(it.priority);
            (
                it.mode,
                it.slots,
                it.permits,
                it.member.clone(),
                it.sequence,
                it.override_freeze,
                priority,
            )
        };
        let is_same = terms(options) == terms(&waiter.options);
        if is_same {
            (waiter.presence, waiter.keep_ms) = (Presence::Asking(request), options.keep_place_ms);
            self.queue.insert(at, waiter);
        }
        self.settle();
        is_same
    }

    /// A newcomer gets the turn if it would be served next.
    fn arrive(
        &mut self,
        token: Token,
        request: RequestId,
        options: &Arc<Options>,
        wants_place: bool,
    ) {
        let takes_turns = wants_place || self.only_ordinary_waiters_block(options);
        self.join(token, request, options).sequence = options.sequence.filter(|_| wants_place);
        let own_turn =
            |lock: &Self| lock.next_served().filter(|(at, _)| lock.queue[*at].token == token);
        if options.override_freeze && takes_turns && own_turn(self).is_none() {
            self.take_ordinary_turns_back();
        }
        if wants_place && own_turn(self).is_none() {
            self.oust_outdated(options.sequence);
        }
        if let Some((at, members)) = own_turn(self) {
            (self.queue[at].turn, self.queue[at].is_promoted) = (Some(members), true);
        }
    }

    fn wait(
        &mut self,
        token: Token,
        request: RequestId,
        options: &Arc<Options>,
        goal: Goal,
        may_wait: bool,
    ) -> Outcome {
        if !self.resume(token, request, options) {
            self.arrive(token, request, options, may_wait || options.keep_place_ms > 0);
        }
        let at = self.place(token).expect("it has just got one");
        match (self.queue[at].turn.clone(), goal) {
            (Some(_), Goal::Turn) => {
                self.queue[at].knows_turn = true;
                Outcome::Ready
            }
            (Some(members), _) => {
                self.queue.remove(at);
                self.grants += 1;
                self.holders.push(Holder {
                    token,
                    entries: Vec::new(),
                    shared_as: options.clone(),
                    slot: None,
                    members: Vec::new(),
                    grant: self.grants,
                    deadline: self.now + options.ttl_ms,
                    ttl: options.ttl_ms,
                    known_only_to: Some(request),
                });
                self.enter(token, options, members);
                Outcome::Granted
            }
            (None, _) if may_wait => Outcome::Queued,
            (None, _) => {
                self.leave(request);
                if self.is_frozen() && !options.override_freeze {
                    Outcome::Frozen
                } else {
                    Outcome::Busy
                }
            }
        }
    }

    fn enter(&mut self, token: Token, options: &Arc<Options>, members: Vec<String>) {
        let is_free = |slot: &u64| self.holders.iter().all(|it| it.slot != Some(*slot));
        let lowest_free = (0..options.slots).find(is_free);
        let holder = self.holder(token).unwrap();
        if options.mode == Mode::Shared && !holder.entries.contains(&Mode::Shared) {
            (holder.shared_as, holder.slot, holder.members) =
                (options.clone(), lowest_free, members);
        }
        holder.entries.push(options.mode);
    }

    /// A request ends without a grant.
    pub fn leave(&mut self, request: RequestId) {
        self.ousted.remove(&request);
        for waiter in self.queue.iter_mut().filter(|it| it.presence == Presence::Asking(request)) {
            waiter.presence = Presence::KeptUntil(self.now + waiter.keep_ms);
            waiter.knows_turn = false;
        }
        self.pass_time(0);
    }

    /// A grant that nobody heard of turns back into a turn.
    pub fn hang_up(&mut self, request: RequestId, options: &Arc<Options>) {
        self.standing.retain(|grant| grant.request != request || !grant.can_be_taken_back);
        if let Some(at) = self.holders.iter().position(|it| it.known_only_to == Some(request)) {
            let holder = self.holders.remove(at);
            if !self.is_outdated(options) {
                let waiter = self.join(holder.token, request, options);
                (waiter.turn, waiter.is_promoted) = (Some(holder.members), true);
            }
        }
        self.leave(request);
    }

    /// A multi-lock is refused at another name. A hold that its token had is as it was `before`.
    pub fn refuse(&mut self, request: RequestId, options: &Arc<Options>, before: Option<Holder>) {
        self.standing.retain(|grant| grant.request != request);
        if let Some(before) = before {
            let holder = self.holder(before.token).expect("it has just been granted");
            *holder = Holder { known_only_to: None, ..before };
        }
        self.hang_up(request, options);
    }

    pub fn renew(&mut self, token: Token, ttl: Option<u64>) -> bool {
        let now = self.now;
        let Some(holder) = self.holder(token) else { return false };
        holder.deadline = holder.deadline.max(now + ttl.unwrap_or(holder.ttl));
        self.rely_on(token);
        true
    }

    pub fn release(&mut self, token: Token, mode: Option<Mode>, all: bool) -> Release {
        if self.oust(|waiter| waiter.token == token, Outcome::Superseded) > 0 {
            self.settle();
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
        if !holder.entries.contains(&Mode::Shared) {
            (holder.slot, holder.members) = (None, Vec::new());
        }
        let left = holder.entries.len() as u64;
        self.rely_on(token);
        self.holders.retain(|holder| !holder.entries.is_empty());
        self.settle();
        Release::Left(left)
    }

    /// With no token, every holder.
    pub fn evict(&mut self, token: Option<Token>) -> u64 {
        let is_meant = |holder: &mut Holder| token.is_none_or(|token| token == holder.token);
        let holders = self.holders.extract_if(.., is_meant).count();
        for waiter in self.queue.iter().filter(|waiter| Some(waiter.token) == token) {
            if let Presence::KeptUntil(end) = waiter.presence {
                self.evicted_until.insert(waiter.token, end);
            }
        }
        let waiters = self.oust(|waiter| Some(waiter.token) == token, Outcome::Evicted);
        self.settle();
        (holders + waiters) as u64
    }

    pub fn pass_time(&mut self, ms: u64) {
        self.now += ms;
        self.holders.retain(|holder| holder.deadline > self.now);
        self.queue.retain(|it| !matches!(it.presence, Presence::KeptUntil(end) if end <= self.now));
        self.settle();
    }
}
