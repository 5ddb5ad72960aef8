//! `--quiet` hides only that somebody else has the lock.

use super::shell::*;
use crate::support::*;

const CRON: &str = "a --quiet --busy-exit 0";

#[tokio::test]
async fn a_freeze_is_said_and_a_holder_is_not() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "a").await;
    let lines =
        ["0", "300ms"].map(|wait| format!("lockstock run {CRON} --wait {wait} -- touch ran"));
    for line in &lines {
        assert_eq!(shell.run(line).await.exits(0).stderr, "");
    }
    shell.run("lockstock freeze set a --ttl 1h --reason audit").await.ok();
    for line in &lines {
        shell.run(line).await.exits(0).says("frozen until").says("audit");
    }
    vacate(&service, "a").await;
    shell.run(&format!("lockstock acquire {CRON} --wait 0")).await.exits(0).says("audit");
    assert!(!shell.has("ran"));

    let run = shell.spawn(&format!("lockstock run {CRON} -- true"));
    eventually("it is said", async || run.stderr().contains("audit")).await;
    shell.run("lockstock freeze delete a").await.ok();
    assert_eq!(ended(run).await.exits(0).stderr.lines().count(), 1);
}

#[tokio::test]
async fn a_halt_is_said_while_the_wait_goes_on() {
    let redis = Redis::start().await;
    let service = Service::on(&redis).await;
    let shell = Shell::new(service.url());
    shell.run("lockstock stock set mug 3").await.ok();
    occupy(&service, "a").await;
    let waiter = format!("lockstock run {CRON} -- true");
    let mut runs = vec![shell.spawn(&waiter), shell.spawn("lockstock run a -- true")];
    until_waiting(&service, "a", 2).await;
    redis.run(&["FLUSHALL"]).await;
    runs.push(shell.spawn(&waiter));
    let sale = shell.spawn("lockstock stock decrement mug --retry-for 5m");
    for process in runs.iter().chain([&sale]) {
        eventually("it is said", async || process.stderr().contains("is halted")).await;
    }
    shell.run("lockstock resume").await.ok();
    for run in runs {
        assert_eq!(ended(run).await.exits(0).stderr.matches("is halted").count(), 1);
    }
}

#[tokio::test]
async fn an_outage_is_said_while_the_wait_goes_on() {
    let (shell, _service, proxy) = Shell::behind_proxy().await;
    proxy.refuse();
    let run = shell.spawn(&format!("lockstock run {CRON} --wait 5m -- true"));
    eventually("it is said", async || run.stderr().contains("no answer from")).await;
    proxy.heal();
    assert_eq!(ended(run).await.exits(0).stderr.lines().count(), 1);
}
