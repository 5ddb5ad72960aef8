//! Chaos rounds: `make chaos`. Callers lock, renew, sell and reserve through several instances while processes are
//! killed, frozen and cut off; then a checker judges what they were told.
//!
//! `CHAOS` names the configurations, `CHAOS_SECONDS` sets the length of each round and `CHAOS_SEED` its schedule.
//! A seed repeats the faults and each caller's choices, but not how the processes interleave.

mod caller;
mod check;
mod configuration;
mod faults;
mod history;
mod locking;
mod report;
mod round;
mod selling;
#[allow(unused_macros)]
#[path = "../it/support/mod.rs"]
mod support;
mod system;
#[path = "../it/failure/topology/mod.rs"]
mod topology;

use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;

use check::Rule;
use configuration::Configuration;
use faults::Fault;
use report::Report;
use round::Round;
use support::BINARY;

fn number_from(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}")))
}

async fn play(
    configuration: &Configuration,
    binary: &Path,
    faults: &[Fault],
    seconds: u64,
) -> Report {
    let seed = number_from("CHAOS_SEED").unwrap_or_else(|| rand::random::<u32>().into());
    let name = configuration.name;
    eprintln!("{name} starts with CHAOS_SEED={seed}");
    let length = Duration::from_secs(seconds);
    let report = Round { configuration, binary, faults, seed, length }.play().await;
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
        let rounds = side_by_side.iter().map(|it| play(it, BINARY.as_ref(), it.faults, seconds));
        for (configuration, report) in side_by_side.iter().zip(join_all(rounds).await) {
            let lost = configuration.promises_safety && !report.violations.is_empty();
            if lost || report.broke(Rule::KnownAnswers) {
                broken.push(configuration.name);
            }
        }
    }
    assert!(broken.is_empty(), "promises were broken by {broken:?}");
}

/// The other half of this proof is `sentinel-all`, which meets the same fault and must lose nothing.
#[tokio::test]
#[ignore = "part of make chaos"]
async fn the_checker_catches_a_failover_that_loses_writes() {
    let faults = [Fault::FailoverWithReplicationCut];
    let report = play(configuration::named("sentinel"), BINARY.as_ref(), &faults, 2).await;
    assert!(report.broke(Rule::UnitsConserved));
}

/// Plays a round with a copy of the binary in which one piece of a script is replaced.
async fn play_broken(right: &str, wrong: &str) -> Report {
    let (right, wrong) = (right.as_bytes(), format!("{wrong:<0$}", right.len()));
    let mut bytes = std::fs::read(BINARY).unwrap();
    let is_there = |&at: &usize| bytes[at] == right[0] && bytes[at..].starts_with(right);
    let places: Vec<_> = (0..bytes.len()).filter(is_there).collect();
    assert!(!places.is_empty(), "the scripts have changed: choose another piece to break");
    for at in places {
        bytes[at..at + right.len()].copy_from_slice(wrong.as_bytes());
    }
    let folder = tempfile::tempdir().unwrap();
    let binary = folder.path().join("lockstock");
    // Copied first, for its permissions.
    std::fs::copy(BINARY, &binary).unwrap();
    std::fs::write(&binary, bytes).unwrap();
    play(configuration::named("redis"), &binary, &[Fault::FlushScripts], 2).await
}

#[tokio::test]
#[ignore = "part of make chaos"]
async fn the_checker_catches_a_script_that_lets_everyone_in() {
    let right = "lock.waiters == lock.turns and has_room(lock, ask.mode, ask.slots)";
    assert!(play_broken(right, "lock.waiters == lock.turns").await.broke(Rule::Exclusion));
}

#[tokio::test]
#[ignore = "part of make chaos"]
async fn the_checker_catches_a_script_that_miscounts() {
    let right = "sku.quantity = sku.quantity - amount";
    assert!(
        play_broken(right, "sku.quantity = sku.quantity - 1").await.broke(Rule::UnitsConserved)
    );
}
