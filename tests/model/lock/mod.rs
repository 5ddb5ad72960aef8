//! The real scripts, on a virtual clock, must do step by step what the model in [`rules`] does.

mod rules;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;

use super::error::Refusal;
use super::request::{Acquire, Attempt, Eviction, Goal, Options, Release, Renewal, Undo};
use super::scripts::{LockStore, Progress};
use super::token::Target;
use super::upkeep::{Duty, Notifications};
use super::view::{Hold, Mode};
use crate::http::Lifecycle;
use crate::model::seeded::{Pick, START_MS, Seed, seeds};
use crate::store::{Shard, Store};
use rules::{Outcome, Presence, RequestId, Token};

const NAME: &str = "a lock";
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
    assert!(seen.len() == 8 || std::env::var_os("SEED").is_some(), "the steps reach only {seen:?}");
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

struct World {
    random: StdRng,
    clock: Arc<AtomicU64>,
    store: Arc<LockStore>,
    model: rules::Lock,
    open: Vec<Open>,
    requests: usize,
    /// The `slots` that most readers of this run ask for.
    usual_slots: u64,
    /// Requests that were woken, or told of their turn, since they last went to sleep.
    awake: Arc<Mutex<HashSet<RequestId>>>,
    /// By the model's number of the grant.
    fences: HashMap<usize, u64>,
    outcomes: HashSet<String>,
}

impl World {
    fn new(mut random: StdRng) -> Self {
        let clock = Arc::new(AtomicU64::new(START_MS * 1000));
        let (store, awake) =
            (Store::on_virtual_clock(clock.clone()), Arc::new(Mutex::new(HashSet::new())));
        let woken = awake.clone();
        store.listeners().on_message(move |it: Notifications| {
            woken
                .lock()
                .extend(it.wake.iter().map(|request| request.parse::<RequestId>().unwrap()));
        });
        let mut model = rules::Lock::default();
        model.pass_time(START_MS);
        Self {
            usual_slots: random.random_range(0..4),
            random,
            clock,
            store: Arc::new(LockStore::new(store, Lifecycle::new(1), u32::MAX)),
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
        match self.random.random_range(0..100) {
            0..32 => self.arrive(token).await,
            32..58 if !self.open.is_empty() => self.go_on().await,
            32..78 => self.release(token).await,
            78..84 => self.renew(token).await,
            84..88 => self.evict(token).await,
            88..99 => {
                let span = self.random.pick(SPANS_MS);
                self.pass_time(span, Duty::Waiters).await;
            }
            _ => self.go_unheard().await,
        }
    }

    async fn arrive(&mut self, token: Token) {
        let mode = self.random.pick([Mode::Exclusive, Mode::Shared, Mode::Shared]);
        let slots = if self.random.random_bool(0.9) {
            self.usual_slots
        } else {
            self.random.random_range(0..4)
        };
        let options = Arc::new(Options {
            mode,
            slots: if mode == Mode::Shared { slots } else { 0 },
            ttl_ms: self.random.pick(LEASES_MS),
            keep_place_ms: self.random.pick([0, 0, 0, 100, 5000]),
            ..Options::default()
        });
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
        }
    }

    async fn hang_up(&mut self, open: &Open) {
        self.model.hang_up(open.id, &open.options);
        self.store.leave(&open.acquire(), Undo::Grant, false).await.unwrap();
    }

    async fn attempt(&mut self, mut open: Open, goal: Goal, is_resumed: bool) {
        let may_wait = self.random.random_bool(0.8);
        self.awake.lock().remove(&open.id);
        let expected = self.model.acquire(open.token, open.id, &open.options, goal, may_wait);
        let attempt = Attempt { goal, may_wait, had_place: is_resumed, fence: None };
        let attempt = self.store.acquire(&open.acquire(), attempt).await.unwrap();
        let outcome = match &attempt {
            Progress::Granted(_) => Outcome::Granted,
            Progress::Ready { .. } => Outcome::Ready,
            Progress::Queued => Outcome::Queued,
            Progress::Refused(Refusal::Busy(_)) => Outcome::Busy,
            Progress::Refused(Refusal::UpgradeRefused) => Outcome::UpgradeRefused,
            Progress::Refused(Refusal::SlotsMismatch(_)) => Outcome::SlotsMismatch,
            Progress::Refused(Refusal::Superseded) => Outcome::Superseded,
            Progress::Refused(Refusal::Evicted) => Outcome::Evicted,
            Progress::Refused(other) => panic!("{other:?}"),
        };
        assert_eq!(outcome, expected, "token {} in {:#?}", open.token, self.model);
        self.outcomes.insert(format!("{outcome:?}"));
        match attempt {
            Progress::Granted(hold) => {
                self.check_hold(open.token, &hold.value);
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
        let outcome = match self.store.release(&release).await.unwrap() {
            Ok(left) => rules::Release::Left(left.value),
            Err(Refusal::NotHeld) => rules::Release::NotHeld,
            Err(Refusal::ModeNeeded) => rules::Release::ModeNeeded,
            other => panic!("{other:?}"),
        };
        assert_eq!(outcome, self.model.release(token, mode, all));
    }

    async fn renew(&mut self, token: Token) {
        let ttl = self.random.pick([None, Some(100), Some(5000)]);
        let hold = self
            .store
            .renew(&Renewal { target: target(token), ttl_ms: ttl, fence: None })
            .await
            .unwrap();
        assert_eq!(hold.is_ok(), self.model.renew(token, ttl));
    }

    async fn evict(&mut self, token: Token) {
        let token = self.random.pick([None, Some(token), Some(token)]);
        let target = token.map_or(Target::new(NAME, None), target);
        let eviction = Eviction { target, all: token.is_none(), ..Eviction::default() };
        let evicted = self.store.evict(eviction).await.unwrap().unwrap();
        assert_eq!(evicted.value, self.model.evict(token));
    }

    async fn pass_time(&mut self, ms: u64, duty: Duty) {
        self.model.pass_time(ms);
        self.clock.fetch_add(ms * 1000, Ordering::SeqCst);
        while self.store.keep_up_once(Shard::of(NAME), duty).await.unwrap().has_more {}
    }

    /// The instance stalls until its waiters are dropped. Some of its requests then carry on.
    async fn go_unheard(&mut self) {
        self.pass_time(6000, Duty::Sweep).await;
        let ousted = std::mem::take(&mut self.model.ousted);
        self.open.iter().for_each(|open| self.model.leave(open.id));
        self.open.retain(|open| !ousted.contains_key(&open.id) && self.random.random());
        for open in std::mem::take(&mut self.open).into_iter().filter(|open| !open.is_granted) {
            self.attempt(open, Goal::Hold, true).await;
        }
    }

    /// Before the view is read, since reading could make up for a hand-over that was skipped.
    fn check_wake_ups(&self) {
        let turns = self.model.queue[..self.model.turns()].iter();
        let asking = turns.filter_map(|waiter| match waiter.presence {
            Presence::Asking(request) => Some(request),
            Presence::KeptUntil(_) => None,
        });
        for request in asking.chain(self.model.ousted.keys().copied()) {
            assert!(
                self.awake.lock().contains(&request),
                "{request} sleeps on in {:#?}",
                self.model
            );
        }
    }

    fn check_hold(&mut self, token: Token, hold: &Hold) {
        let expected = self.model.holder(token).expect("the model has this holder");
        assert_eq!(
            (hold.mode, hold.count, hold.slot, hold.expires_at.0),
            (expected.mode(), expected.entries.len() as u64, expected.slot, expected.deadline)
        );
        let highest = self.fences.values().copied().max().unwrap_or(0);
        match self.fences.insert(expected.grant, hold.fence) {
            Some(known) => assert_eq!(hold.fence, known, "a hold keeps its fence"),
            None => assert!(hold.fence > highest, "fences only rise"),
        }
    }

    async fn check_view(&mut self) {
        let view = self.store.inspect(&Target::new(NAME, None), false).await.unwrap();
        let token = |id: &str| id.parse::<Token>().unwrap();
        for holder in &view.holders {
            self.check_hold(token(&holder.id), &holder.hold);
        }

        // These hold whatever the model says.
        let holds = || view.holders.iter().map(|holder| &holder.hold);
        assert!(holds().count() == 1 || holds().all(|hold| hold.mode == Mode::Shared), "{view:#?}");
        if let Some(slots) = view.slots.filter(|_| view.mode == Some(Mode::Shared)) {
            let taken: HashSet<_> =
                holds().filter_map(|hold| hold.slot).filter(|&slot| slot < slots).collect();
            assert_eq!(taken.len(), holds().count(), "{view:#?}");
        }
        assert_eq!(view.locked, view.holder_count + view.waiter_count > 0, "{view:#?}");

        let model = &self.model;
        let counts = (model.holders.len(), model.queue.len());
        assert_eq!((view.holders.len(), view.waiters.len()), counts, "{view:#?} {model:#?}");
        assert_eq!((view.holder_count as usize, view.waiter_count as usize), counts);
        assert_eq!(view.slots, model.shared_slots(None).next().filter(|&slots| slots > 0));
        let mut queues: [Vec<_>; 2] = [
            view.waiters.iter().map(|waiter| (token(&waiter.id), waiter.mode)).collect(),
            model.queue.iter().map(|waiter| (waiter.token, waiter.mode)).collect(),
        ];
        // Those whose turn has come enter together, so they have no order.
        queues.iter_mut().for_each(|queue| queue[..model.turns()].sort_by_key(|waiter| waiter.0));
        assert_eq!(queues[0], queues[1]);
    }
}
