//! `lockstock run` inside `lockstock run`.

use super::shell::*;
use crate::support::*;

#[tokio::test]
async fn an_inner_run_reenters_what_any_enclosing_run_holds() {
    let (shell, service) = Shell::start().await;
    shell.script("inner", "#!/bin/sh\nlockstock run a b c --wait 0 -- ./job inner && ./job after");
    let run = shell.spawn("lockstock run a -- lockstock run b -- ./inner");
    let counts = async || {
        let mut counts = Vec::new();
        for name in ["a", "b", "c"] {
            counts.push(view(&service, name).await["holders"][0]["count"].as_u64());
        }
        counts
    };
    shell.started("inner").await;
    assert_eq!(counts().await, [Some(2), Some(2), Some(1)]);
    shell.finish("inner");
    shell.started("after").await;
    assert_eq!(counts().await, [Some(1), Some(1), None]);
    shell.finish("after");
    ended(run).await.ok();
    assert_eq!(counts().await, [None; 3]);
}

#[tokio::test]
async fn siblings_are_strangers_on_any_other_name() {
    let (shell, _service) = Shell::start().await;
    shell.script(
        "siblings",
        "#!/bin/sh
        lockstock run a b -- ./job first &
        until [ -e first.pid ]; do sleep 0.05; done
        lockstock run a b --wait 0 -- true; echo $?
        lockstock acquire c > /dev/null; lockstock acquire c --wait 0; echo $?
        touch first.go; wait",
    );
    assert_eq!(shell.run("lockstock run a -- ./siblings").await.ok(), "75\n75\n");
}

#[tokio::test]
async fn a_script_that_locks_for_itself_does_not_free_the_enclosing_hold() {
    let (shell, service) = Shell::start().await;
    let run = shell
        .spawn("lockstock run a -- sh -c 'lockstock acquire a && lockstock release a && ./job j'");
    shell.started("j").await;
    assert!(is_locked(&service, "a").await);
    shell.finish("j");
    ended(run).await.says("left to the enclosing run").ok();
    assert!(!is_locked(&service, "a").await);
}

#[tokio::test]
async fn a_hold_that_an_inner_run_left_behind_is_reported() {
    let (shell, _service) = Shell::start().await;
    let line = "lockstock run a -- lockstock run a --hold-at-least 5s -- true";
    shell.run(line).await.says("a stays held").ok();
}

#[tokio::test]
async fn a_writer_may_read_but_a_reader_may_not_write() {
    let (shell, service) = Shell::start().await;
    let line =
        "lockstock run a -- sh -c 'lockstock run a --shared -- true && lockstock status a --json'";
    let holder = &shell.run(line).await.json()["holders"][0];
    assert_eq!((&holder["mode"], &holder["count"]), (&json!("exclusive"), &json!(1)));
    let line = "lockstock run a --shared -- lockstock run a -- touch ran";
    shell.run(line).await.exits(69).says("cannot be upgraded");
    assert!(!shell.has("ran") && !is_locked(&service, "a").await);
}

#[tokio::test]
async fn a_hold_that_has_ended_is_not_reentered() {
    let (shell, service) = Shell::start().await;
    shell.run("lockstock run a -- printenv LOCKSTOCK_HELD > held").await.ok();
    let _first = shell.spawn(r#"env LOCKSTOCK_HELD="$(cat held)" lockstock run a -- ./job j"#);
    shell.started("j").await;
    shell.run("LOCKSTOCK_HELD=$(cat held) lockstock run a --wait 0 -- true").await.exits(75);
    view(&service, "a").await.has(json!({ "holders": [{ "count": 1 }] }));
}

#[tokio::test]
async fn losing_the_outer_lock_ends_the_inner_command() {
    let (shell, service) = Shell::start().await;
    let run = shell
        .spawn("lockstock run a --ttl 3s -- lockstock run b -- sh -c 'trap \"\" TERM; ./job j'");
    let job = shell.started("j").await;
    evict(&service, "a").await;
    ended(run).await.exits(74);
    assert!(!is_running(job));
}

#[tokio::test]
async fn an_inner_command_does_not_lengthen_the_lease() {
    let (shell, service) = Shell::start().await;
    let inner = "lockstock acquire a --ttl 1h && lockstock run a --ttl 1h -- ./job j";
    let run = shell.spawn(&format!("lockstock run a --ttl 10s -- sh -c '{inner}'"));
    shell.started("j").await;
    let holder = view(&service, "a").await["holders"][0].clone();
    assert!(holder["count"] == 2 && holder["ttl_ms"].as_u64().unwrap() <= 10_000, "{holder}");
    shell.finish("j");
    ended(run).await.ok();
}

#[tokio::test]
async fn a_killed_inner_run_gives_its_count_back() {
    let (shell, service) = Shell::start().await;
    let inner = "lockstock run a -- ./job inner & echo $! > run.pid; ./job outer";
    let run = shell.spawn(&format!("lockstock run a --ttl 10m -- sh -c '{inner}'"));
    let job = shell.started("inner").await;
    nix::sys::signal::kill(shell.started("run").await, Signal::SIGKILL).unwrap();
    let count = async || view(&service, "a").await["holders"][0]["count"].clone();
    eventually("the count is back", async || count().await == 1).await;
    assert!(!is_running(job));
    shell.finish("outer");
    ended(run).await.ok();
    assert!(!is_locked(&service, "a").await);
}

#[tokio::test]
async fn a_run_reenters_what_acquire_took_with_its_token() {
    let (shell, service) = Shell::start().await;
    let run = async |line| shell.run(&format!("export LOCKSTOCK_TOKEN=job-1; {line}")).await;
    let fence = run("lockstock acquire a --ttl 10m --json").await.json()["fence"].clone();
    assert_eq!(run("lockstock run a b --wait 0 -- printenv LOCKSTOCK_FENCE").await.json(), fence);
    view(&service, "a").await.has(json!({ "holders": [{ "count": 1, "fence": fence }] }));
    assert!(!is_locked(&service, "b").await);

    // A name that the token does not hold is not taken with it, so two runs exclude each other.
    let first = shell.spawn("env LOCKSTOCK_TOKEN=job-1 lockstock run b -- ./job j");
    shell.started("j").await;
    run("lockstock run b --wait 0 -- true").await.exits(75);
    shell.finish("j");
    ended(first).await.ok();
}
