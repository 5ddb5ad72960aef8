//! `lockstock run` when it loses its lock, its service or its life.

use nix::unistd::Pid;

use super::shell::*;
use crate::support::*;

/// A command that notes SIGTERM and goes on, with children that ignore it: one plain, one in a
/// process group of its own, and one orphaned.
const STUBBORN: &str = r#"#!/bin/bash
echo $PPID > guard.pid
trap '' TERM
./job child &
(set -m; ./job grouped & wait) &
(./job orphan &)
trap 'touch warned' TERM
echo $$ > command.pid
while :; do sleep 0.05; done
"#;

async fn start_stubborn(shell: &Shell, flags: &str) -> (Process, Vec<Pid>) {
    shell.script("stubborn", STUBBORN);
    let run = shell.spawn(&format!("lockstock run {flags} -- ./stubborn"));
    let mut family = Vec::new();
    for name in ["command", "child", "grouped", "orphan"] {
        family.push(shell.started(name).await);
    }
    (run, family)
}

#[track_caller]
fn assert_gone(family: &[Pid]) {
    let running: Vec<_> = family.iter().filter(|&&pid| is_running(pid)).collect();
    assert!(running.is_empty(), "{running:?} of {family:?} still run");
}

#[tokio::test]
async fn losing_one_lock_ends_the_whole_family_and_frees_the_rest() {
    let (shell, service) = Shell::start().await;
    let (run, family) = start_stubborn(&shell, "a b --ttl 1h --kill-after 1s").await;
    evict(&service, "b").await;
    ended(run).await.exits(74).says("the lock b is lost");
    assert!(shell.has("warned"), "SIGTERM comes first");
    assert_gone(&family);
    assert!(!is_locked(&service, "a").await);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn losing_the_lock_ends_a_daemon_too() {
    let (shell, service) = Shell::start().await;
    let run = shell.spawn("lockstock run a -- sh -c 'setsid --fork ./job daemon; ./job command'");
    let family = [shell.started("daemon").await, shell.started("command").await];
    evict(&service, "a").await;
    ended(run).await.exits(74);
    assert_gone(&family);
}

#[tokio::test]
async fn a_job_cut_off_is_gone_before_another_has_the_lock() {
    for fault in [Proxy::black_hole, Proxy::refuse] {
        let (shell, service, proxy) = Shell::behind_proxy().await;
        let (run, family) = start_stubborn(&shell, "a --ttl 4s").await;
        fault(&proxy);
        service.post("/locks/a").form("wait=20s").await.ok();
        assert_gone(&family);
        assert!(shell.has("warned"));
        ended(run).await.exits(74).says("could not be renewed");
    }
}

#[tokio::test]
async fn a_frozen_run_loses_its_job_before_its_lock() {
    let (shell, service) = Shell::start().await;
    let (mut run, family) = start_stubborn(&shell, "a --ttl 4s").await;
    run.signal(Signal::SIGSTOP);
    let successor = service.post("/locks/a").form("wait=20s").await.ok();
    assert_gone(&family);
    run.signal(Signal::SIGCONT);
    ended(run).await.exits(74);
    view(&service, "a").await.has(json!({ "holders": [{ "fence": successor["fence"] }] }));
}

#[tokio::test]
async fn the_family_does_not_outlive_a_killed_run() {
    let (shell, _service) = Shell::start().await;
    let (mut run, family) = start_stubborn(&shell, "a --ttl 1h").await;
    run.kill();
    eventually("all are gone", async || !family.iter().any(|&pid| is_running(pid))).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_family_does_not_outlive_a_killed_guard() {
    let (shell, service) = Shell::start().await;
    let (run, family) = start_stubborn(&shell, "a --ttl 1h").await;
    nix::sys::signal::kill(shell.started("guard").await, Signal::SIGKILL).unwrap();
    ended(run).await.exits(137);
    assert_gone(&family);
    assert!(!is_locked(&service, "a").await);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_command_does_not_outlive_run_and_guard_killed_together() {
    let (shell, _service) = Shell::start().await;
    let mut run = shell
        .spawn("lockstock run a -- sh -c 'echo $PPID > guard.pid; echo $$ > j.pid; exec sleep 60'");
    let job = shell.started("j").await;
    run.signal(Signal::SIGSTOP);
    nix::sys::signal::kill(shell.started("guard").await, Signal::SIGKILL).unwrap();
    run.kill();
    eventually("it is gone", async || !is_running(job)).await;
}

#[tokio::test]
async fn a_failed_renewal_does_not_stop_later_ones() {
    let (shell, service, proxy) = Shell::behind_proxy().await;
    let run = shell.spawn("lockstock run a --ttl 4s -- ./job j");
    shell.started("j").await;
    proxy.refuse();
    eventually("a renewal fails", async || run.stderr().contains("cannot renew")).await;
    proxy.heal();
    sleep_ms(4500).await;
    assert!(is_locked(&service, "a").await);
    shell.finish("j");
    ended(run).await.says("renewing works again").ok();
}

#[tokio::test]
async fn a_renewal_that_hangs_does_not_stop_later_ones() {
    let (shell, service, proxy) = Shell::behind_proxy().await;
    let _run = shell.spawn("lockstock run a --ttl 10s -- ./job j");
    shell.started("j").await;
    proxy.drop_replies();
    // Each renewal that arrives moves the deadline. Waiting for each reply would allow two in all.
    let mut deadlines = std::collections::HashSet::new();
    eventually("three renewals arrive", async || {
        deadlines.extend(
            view(&service, "a").await["holders"][0]["expires_at"].as_str().map(String::from),
        );
        deadlines.len() == 4
    })
    .await;
}

#[tokio::test]
async fn no_renewal_outlives_the_release() {
    let (shell, service) = Shell::start().await;
    // The commands end around the first renewal, at 400 ms.
    let spawn =
        |n| shell.spawn(&format!("lockstock run race{n} --ttl 2s -- sleep 0.{}", 370 + 4 * n));
    for (n, run) in (0..10).map(spawn).collect::<Vec<_>>().into_iter().enumerate() {
        assert_eq!(ended(run).await.exits(0).stderr, "");
        assert!(!is_locked(&service, &format!("race{n}")).await);
    }
    sleep_ms(500).await;
    service.get("/locks").await.has(json!({ "items": [] }));
}

#[tokio::test]
async fn a_loss_that_only_the_release_finds_is_74() {
    let (shell, _service) = Shell::start().await;
    shell.run("lockstock run a -- lockstock evict a --all").await.exits(74).says("a is lost");
}

#[tokio::test]
async fn a_release_that_fails_keeps_the_status_of_the_command() {
    let (shell, _service, proxy) = Shell::behind_proxy().await;
    let run = shell.spawn("lockstock run a --retry-for 100ms -- sh -c './job j; exit 5'");
    shell.started("j").await;
    proxy.refuse();
    shell.finish("j");
    ended(run).await.exits(5).says("a is left to expire");
}

#[tokio::test]
async fn a_release_whose_answer_is_lost_is_no_loss_of_the_lock() {
    let (shell, service, proxy) = Shell::behind_proxy().await;
    let run = shell.spawn("lockstock run a -- ./job j");
    shell.started("j").await;
    proxy.drop_replies();
    shell.finish("j");
    eventually("it is released", async || !is_locked(&service, "a").await).await;
    proxy.heal();
    ended(run).await.ok();
}
