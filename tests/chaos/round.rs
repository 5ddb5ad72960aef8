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
use tokio_util::sync::CancellationToken;

use crate::callers::{Caller, Role, World};
use crate::check::check;
use crate::configuration::Configuration;
use crate::faults::{Damage, Fault};
use crate::history::Span;
use crate::report::Report;
use crate::support::*;
use crate::system::System;

/// How many callers have each role. The first release serves the first three, and RedLock the first five.
const CALLERS: [(Role, usize); 10] = [
    (Role::BriefLocks, 8),
    (Role::LastingLocks, 5),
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
    /// No fault begins after this.
    pub length: Duration,
}

#[derive(Default)]
struct Schedule {
    recoveries: BTreeMap<Fault, Vec<Duration>>,
    overlaps: usize,
    outages: Vec<Span>,
}

impl Round<'_> {
    pub async fn play(&self) -> Report {
        let mut system =
            System::start(self.configuration, self.upgrade_from.unwrap_or(self.binary)).await;
        let instances = system.instances.iter().map(Service::client).collect();
        let (stop, is_first_api) = (CancellationToken::new(), self.upgrade_from.is_some());
        let world = World { instances, began: Instant::now(), stop, is_first_api };
        let mut random = StdRng::seed_from_u64(self.seed);
        let mut new_caller = || Caller::new(&world, random.random());
        let mut auditor = new_caller();
        within("the stock is created", auditor.create_stock()).await;

        let roles = match self.configuration.has_queues() {
            _ if is_first_api => &CALLERS[..3],
            false => &CALLERS[..5],
            true => {
                within("the pool is created", auditor.create_pool()).await;
                &CALLERS
            }
        };
        let more = [(Role::Sales, crate::number_from("CHAOS_BUYERS").unwrap_or(0) as usize)];
        let mut callers = JoinSet::new();
        for role in roles.iter().chain(&more).flat_map(|&(role, count)| repeat_n(role, count)) {
            callers.spawn(new_caller().work(role));
        }
        let is_counted = CancellationToken::new();
        let reader =
            (!is_first_api).then(|| tokio::spawn(new_caller().follow_ledger(is_counted.clone())));

        if is_first_api {
            self.upgrade(&mut system).await;
        }
        let schedule = self.break_and_repair(&mut system, &world, &mut random).await;
        world.stop.cancel();

        let histories = within("every request is settled", callers.join_all()).await;
        within("every lock can be taken", auditor.take_every_lock()).await;
        within("no units stay reserved", auditor.count_stock()).await;
        is_counted.cancel();
        let mut history = auditor.history;
        histories.into_iter().for_each(|other| history.merge(other));
        match reader {
            Some(reader) => history.merge(within("the feed ends", reader).await.unwrap()),
            None => history.final_stock.clear(),
        }
        history.outages = schedule.outages;
        let Schedule { recoveries, overlaps, .. } = schedule;
        Report { violations: check(&history), tally: history.tally, recoveries, overlaps }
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
    async fn break_and_repair(
        &self,
        system: &mut System,
        world: &World,
        random: &mut StdRng,
    ) -> Schedule {
        let (mut deck, mut schedule) = (Vec::new(), Schedule::default());
        while world.began.elapsed() < self.length {
            if deck.is_empty() {
                deck = self.configuration.faults.to_vec();
                deck.shuffle(random);
            }
            let fault = deck.pop().unwrap();
            // It has its own generator, so that what this fault draws cannot shift the schedule.
            let random = &mut StdRng::seed_from_u64(random.random());
            sleep_ms(random.random_range(200..600)).await;
            let began = world.began.elapsed();
            let second = self.overlapping(fault, system, random);
            let recovery = self.suffer(fault, second, system, world, random).await;
            eprintln!(
                "{} at {began:.2?}: {fault:?} {second:?}, {recovery:.2?}",
                self.configuration.name
            );
            schedule.recoveries.entry(fault).or_default().push(recovery);
            schedule.overlaps += usize::from(second.is_some());
            if second.is_some() || !matches!(fault, Fault::LoseNotifications | Fault::FlushScripts)
            {
                schedule.outages.push(Span { sent: began, answered: world.began.elapsed() });
            }
        }
        schedule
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
        recovery
    }
}

/// How long it takes until every instance has acknowledged writes of both locks and stock.
async fn serves_again(world: &World, fault: Fault) -> Duration {
    let began = Instant::now();
    let probes = world.instances.iter().flat_map(|instance| {
        (0..=PROBED_LOCKS).map(async move |probe| {
            let request = || match probe {
                PROBED_LOCKS => instance.put("/stock/probe").form("quantity=1"),
                _ => instance.post(format!("/locks/probe-{probe}")).form("mode=shared&ttl=1s"),
            };
            // Given up early, so that a request stuck on a frozen node does not hide the recovery.
            let send = || request().timeout(Duration::from_millis(500)).try_send();
            while !send().await.is_ok_and(|reply| reply.status < 300) {
                sleep_ms(40).await;
            }
        })
    });
    within(&format!("the service recovers from {fault:?}"), join_all(probes)).await;
    began.elapsed()
}
