//! `lockstock run` before the command starts.

use super::shell::*;
use crate::support::*;

/// The tests themselves may have been started with SIGHUP ignored.
const WITHOUT_NOHUP: &str = "perl -e '$SIG{HUP} = q(DEFAULT); exec @ARGV'";

#[tokio::test]
async fn a_busy_lock_is_75_and_leaves_nothing_taken() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "b").await;
    shell.run("lockstock run b --wait 0 -- touch ran").await.exits(75).says("held by other");
    shell.run("lockstock run a b c --wait 300ms -- touch ran").await.exits(75).says("b is busy");
    shell.run("lockstock run b --wait 0 --busy-exit 0 -- touch ran").await.ok();
    assert!(!shell.has("ran") && !is_locked(&service, "a").await);
    view(&service, "b").await.has(json!({ "waiter_count": 0 }));
}

#[tokio::test]
async fn an_absent_service_is_69_and_never_busy() {
    let nobody = Port::claim();
    let shell = Shell::new(&format!("http://user:secret@{}", nobody.address()));
    for wait in ["", "--wait 0", "--wait 300ms"] {
        let line = format!("lockstock run a {wait} --retry-for 100ms --busy-exit 0 -- touch ran");
        let run = shell.run(&line).await.exits(69).says("no answer from");
        assert!(!run.stderr.contains("secret"));
    }
    assert!(!shell.has("ran"));
}

#[tokio::test]
async fn a_signal_gives_up_the_place_and_the_other_names() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "b").await;
    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        let mut run = shell.spawn(&format!("{WITHOUT_NOHUP} lockstock run a b -- touch ran"));
        until_waiting(&service, "b", 1).await;
        run.signal(signal);
        ended(run).await.exits(128 + signal as i32).says("waiting for b: held by other");
        view(&service, "b").await.has(json!({ "waiter_count": 0 }));
        assert!(!shell.has("ran") && !is_locked(&service, "a").await);
    }
}

#[tokio::test]
async fn a_proxy_that_cuts_idle_requests_costs_no_place() {
    let (shell, service, proxy) = Shell::behind_proxy().await;
    proxy.cut_idle_after(std::time::Duration::from_millis(400));
    occupy(&service, "b").await;
    let run = shell.spawn("lockstock run a b -- touch ran");
    until_waiting(&service, "b", 1).await;
    let later = service.post("/locks/b").form("wait=1m").spawn();
    until_waiting(&service, "b", 2).await;
    sleep_ms(1500).await;
    vacate(&service, "b").await;
    later.await.ok();
    assert!(shell.has("ran"), "a later waiter was served first");
    ended(run).await.ok();
}

#[tokio::test]
async fn a_restart_costs_neither_the_lock_nor_the_place() {
    for stop in [Signal::SIGTERM, Signal::SIGKILL] {
        let (shell, mut service) = Shell::start().await;
        let mut runs = vec![shell.spawn("lockstock run a -- ./job holder")];
        shell.started("holder").await;
        for n in 1..=3 {
            runs.push(shell.spawn(&format!("lockstock run a -- sh -c 'echo {n} >> order'")));
            until_waiting(&service, "a", n).await;
        }
        // The first waiter is the last to come back.
        runs[1].signal(Signal::SIGSTOP);
        service.signal(stop);
        service.process.exit().await;
        service.restart().await;
        shell.finish("holder");
        ended(runs.remove(0)).await.ok();
        sleep_ms(1000).await;
        runs[0].signal(Signal::SIGCONT);
        for run in runs {
            ended(run).await.ok();
        }
        assert_eq!(shell.read("order"), "1\n2\n3\n", "after {stop}");
    }
}

#[tokio::test]
async fn a_wait_longer_than_the_lease_keeps_the_names_already_taken() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "b").await;
    let run = shell.spawn("lockstock run a b --ttl 2s -- sh -c 'echo $LOCKSTOCK_FENCE'");
    until_waiting(&service, "b", 1).await;
    let fence = view(&service, "a").await["holders"][0]["fence"].clone();
    sleep_ms(2500).await;
    vacate(&service, "b").await;
    assert_eq!(ended(run).await.json(), fence);
}

#[tokio::test]
async fn a_name_lost_during_the_wait_is_taken_again() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "b").await;
    let run = shell.spawn("lockstock run a b -- touch ran");
    until_waiting(&service, "b", 1).await;
    evict(&service, "a").await;
    occupy(&service, "a").await;
    vacate(&service, "b").await;
    until_waiting(&service, "a", 1).await;
    assert!(!shell.has("ran") && !is_locked(&service, "b").await);
    vacate(&service, "a").await;
    ended(run).await.says("starting over").ok();
}

#[tokio::test]
async fn opposite_orders_do_not_deadlock() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "a").await;
    let runs =
        ["a b", "b a", "b a b"].map(|names| shell.spawn(&format!("lockstock run {names} -- true")));
    until_waiting(&service, "a", 3).await;
    vacate(&service, "a").await;
    for run in runs {
        ended(run).await.ok();
    }
}

#[tokio::test]
async fn an_evicted_waiter_does_not_come_back() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "a").await;
    let run = shell.spawn("lockstock run a --busy-exit 0 -- touch ran");
    until_waiting(&service, "a", 1).await;
    let id = view(&service, "a").await["waiters"][0]["id"].clone();
    shell.run(&format!("lockstock evict a --id {id}")).await.ok();
    ended(run).await.exits(69);
    assert!(!shell.has("ran"));
}

#[tokio::test]
async fn redlock_serves_all_but_slots() {
    let nodes = futures_util::future::join_all([(); 3].map(|()| Redis::start())).await;
    let flags = nodes.iter().flat_map(|node| ["--redlock-url".into(), node.url()]);
    let service = Service::launch().redis(&nodes[0].url()).args(flags).start().await;
    let shell = Shell::new(service.url());

    occupy(&service, "a").await;
    let run = shell.spawn("lockstock run a b -- sh -c 'lockstock run a -- touch ran; ./job j'");
    eventually("it waits", async || run.stderr().contains("waiting for a")).await;
    sleep_ms(300).await;
    vacate(&service, "a").await;
    shell.started("j").await;
    assert!(shell.has("ran"));
    assert!(is_locked(&service, "a").await, "the inner run released the outer one's lock");
    shell.finish("j");
    ended(run).await.ok();
    assert!(!is_locked(&service, "a").await);

    shell.run("lockstock run a --shared -- lockstock run a -- true").await.exits(69);
    shell.run("lockstock run a --slots 2 -- true").await.exits(69).says("slots");
}
