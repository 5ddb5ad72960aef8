//! One round: callers work on a system while a seeded schedule breaks it, one fault at a time.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::caller::{Caller, World};
use crate::check::check;
use crate::configuration::Configuration;
use crate::faults::{Damage, Fault};
use crate::history::History;
use crate::locking::{BRIEF, LASTING};
use crate::report::Report;
use crate::support::*;
use crate::system::System;

const BRIEF_LOCKERS: usize = 10;
const LASTING_LOCKERS: usize = 6;
const SELLERS: usize = 8;

/// Enough names to reach every primary of a Cluster.
const PROBED_LOCKS: usize = 12;

pub struct Round<'a> {
    pub configuration: &'a Configuration,
    pub binary: &'a Path,
    pub faults: &'a [Fault],
    pub seed: u64,
    /// No fault begins after this.
    pub length: Duration,
}

impl Round<'_> {
    pub async fn play(&self) -> Report {
        let mut system = System::start(self.configuration, self.binary).await;
        let instances = system.instances.iter().map(Service::client).collect();
        let world = World { instances, began: Instant::now(), stop: CancellationToken::new() };
        let mut random = StdRng::seed_from_u64(self.seed);
        let mut auditor = Caller::new(&world, random.random());
        within("the stock is created", auditor.create_stock()).await;

        let mut callers = JoinSet::new();
        for number in 0..BRIEF_LOCKERS + LASTING_LOCKERS + SELLERS {
            callers.spawn(work(Caller::new(&world, random.random()), number));
        }
        let recoveries = self.break_and_repair(&mut system, &world, &mut random).await;
        world.stop.cancel();

        let histories = within("every request is settled", callers.join_all()).await;
        within("every lock can be taken", auditor.take_every_lock()).await;
        within("no units stay reserved", auditor.count_stock()).await;
        let mut history = auditor.history;
        histories.into_iter().for_each(|other| history.merge(other));
        Report { violations: check(&history), tally: history.tally, recoveries }
    }

    /// Deals the faults like cards, so that a short round has no kind twice.
    async fn break_and_repair(
        &self,
        system: &mut System,
        world: &World,
        random: &mut StdRng,
    ) -> BTreeMap<Fault, Vec<Duration>> {
        let (mut deck, mut recoveries) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        while world.began.elapsed() < self.length {
            if deck.is_empty() {
                deck = self.faults.to_vec();
                deck.shuffle(random);
            }
            let fault = deck.pop().unwrap();
            // Its own generator, so that what this fault draws cannot shift the schedule.
            let random = &mut StdRng::seed_from_u64(random.random());
            sleep_ms(random.random_range(200..600)).await;
            let began = world.began.elapsed();
            let recovery = self.suffer(fault, system, world, random).await;
            eprintln!("{} at {began:.2?}: {fault:?}, {recovery:.2?}", self.configuration.name);
            recoveries.entry(fault).or_default().push(recovery);
        }
        recoveries
    }

    /// Returns the time to recovery: from the fault if the system rides it out, else from the start of its repair.
    async fn suffer(
        &self,
        fault: Fault,
        system: &mut System,
        world: &World,
        random: &mut StdRng,
    ) -> Duration {
        // Some outlast the leases, failure detection and the service's timeout for the store.
        let lengths_ms = if random.random_bool(0.2) { 1500..3500 } else { 50..700 };
        let lasts_ms = random.random_range(lengths_ms);
        let damage = system.inflict(fault, random).await;
        let recovery;
        if self.configuration.rides_out.contains(&fault) {
            (recovery, ()) = tokio::join!(serves_again(world, fault), sleep_ms(lasts_ms));
            system.repair(damage).await;
        } else {
            if !matches!(damage, Damage::None) {
                sleep_ms(lasts_ms).await;
            }
            (recovery, ()) = tokio::join!(serves_again(world, fault), system.repair(damage));
        }
        if let Some(topology) = &system.topology {
            topology.settle().await;
        }
        recovery
    }
}

async fn work(mut caller: Caller, number: usize) -> History {
    while !caller.world.stop.is_cancelled() {
        match number.checked_sub(BRIEF_LOCKERS) {
            None => caller.use_locks(&BRIEF).await,
            Some(..LASTING_LOCKERS) => caller.use_locks(&LASTING).await,
            Some(_) => caller.use_stock().await,
        }
        // With no pause, callers would starve the failure detectors of the processor.
        sleep_ms(1).await;
    }
    caller.history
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
