//! The order of a lock's queue, and who is served from it, in the plainest form.

use std::cmp::Reverse;
use std::sync::Arc;

use super::rules::{Holder, Lock, Outcome, RequestId, Token};
use crate::lock::request::Options;
use crate::lock::view::Mode;

#[derive(Clone, Debug)]
pub struct Waiter {
    pub token: Token,
    pub options: Arc<Options>,
    pub keep_ms: u64,
    pub presence: Presence,
    pub arrival: usize,
    /// Once it has its turn: the members that are kept for it.
    pub turn: Option<Vec<String>>,
    /// Whether its request has been told of that turn.
    pub knows_turn: bool,
    /// A turn that was taken back, or that the place began with, puts it above every priority.
    pub is_promoted: bool,
    /// Its sequence, unless it is the turn of a request that only tries.
    pub sequence: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Asking(RequestId),
    KeptUntil(u64),
}

impl Waiter {
    fn rank(&self) -> impl Ord + use<> {
        let priority = if self.is_promoted { i64::MAX } else { self.options.priority };
        (self.turn.is_none(), !self.options.override_freeze, Reverse(priority), self.arrival)
    }

    pub fn take_turn_back(&mut self) {
        (self.turn, self.knows_turn, self.is_promoted) = (None, false, true);
    }
}

pub fn is_for_pool(options: &Options) -> bool {
    options.permits.is_some() || options.member.is_some()
}

pub fn satisfies(members: &[String], options: &Options) -> bool {
    options.member.as_ref().is_none_or(|member| members.contains(member))
        && options.permits.unwrap_or(0) as usize <= members.len()
}

impl Lock {
    pub fn is_frozen(&self) -> bool {
        self.freezes.iter().any(|(_, time)| time.contains(&self.now))
    }

    pub fn take_ordinary_turns_back(&mut self) {
        let ordinary = self.queue.iter_mut().filter(|it| !it.options.override_freeze);
        ordinary.filter(|it| it.turn.is_some()).for_each(Waiter::take_turn_back);
        self.queue.sort_by_key(Waiter::rank);
    }

    /// Whether the holders leave room for a request, and no waiter overrides freezes.
    pub fn only_ordinary_waiters_block(&self, options: &Options) -> bool {
        let (holders, pool) = (self.holders.clone(), self.pool.clone());
        let mut without_waiters = Self::default();
        (without_waiters.holders, without_waiters.pool) = (holders, pool);
        self.queue.iter().all(|waiter| !waiter.options.override_freeze)
            && without_waiters.has_room(options)
            && without_waiters.choose(options, None).is_some()
    }

    /// Sorts the queue, and gives a turn to each waiter that nobody ahead of it keeps waiting.
    pub fn settle(&mut self) {
        if self.is_frozen() {
            self.take_ordinary_turns_back();
        }
        self.queue.sort_by_key(Waiter::rank);
        while let Some((at, members)) = self.next_served() {
            self.queue[at].turn = Some(members);
            self.queue.sort_by_key(Waiter::rank);
        }
    }

    /// The index of the waiter who is served next, if any can be now, and its members.
    pub fn next_served(&self) -> Option<(usize, Vec<String>)> {
        for (at, waiter) in self.queue.iter().enumerate().filter(|(_, it)| it.turn.is_none()) {
            let options = &waiter.options;
            let members = self.has_room(options).then(|| self.choose(options, Some(at))).flatten();
            match members {
                _ if self.is_frozen() && !options.override_freeze => return None,
                Some(members) => return Some((at, members)),
                // Only one that waits for a named member can be passed.
                None if options.member.is_some() => {}
                None => return None,
            }
        }
        None
    }

    fn has_room(&self, options: &Options) -> bool {
        let turns = self.queue.iter().filter(|it| it.turn.is_some()).map(|it| it.options.mode);
        let inside: Vec<_> = self.holders.iter().map(Holder::mode).chain(turns).collect();
        let is_shared = options.mode == Mode::Shared && !inside.contains(&Mode::Exclusive);
        inside.is_empty()
            || is_shared && (options.slots == 0 || (inside.len() as u64) < options.slots)
    }

    /// Free members for the waiter at `at`. Those that nobody waits for by name go first.
    pub fn choose(&self, options: &Options, at: Option<usize>) -> Option<Vec<String>> {
        let turns = self.queue.iter().filter_map(|waiter| waiter.turn.as_ref());
        let taken: Vec<_> =
            self.holders.iter().map(|it| &it.members).chain(turns).flatten().collect();
        let first_wanting = |member: &String| {
            let wants =
                |it: &Waiter| it.turn.is_none() && it.options.member.as_ref() == Some(member);
            self.queue.iter().position(wants)
        };
        let mut free: Vec<_> =
            self.pool.iter().flatten().filter(|it| !taken.contains(it)).collect();
        free.retain(|member| options.member.as_ref().is_none_or(|named| named == *member));
        free.retain(|member| first_wanting(member).is_none_or(|first| Some(first) >= at));
        free.sort_by_key(|member| first_wanting(member).is_some());
        let count = options.permits.unwrap_or(options.member.is_some().into()) as usize;
        free.get(..count).map(|chosen| chosen.iter().copied().cloned().collect())
    }

    pub fn join(
        &mut self,
        token: Token,
        request: RequestId,
        options: &Arc<Options>,
    ) -> &mut Waiter {
        self.arrivals += 1;
        let waiter = Waiter {
            token,
            options: options.clone(),
            keep_ms: options.keep_place_ms,
            presence: Presence::Asking(request),
            arrival: self.arrivals,
            turn: None,
            knows_turn: false,
            is_promoted: false,
            sequence: options.sequence,
        };
        let at = self.queue.partition_point(|other| other.rank() < waiter.rank());
        self.queue.insert(at, waiter);
        &mut self.queue[at]
    }

    /// Removes these waiters, notes what their requests will be told, and says how many there were.
    pub fn oust(&mut self, is_meant: impl Fn(&Waiter) -> bool, outcome: Outcome) -> usize {
        let ousted: Vec<_> = self.queue.extract_if(.., |waiter| is_meant(waiter)).collect();
        for waiter in &ousted {
            if let Presence::Asking(request) = waiter.presence {
                self.ousted.insert(request, outcome);
            }
        }
        ousted.len()
    }

    pub fn set_pool(&mut self, members: &[String]) {
        self.pool = Some(members.to_vec());
        self.settle();
        for is_named in [false, true] {
            let is_in_set =
                |it: &Waiter| is_named == (it.options.member.is_some() && it.turn.is_none());
            self.oust(
                |it| is_in_set(it) && !satisfies(members, &it.options),
                Outcome::NoSuchMember,
            );
            let has_lost =
                |it: &&mut Waiter| it.turn.iter().flatten().any(|it| !members.contains(it));
            self.queue.iter_mut().filter(has_lost).for_each(Waiter::take_turn_back);
            self.settle();
        }
    }
}
