//! `--hold-at-least`: the lock is free at the minimum or at the job's end, whichever is later.

use std::time::{Duration, Instant};

use super::shell::*;
use crate::support::*;

/// Every lease in these tests would end much later than `seconds`, if it were left to run out.
async fn assert_free_after(service: &Service, name: &str, began: Instant, seconds: u64) {
    service.get(format!("/locks/{name}/wait?timeout=15s")).await.ok();
    let (held, minimum) = (began.elapsed(), Duration::from_secs(seconds));
    assert!(held >= minimum && held < minimum + Duration::from_secs(3), "{name}: {held:?}");
}

#[tokio::test]
async fn a_job_that_ends_shortly_before_the_minimum_holds_no_longer() {
    let (shell, service) = Shell::start().await;
    let began = Instant::now();
    let run = shell
        .spawn("lockstock run a --hold-at-least 8s -- sh -c 'echo $$ > j.pid; sleep 6; exit 3'");
    shell.started("j").await;
    assert_free_after(&service, "a", began, 8).await;
    ended(run).await.exits(3);
}

#[tokio::test]
async fn a_long_ttl_does_not_stretch_the_hold_of_any_name() {
    let (shell, service) = Shell::start().await;
    let began = Instant::now();
    let run =
        shell.spawn("lockstock run a b --ttl 1h --hold-at-least 3s -- sh -c 'echo $$ > j.pid'");
    shell.started("j").await;
    tokio::join!(
        assert_free_after(&service, "a", began, 3),
        assert_free_after(&service, "b", began, 3)
    );
    ended(run).await.ok();
}

#[tokio::test]
async fn a_cancelled_run_exits_at_once_and_still_frees_the_lock_at_the_minimum() {
    let (shell, service) = Shell::start().await;
    let began = Instant::now();
    let mut run = shell.spawn("lockstock run a --ttl 1h --hold-at-least 5s -- ./job j");
    shell.started("j").await;
    run.signal(Signal::SIGTERM);
    ended(run).await.exits(143);
    assert!(is_locked(&service, "a").await);
    assert_free_after(&service, "a", began, 5).await;
}

#[tokio::test]
async fn an_inner_minimum_outlasts_the_outer_run_and_keeps_no_pipe_open() {
    let (shell, service) = Shell::start().await;
    let began = Instant::now();
    let line =
        "lockstock run a --ttl 1h -- lockstock run a --hold-at-least 5s -- true 2>&1 7>&1 | cat";
    shell.run(line).await.ok();
    assert!(is_locked(&service, "a").await);
    assert_free_after(&service, "a", began, 5).await;
}

#[tokio::test]
async fn an_inner_minimum_that_has_passed_leaves_nothing_held() {
    for is_killed in [false, true] {
        let (shell, service) = Shell::start().await;
        let inner = "lockstock run a --hold-at-least 3s -- ./job inner & echo $! > run.pid";
        let run = shell.spawn(&format!("lockstock run a --ttl 1h -- sh -c '{inner}; ./job outer'"));
        shell.started("inner").await;
        if is_killed {
            nix::sys::signal::kill(shell.started("run").await, Signal::SIGKILL).unwrap();
        } else {
            shell.finish("inner");
        }
        let count = async || view(&service, "a").await["holders"][0]["count"].clone();
        eventually("the count is back", async || count().await == 1).await;
        shell.finish("outer");
        ended(run).await.ok();
        assert!(!is_locked(&service, "a").await);
    }
}

#[tokio::test]
async fn a_lease_that_the_command_lengthened_ends_at_the_minimum() {
    let (shell, service) = Shell::start().await;
    let began = Instant::now();
    shell.run("lockstock run a --hold-at-least 3s -- lockstock renew a --ttl 1h").await.ok();
    assert_free_after(&service, "a", began, 3).await;
}
