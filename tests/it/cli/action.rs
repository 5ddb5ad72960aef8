//! The GitHub action. The runner signals only its Node.js process: SIGINT, then SIGTERM, and at last SIGKILL.

use super::ci::{Ci, LOCK};
use super::shell::*;
use crate::support::*;

/// Its child ignores SIGTERM, and outlives the shell.
const STUBBORN: &str = "(trap '' TERM; exec ./job j) & wait";

fn step(ci: &Ci, run: &str, ttl: &str) -> Process {
    Process::spawn(ci.github_step(1, false).env("INPUT_RUN", run).env("INPUT_TTL", ttl))
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn jobs_take_turns_and_say_who_is_ahead() {
    let ci = Ci::embedded().await;
    let first = step(&ci, "echo $LOCKSTOCK_FENCE > fence; ./job j; exit 3", "2m");
    ci.shell.started("j").await;
    let fence = view(&ci.admin, LOCK).await["holders"][0]["fence"].to_string();
    assert_eq!(
        [ci.shell.read("fence"), ci.shell.read("output-1")],
        [format!("{fence}\n"), format!("fence={fence}\n")]
    );
    let path = format!("/locks/{}", encode(LOCK));
    let ahead = ci
        .admin
        .post(path)
        .json(json!({"wait": "1m", "ttl": "1s", "owner": "x\n::error::forged"}))
        .spawn();
    until_waiting(&ci.admin, LOCK, 1).await;

    let hasty = ended(Process::spawn(ci.github_step(1, false).env("INPUT_WAIT-SECONDS", "1")))
        .await
        .exits(75);
    let said = "held by https://hub.example/acme/shop/actions/runs/1; ahead of this job: x ::error::forged";
    assert!(hasty.stdout.contains(said), "{hasty:?}");
    let second = step(&ci, "true", "2m");
    until_waiting(&ci.admin, LOCK, 2).await;
    ci.shell.finish("j");
    ended(first).await.exits(3);
    ahead.await.ok();
    ended(second).await.ok();
    assert!(!is_locked(&ci.admin, LOCK).await);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_cancelled_step_frees_the_lock_only_when_its_command_has_stopped() {
    let ci = Ci::embedded().await;
    let mut cancelled = step(&ci, STUBBORN, "2m");
    let job = ci.shell.started("j").await;
    let next = ci.admin.post(format!("/locks/{}?wait=1m", encode(LOCK))).spawn();
    cancelled.signal(Signal::SIGINT);
    next.await.ok();
    assert!(!is_running(job), "the lock was freed under the command");
    ended(cancelled).await.exits(130);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_command_of_a_step_that_is_killed_or_hangs_ends_before_the_lease() {
    for signal in [Signal::SIGKILL, Signal::SIGSTOP] {
        let ci = Ci::embedded().await;
        let mut step = step(&ci, STUBBORN, "5s");
        let job = ci.shell.started("j").await;
        step.signal(signal);
        ci.admin.post(format!("/locks/{}?wait=20s", encode(LOCK))).await.ok();
        assert!(!is_running(job), "the command outlived its lease after {signal}");
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_step_outlasts_its_first_token_and_lease_and_stops_when_it_is_evicted() {
    let ci = Ci::embedded().await;
    ci.issuer.state.lock().life_seconds = 3;
    let first_token =
        ci.deployment.a.with_api_key(&ci.issuer.token(&issuer::github_claims("production")));
    let step = step(&ci, "./job j", "5s");
    let job = ci.shell.started("j").await;
    eventually("that token has expired", async || first_token.get("/whoami").await.status == 401)
        .await;
    let renewed_until = async || view(&ci.admin, LOCK).await["holders"][0]["expires_at"].clone();
    for _ in 0..3 {
        let before = renewed_until().await;
        eventually("it is renewed", async || renewed_until().await.as_str() > before.as_str())
            .await;
    }
    assert!(is_running(job));
    evict(&ci.admin, LOCK).await;
    ended(step).await.exits(74);
    assert!(!is_running(job));
}
