//! One round: callers work on a system while a seeded schedule breaks it.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::callers::{Caller, Role, World};
use crate::check::check;
use crate::configuration::Configuration;
use crate::faults::{Damage, Fault};
use crate::history::{History, Span};
use crate::report::Report;
use crate::support::*;
use crate::system::System;

/// How many callers have each role. RedLock serves the first six.
const CALLERS: [(Role, usize); 11] = [
    (Role::BriefLocks, 8),
    (Role::LastingLocks, 5),
    (Role::Claims, 1),
    (Role::Sales, 6),
    (Role::Latches, 1),
    (Role::Orders, 2),
    (Role::SlotsAndPools, 4),
    (Role::KeptPlaces, 4),
    (Role::Deploys, 3),
    (Role::Freezes, 1),
    (Role::HandOvers, 1),
];

/// Enough names to reach every primary of a Cluster.
const PROBED_LOCKS: usize = 12;

/// How often an instance is also down during a fault of the store.
const OVERLAPS: f64 = 0.3;

pub struct Round<'a> {
    pub configuration: &'a Configuration,
    pub binary: &'a Path,
    /// The instances start from this binary, and are replaced one by one before any fault.
    pub upgrade_from: Option<&'a Path>,
    pub seed: u64,
    /// How long faults are dealt, not counting the loss that opens the round.
    pub length: Duration,
}

#[derive(Default)]
struct Schedule {
    recoveries: BTreeMap<(Fault, bool), Vec<Duration>>,
    overlaps: usize,
    outages: Vec<Span>,
    lossy_faults: Vec<Span>,
}

impl Round<'_> {
    pub async fn play(&self) -> Report {
        let mut system =
            System::start(self.configuration, self.upgrade_from.unwrap_or(self.binary)).await;
        let world = World::new(system.instances.iter().map(Service::client).collect());
        let mut random = StdRng::seed_from_u64(self.seed);
        let mut new_caller = || Caller::new(&world, random.random());
        let mut auditor = new_caller();
        within("the stock is created", auditor.create_stock()).await;

        let roles = match self.configuration.has_queues() {
            false => &CALLERS[..6],
            true => {
                within("the pool is created", auditor.create_pool()).await;
                &CALLERS
            }
        };
        let more = [(Role::Sales, crate::number_from("CHAOS_BUYERS").unwrap_or(0) as usize)];
        let (mut callers, mut after_upgrade) = (JoinSet::new(), Vec::new());
        for role in roles.iter().chain(&more).flat_map(|&(role, count)| repeat_n(role, count)) {
            let work = new_caller().work(role);
            match role {
                // The last release has no guarded commit, and does not remember a refused one.
                Role::Orders => after_upgrade.push(work),
                _ => drop(callers.spawn(work)),
            }
        }
        let is_counted = CancellationToken::new();
        let reader = tokio::spawn(new_caller().follow_ledger(is_counted.clone()));
        let operator = new_caller();

        let mut schedule = Schedule::default();
        if self.upgrade_from.is_some() {
            self.upgrade(&mut system).await;
            schedule.outages.push(Span { sent: Duration::ZERO, answered: world.began.elapsed() });
        }
        callers.extend(after_upgrade);
        // The last release has no halt to watch for.
        let operator = tokio::spawn(operator.operate(is_counted.clone()));
        self.deal_faults(&mut system, &world, &mut random, &mut schedule).await;
        // The callers need a moment to meet what the last fault has left.
        sleep_ms(1000).await;
        world.stop.cancel();

        let mut histories = within("every request is settled", callers.join_all()).await;
        within("every lock can be taken", auditor.take_every_lock()).await;
        within("no units stay reserved", auditor.count_stock()).await;
        is_counted.cancel();
        histories.push(within("the feed ends", reader).await.unwrap());
        histories.push(within("the last halt is over", operator).await.unwrap());
        let Schedule { recoveries, overlaps, outages, lossy_faults } = schedule;
        let mut history = History { outages, lossy_faults, ..auditor.history };
        histories.into_iter().for_each(|other| history.merge(other));
        let violations = check(&history);
        Report { violations, tally: history.tally, halts: history.halts, recoveries, overlaps }
    }

    async fn upgrade(&self, system: &mut System) {
        for number in 0..system.instances.len() {
            sleep_ms(1500).await;
            let old = &mut system.instances[number];
            old.signal(Signal::SIGTERM);
            old.process.exit().await;
            let listen = format!("--listen={}", old.address());
            let new = system.launch(self.binary).args([listen]).start().await;
            // The old one's claim on the port has to last as long as the round.
            system.replaced.push(std::mem::replace(&mut system.instances[number], new));
        }
    }

    /// Deals the faults like cards, so that a short round has no kind twice.
    async fn deal_faults(
        &self,
        system: &mut System,
        world: &World,
        random: &mut StdRng,
        schedule: &mut Schedule,
    ) {
        if let Some(&loss) = self.configuration.loses_to.first() {
            self.break_and_repair(loss, system, world, random.random(), schedule).await;
        }
        let (mut deck, began) = (Vec::new(), Instant::now());
        while began.elapsed() < self.length {
            if deck.is_empty() {
                deck = self.configuration.faults.to_vec();
                deck.shuffle(random);
            }
            let fault = deck.pop().unwrap();
            self.break_and_repair(fault, system, world, random.random(), schedule).await;
        }
    }

    /// Each fault has its own seed, so that what it draws cannot shift the schedule.
    async fn break_and_repair(
        &self,
        fault: Fault,
        system: &mut System,
        world: &World,
        seed: u64,
        schedule: &mut Schedule,
    ) {
        let random = &mut StdRng::seed_from_u64(seed);
        sleep_ms(random.random_range(200..600)).await;
        let (began, halts_before) = (world.began.elapsed(), *world.halts.borrow());
        // A frozen instance soon holds up every caller, and the opening loss would have no writes to lose.
        let is_lossy = self.configuration.loses_to.contains(&fault);
        let is_opening = is_lossy && schedule.recoveries.is_empty();
        let second = self.overlapping(fault, system, random).filter(|_| !is_opening);
        let recovery = self.suffer(fault, second, system, world, random).await;
        let span = Span { sent: began, answered: world.began.elapsed() };
        eprintln!(
            "{} at {began:.2?}: {fault:?} {second:?}, {recovery:.2?}",
            self.configuration.name
        );

        let has_halted = *world.halts.borrow() > halts_before;
        schedule.recoveries.entry((fault, has_halted)).or_default().push(recovery);
        schedule.overlaps += usize::from(second.is_some());
        if second.is_some() || !matches!(fault, Fault::LoseNotifications | Fault::FlushScripts) {
            schedule.outages.push(span);
        }
        if is_lossy {
            schedule.lossy_faults.push(span);
        }
    }

    fn overlapping(&self, fault: Fault, system: &System, random: &mut StdRng) -> Option<Fault> {
        let of_instances = [Fault::KillInstance, Fault::FreezeInstance];
        let second = *of_instances.choose(random).unwrap();
        let is_possible = system.instances.len() > 1
            && !of_instances.contains(&fault)
            && self.configuration.faults.contains(&second);
        (is_possible && random.random_bool(OVERLAPS)).then_some(second)
    }

    /// Returns the time to recovery: from the fault if the system rides it out, else from the start of its repair.
    async fn suffer(
        &self,
        fault: Fault,
        second: Option<Fault>,
        system: &mut System,
        world: &World,
        random: &mut StdRng,
    ) -> Duration {
        // Some outlast the leases, failure detection and the service's timeout for the store.
        let lengths_ms = if random.random_bool(0.2) { 1500..3500 } else { 50..700 };
        let lasts_ms = random.random_range(lengths_ms);
        let second_damage = match second {
            Some(second) => system.inflict(second, random).await,
            None => Damage::None,
        };
        let damage = system.inflict(fault, random).await;
        let recovery;
        if self.configuration.rides_out.contains(&fault) {
            let rest = async {
                sleep_ms(lasts_ms.min(100)).await;
                system.repair(second_damage).await;
                sleep_ms(lasts_ms).await;
            };
            (recovery, ()) = tokio::join!(serves_again(world, fault), rest);
            system.repair(damage).await;
        } else {
            if !matches!(damage, Damage::None) {
                sleep_ms(lasts_ms).await;
            }
            let repair = async {
                system.repair(damage).await;
                system.repair(second_damage).await;
            };
            (recovery, ()) = tokio::join!(serves_again(world, fault), repair);
        }
        system.settle().await;
        if self.configuration.loses_to.contains(&fault) {
            // An old primary may have answered the probes, and the loss is then noticed only now.
            serves_again(world, fault).await;
        }
        recovery
    }
}

/// How long it takes until every instance has granted locks and made a sale. That includes any halt.
async fn serves_again(world: &World, fault: Fault) -> Duration {
    let began = Instant::now();
    let succeeds = async |request: &dyn Fn() -> Call| {
        // Given up early, so that a request stuck on a frozen node does not hide the recovery.
        // The limit grows, so that a busy host can still answer within it.
        let limit = || Duration::from_millis(500).max(began.elapsed() / 4);
        while !request().timeout(limit()).try_send().await.is_ok_and(|reply| reply.status < 300) {
            sleep_ms(40).await;
        }
    };
    let probes = world.instances.iter().map(async |instance| {
        succeeds(&|| instance.post("/stock/probe/decrement")).await;
        let locks = (0..PROBED_LOCKS).map(async |number| {
            let path = format!("/locks/probe-{number}");
            succeeds(&|| instance.post(&path).form("mode=shared&ttl=1s")).await;
        });
        join_all(locks).await;
    });
    let recovered = timeout(2 * PATIENCE, join_all(probes)).await;
    assert!(recovered.is_ok(), "the service did not recover from {fault:?}");
    began.elapsed()
}
