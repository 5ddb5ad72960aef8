//! The real scripts, on a virtual clock, must do step by step what the model in [`rules`] does.

mod checks;
mod history;
mod late_calls;
mod queue;
mod refusals;
mod rules;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;

use super::error::Refusal;
use super::freezes::FreezeChange;
use super::request::{Acquire, Attempt, Eviction, Goal, Options, Release, Renewal, Undo};
use super::scripts::{LockStore, Progress};
use super::token::Target;
use super::upkeep::{Duty, Notifications};
use super::view::Mode;
use crate::http::{Lifecycle, Name};
use crate::model::seeded::{Pick, START_MS, Seed, seeds};
use crate::model::stored::Stored;
use crate::store::Shard;
use queue::Presence;
use rules::{Outcome, RequestId, Token};

const NAME: &str = "a lock";
const MEMBERS: [&str; 4] = ["a", "ab", "b", "c"];
const HOUR_MS: u64 = 3_600_000;
const TOKENS: usize = 7;
/// Round, so that jumps often land exactly on a deadline, or just before one.
const SPANS_MS: [u64; 7] = [1, 99, 100, 100, 1000, 4000, 60_000];
const LEASES_MS: [u64; 5] = [100, 1000, 5000, 60_000, 86_400_000];

#[tokio::test]
async fn the_scripts_follow_the_model() {
    let mut seen = HashSet::new();
    for Seed { random, _report } in seeds(60) {
        let mut world = World::new(random);
        for _ in 0..400 {
            world.step().await;
            world.check_wake_ups();
            world.check_view().await;
        }
        seen.extend(world.outcomes);
    }
    assert!(
        seen.len() == 13 || std::env::var_os("SEED").is_some(),
        "the steps reach only {seen:?}"
    );
}

fn target(token: Token) -> Target {
    Target { name: NAME.into(), id: Some(token.to_string()) }
}

/// A request whose caller has had no answer yet.
struct Open {
    id: RequestId,
    token: Token,
    options: Arc<Options>,
    /// Its grant is on its way: all that it can still do is hang up.
    is_granted: bool,
}

impl Open {
    fn acquire(&self) -> Acquire {
        let (request, options) = (self.id.to_string(), self.options.clone());
        Acquire { target: target(self.token), request, options, idempotency: None }
    }
}

/// Which of the deploy gate's features a run uses. Every mix comes up, and so does none.
#[derive(Clone, Copy)]
struct Features {
    priority: bool,
    sequence: bool,
    history: bool,
    pool: bool,
    freeze: bool,
}

struct World {
    features: Features,
    random: StdRng,
    clock: Arc<AtomicU64>,
    store: Arc<LockStore>,
    stored: Stored,
    model: rules::Lock,
    open: Vec<Open>,
    requests: usize,
    /// The `slots` that most readers of this run ask for.
    usual_slots: u64,
    /// Requests that were woken, or told of their turn, since they last went to sleep.
    awake: Arc<Mutex<HashSet<RequestId>>>,
    /// By the model's number of the grant.
    fences: HashMap<usize, u64>,
    outcomes: HashSet<Outcome>,
}

impl World {
    fn new(mut random: StdRng) -> Self {
        let clock = Arc::new(AtomicU64::new(START_MS * 1000));
        let ((store, stored), awake) = (Stored::open(&clock), Arc::new(Mutex::new(HashSet::new())));
        let woken = awake.clone();
        store.listeners().on_message(move |it: Notifications| {
            woken
                .lock()
                .extend(it.wake.iter().map(|request| request.parse::<RequestId>().unwrap()));
        });
        let mut model = rules::Lock::default();
        model.pass_time(START_MS);
        Self {
            features: Features {
                priority: random.random(),
                sequence: random.random(),
                history: random.random(),
                pool: random.random(),
                freeze: random.random(),
            },
            usual_slots: random.random_range(0..4),
            random,
            clock,
            store: Arc::new(LockStore::new(store, Lifecycle::new(1), u32::MAX)),
            stored,
            model,
            open: Vec::new(),
            requests: 0,
            awake,
            fences: HashMap::new(),
            outcomes: HashSet::new(),
        }
    }

    async fn step(&mut self) {
        let token = self.random.random_range(0..TOKENS);
        match self.random.random_range(0..108) {
            0..32 => self.arrive(token).await,
            32..58 if !self.open.is_empty() => self.go_on().await,
            32..78 => self.release(token).await,
            78..84 => self.renew(token).await,
            84..88 => self.evict(token).await,
            88..99 => {
                let span = self.random.pick(SPANS_MS);
                self.pass_time(span);
                self.keep_up(Duty::Waiters).await;
            }
            99 => self.go_unheard().await,
            100..104 if self.features.pool => self.set_pool().await,
            104..107 if self.features.freeze => self.set_freeze().await,
            _ => {
                self.model.standing.iter_mut().for_each(|grant| grant.sequence = None);
                self.store.forget_sequence(NAME, &Default::default(), None).await.unwrap().unwrap();
            }
        }
    }

    async fn arrive(&mut self, token: Token) {
        let mode = self.random.pick([Mode::Exclusive, Mode::Shared, Mode::Shared]);
        let slots = if self.random.random_bool(0.9) {
            self.usual_slots
        } else {
            self.random.random_range(0..4)
        };
        let mut options = Options {
            mode,
            slots: if mode == Mode::Shared { slots } else { 0 },
            ttl_ms: self.random.pick(LEASES_MS),
            keep_place_ms: self.random.pick([0, 0, 0, 100, 5000]),
            ..Options::default()
        };
        if self.features.priority {
            options.priority = self.random.pick([-100, -1, 0, 0, 0, 1, 100]);
        }
        if self.features.sequence && self.random.random_bool(0.6) {
            options.sequence = Some(self.requests as u64 / 8 + self.random.random_range(0..3));
        }
        if self.features.history && self.random.random_bool(0.4) {
            options.history_ms =
                (self.requests as u64 / 8 + self.random.random_range(1..4)) * HOUR_MS;
        }
        options.override_freeze = self.features.freeze && self.random.random_bool(0.15);
        if self.features.pool && mode == Mode::Shared && self.random.random_bool(0.95) {
            options.slots = 0;
            match self.random.pick([None, None, Some(1), Some(1), Some(2)]) {
                None => options.member = Some(self.random.pick(MEMBERS).into()),
                permits => options.permits = permits,
            }
        }
        // A kept place is mostly asked for again in the same way.
        let kept = self.model.queue.iter().find(|waiter| waiter.token == token);
        let kept = kept.filter(|_| self.random.random()).map(|waiter| waiter.options.clone());
        let options = kept.unwrap_or(Arc::new(options));
        self.requests += 1;
        let goal =
            self.random.pick([Goal::Hold, Goal::Hold, Goal::Reenter, Goal::Reenter, Goal::Turn]);
        self.attempt(Open { id: self.requests, token, options, is_granted: false }, goal, false)
            .await;
    }

    /// An open request asks again, hangs up, or gets its grant.
    async fn go_on(&mut self) {
        let open = self.open.swap_remove(self.random.random_range(0..self.open.len()));
        if self.random.random_bool(if open.is_granted { 0.6 } else { 0.15 }) {
            self.hang_up(&open).await;
        } else if !open.is_granted {
            self.attempt(open, Goal::Hold, true).await;
        } else if open.options.sequence.is_some() {
            self.model.oust_outdated(open.options.sequence.min(self.model.sequence()));
            self.model.settle();
            self.store.outdate_waiters(&open.acquire()).await.unwrap();
        }
    }

    async fn hang_up(&mut self, open: &Open) {
        self.model.hang_up(open.id, &open.options);
        self.store.leave(&open.acquire(), Undo::Grant, false).await.unwrap();
    }

    async fn attempt(&mut self, mut open: Open, goal: Goal, is_resumed: bool) {
        let may_wait = self.random.random_bool(0.8);
        self.awake.lock().remove(&open.id);
        let held_before = self.model.holder(open.token).cloned();
        let has_place = self.model.queue.iter().any(|waiter| waiter.token == open.token);
        let expected = self.model.acquire(open.token, open.id, &open.options, goal, may_wait);
        let is_refused = !matches!(expected, Outcome::Granted | Outcome::Ready | Outcome::Queued);
        let before = is_refused.then(|| self.stored.entries());
        let attempt = Attempt { goal, may_wait, had_place: is_resumed };
        let attempt = self.store.acquire(&open.acquire(), attempt).await.unwrap();
        let outcome = match &attempt {
            Progress::Granted(_) => Outcome::Granted,
            Progress::Ready { .. } => Outcome::Ready,
            Progress::Queued => Outcome::Queued,
            Progress::Refused(Refusal::Busy(_)) => Outcome::Busy,
            Progress::Refused(Refusal::UpgradeRefused) => Outcome::UpgradeRefused,
            Progress::Refused(Refusal::Frozen(_)) => Outcome::Frozen,
            Progress::Refused(Refusal::Outdated { .. }) => Outcome::Outdated,
            Progress::Refused(Refusal::UnknownPool) => Outcome::UnknownPool,
            Progress::Refused(Refusal::NoSuchMember) => Outcome::NoSuchMember,
            Progress::Refused(Refusal::OtherMembers) => Outcome::OtherMembers,
            Progress::Refused(Refusal::SlotsMismatch(_) | Refusal::SharedAsPool) => {
                Outcome::SlotsMismatch
            }
            Progress::Refused(Refusal::Superseded) => Outcome::Superseded,
            Progress::Refused(Refusal::Evicted) => Outcome::Evicted,
            Progress::Refused(other) => panic!("{other:?}"),
        };
        assert_eq!(outcome, expected, "token {} in {:#?}", open.token, self.model);
        self.outcomes.insert(outcome);
        let takes_place = matches!(outcome, Outcome::Busy | Outcome::Frozen | Outcome::Evicted)
            && (has_place || open.options.keep_place_ms > 0);
        self.check_refusal(before, is_resumed || takes_place);
        match attempt {
            Progress::Granted(hold) => {
                self.check_hold(open.token, &hold.value);
                let is_lower = |it: u64| Some(it) < open.options.sequence;
                let mut waiting = self.model.queue.iter().filter_map(|waiter| waiter.sequence);
                assert_eq!(hold.value.outdates_waiters, waiting.any(is_lower));
                if self.random.random_bool(0.1) {
                    self.model.refuse(open.id, &open.options, held_before);
                    return self.store.leave(&open.acquire(), Undo::Reentry, true).await.unwrap();
                }
                open.is_granted = true;
            }
            Progress::Ready { hold: None, .. } => drop(self.awake.lock().insert(open.id)),
            Progress::Queued => {}
            _ => return,
        }
        self.open.push(open);
    }

    async fn release(&mut self, token: Token) {
        // Mostly a holder, or the lock would seldom move.
        let holders = &self.model.holders;
        let token = holders.get(token % (holders.len() + 1)).map_or(token, |holder| holder.token);
        let mode = self.random.pick([None, None, None, Some(Mode::Exclusive), Some(Mode::Shared)]);
        let all = self.random.random_bool(0.3);
        let release = Release { target: target(token), mode, all, ..Release::default() };
        let expected = self.model.release(token, mode, all);
        let before = (!matches!(expected, rules::Release::Left(_))).then(|| self.stored.entries());
        let outcome = match self.store.release(&release).await.unwrap() {
            Ok(left) => rules::Release::Left(left.value),
            Err(Refusal::NotHeld) => rules::Release::NotHeld,
            Err(Refusal::ModeNeeded) => rules::Release::ModeNeeded,
            other => panic!("{other:?}"),
        };
        assert_eq!(outcome, expected);
        self.check_refusal(before, false);
    }

    async fn renew(&mut self, token: Token) {
        let ttl = self.random.pick([None, Some(100), Some(5000)]);
        let is_held = self.model.renew(token, ttl);
        let before = (!is_held).then(|| self.stored.entries());
        let hold = self
            .store
            .renew(&Renewal { target: target(token), ttl_ms: ttl, fence: None })
            .await
            .unwrap();
        assert_eq!(hold.is_ok(), is_held);
        self.check_refusal(before, false);
    }

    async fn evict(&mut self, token: Token) {
        let token = self.random.pick([None, Some(token), Some(token)]);
        let target = token.map_or(Target::new(NAME, None), target);
        let eviction = Eviction { target, all: token.is_none(), ..Eviction::default() };
        let evicted = self.store.evict(eviction).await.unwrap().unwrap();
        assert_eq!(evicted.value, self.model.evict(token));
    }

    async fn set_pool(&mut self) {
        let members = MEMBERS.into_iter().filter(|&it| it == "b" || self.random.random_bool(0.7));
        let members: Vec<_> = members.map(String::from).collect();
        self.model.set_pool(&members);
        let members: Vec<_> = members.iter().filter_map(|member| Name::new(member)).collect();
        self.store.set_pool(NAME, &members, &Default::default(), None).await.unwrap().unwrap();
    }

    async fn set_freeze(&mut self) {
        let ttl_ms = self.random.pick([0, 0, 100, 5000, 60_000]);
        let reason = self.random.pick(["one", "another"]);
        let starts_at =
            (ttl_ms > 0 && self.random.random_bool(0.3)).then_some(self.model.now + 200);
        let (start, all) =
            (starts_at.unwrap_or(self.model.now), ttl_ms == 0 && self.random.random());
        self.model.freezes.retain(|(its, _)| !all && *its != reason);
        self.model.freezes.push((reason, start..start + ttl_ms));
        let (prefix, reason) = (NAME[..2].into(), (!all).then(|| reason.into()));
        let change = FreezeChange { prefix, ttl_ms, reason, all, starts_at, ..Default::default() };
        self.store.change_freeze(&change).await.unwrap().unwrap();
        self.pass_time(0);
        self.keep_up(Duty::Waiters).await;
        if ttl_ms > 0 {
            // A new freeze visits no lock. Turns are taken back by the next call, such as the claim of one.
            self.check_view().await;
        }
    }

    fn pass_time(&mut self, ms: u64) {
        self.model.pass_time(ms);
        self.clock.fetch_add(ms * 1000, Ordering::SeqCst);
    }

    async fn keep_up(&self, duty: Duty) {
        while self.store.keep_up_once(Shard::of(NAME), duty).await.unwrap().has_more {}
    }

    /// The instance stalls until its waiters are dropped. Some of its requests then carry on.
    async fn go_unheard(&mut self) {
        self.pass_time(6000);
        self.check_view().await;
        self.keep_up(Duty::Sweep).await;
        let ousted = std::mem::take(&mut self.model.ousted);
        // They are dropped one by one, in the order of their statuses and ids.
        let order = |waiter: &queue::Waiter| match waiter.presence {
            Presence::Asking(id) => {
                Some((waiter.turn.is_some(), !waiter.knows_turn, id.to_string(), id))
            }
            Presence::KeptUntil(_) => None,
        };
        while let Some((.., request)) = self.model.queue.iter().filter_map(order).min() {
            self.model.leave(request);
        }
        self.open.retain(|open| !ousted.contains_key(&open.id) && self.random.random());
        for open in std::mem::take(&mut self.open).into_iter().filter(|open| !open.is_granted) {
            self.attempt(open, Goal::Hold, true).await;
        }
    }
}
