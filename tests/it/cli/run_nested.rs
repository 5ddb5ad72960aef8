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
    let line = "lockstock run a -- lockstock run a --hold-at-least 1m -- true";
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
