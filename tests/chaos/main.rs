//! Chaos rounds: `make chaos`. Callers lock, renew, sell and reserve through several instances while processes are
//! killed, frozen and cut off; an operator recounts and resumes after each halt. Then a checker judges what the
//! callers were told.
//!
//! `CHAOS` names the configurations, `CHAOS_SECONDS` sets the length of each round and `CHAOS_SEED` its schedule.
//! `CHAOS_BUYERS` adds that many callers who sell and reserve. `CHAOS_PAUSE_MS` makes each caller rest longer
//! between its turns and before a retry, so that many rounds can share a small machine.
//! A seed repeats the faults and each caller's choices, but not how the processes interleave.

mod callers;
mod check;
mod configuration;
mod faults;
mod history;
mod patroni;
mod planted;
mod report;
mod round;
#[allow(unused_macros)]
#[path = "../it/support/mod.rs"]
mod support;
mod system;
#[path = "../it/failure/topology/mod.rs"]
mod topology;

use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;

use configuration::{Configuration, Store};
use faults::Fault;
use report::Report;
use round::Round;
use support::BINARY;

fn number_from(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}")))
}

async fn play(configuration: &Configuration, binary: &Path, seconds: u64) -> Report {
    play_from(None, configuration, binary, seconds).await
}

async fn play_from(
    upgrade_from: Option<&Path>,
    configuration: &Configuration,
    binary: &Path,
    seconds: u64,
) -> Report {
    let seed = number_from("CHAOS_SEED").unwrap_or_else(|| rand::random::<u32>().into());
    let name = configuration.name;
    eprintln!("{name} starts with CHAOS_SEED={seed}");
    let length = Duration::from_secs(seconds);
    let report = Round { configuration, binary, upgrade_from, seed, length }.play().await;
    println!("\n{name}, {seconds} s, seed {seed}: {report}");
    report
}

#[tokio::test]
#[ignore = "takes minutes: make chaos"]
async fn each_configuration_keeps_its_promises() {
    let chosen: Vec<_> = match std::env::var("CHAOS") {
        Ok(names) => names.split(',').map(|name| configuration::named(name.trim())).collect(),
        Err(_) => configuration::ALL.iter().collect(),
    };
    let seconds = number_from("CHAOS_SECONDS").unwrap_or(60);
    let mut broken = Vec::new();
    // Rounds spend much of their time waiting for a failover.
    for side_by_side in chosen.chunks(4) {
        let rounds = side_by_side.iter().map(|it| play(it, BINARY.as_ref(), seconds));
        for (configuration, report) in side_by_side.iter().zip(join_all(rounds).await) {
            let must_halt = !configuration.loses_to.is_empty();
            if !report.violations.is_empty() || must_halt && report.halts.is_empty() {
                broken.push(configuration.name);
            }
        }
    }
    assert!(broken.is_empty(), "promises were broken by {broken:?}");
}

#[tokio::test]
#[ignore = "part of make chaos"]
async fn losing_a_standby_costs_no_request() {
    let faults = &[Fault::KillReplica, Fault::FreezeReplica];
    // With Patroni's usual patience, a busy host starts no failover of its own.
    let store = Store::Postgres(patroni::Settings { is_synchronous: true, leader_seconds: 30 });
    let configuration = Configuration { faults, store, ..*configuration::named("postgres") };
    let report = play(&configuration, BINARY.as_ref(), 10).await;
    assert_eq!(
        (report.violations.len(), report.tally.unavailable, report.tally.unknown),
        (0, 0, 0)
    );
}

/// Their replicas keep up, so by default they have all that was acknowledged.
#[tokio::test]
#[ignore = "part of make chaos"]
async fn a_failover_that_loses_nothing_does_not_halt() {
    let rounds = ["sentinel", "cluster"].map(async |name| {
        let faults = &[Fault::KillPrimary];
        let configuration = Configuration { faults, loses_to: &[], ..*configuration::named(name) };
        play(&configuration, BINARY.as_ref(), 1).await
    });
    for report in join_all(rounds).await {
        assert_eq!((report.halts.len(), report.violations.len()), (0, 0));
    }
}

#[tokio::test]
#[ignore = "needs the last release's binary: make chaos-upgrade"]
async fn a_rolling_upgrade_loses_nothing() {
    let old = std::env::var_os("CHAOS_OLD_BINARY")
        .expect("CHAOS_OLD_BINARY names the last release's binary");
    for name in ["redis", "cluster-all", "redlock"] {
        let report =
            play_from(Some(old.as_ref()), configuration::named(name), BINARY.as_ref(), 8).await;
        assert!(report.violations.is_empty());
    }
}
