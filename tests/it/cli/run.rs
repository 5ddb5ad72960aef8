//! `lockstock run` when nothing goes wrong with the lock.

use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;

use super::shell::*;
use crate::support::*;

on_every_store!(runs_exclude_each_other);

async fn runs_exclude_each_other(deployment: &Deployment) {
    let shell = Shell::new(deployment.a.url());
    shell.write("count", "0");
    shell.script("add", "#!/bin/sh\nn=$(cat count); sleep 0.05; echo $((n + 1)) > count; echo $LOCKSTOCK_FENCE >> fences");
    let spawn =
        |n| shell.spawn(&format!("lockstock run n --url {} -- ./add", deployment.via(n).url()));
    for run in (0..8).map(spawn).collect::<Vec<_>>() {
        ended(run).await.ok();
    }
    assert_eq!(shell.read("count"), "8\n");
    let fences: Vec<u64> = shell.read("fences").lines().map(|line| line.parse().unwrap()).collect();
    assert!(fences.is_sorted_by(|a, b| a < b), "{fences:?}");
}

#[tokio::test]
async fn the_command_keeps_its_streams_arguments_and_status() {
    let (shell, service) = Shell::start().await;
    let piped =
        shell.run("echo in | lockstock run a -- sh -c 'cat; echo err >&2; exit 7'").await.exits(7);
    assert_eq!((piped.stdout.as_str(), piped.stderr.as_str()), ("in\n", "err\n"));
    let arguments = shell.run("lockstock run a -- printf '[%s]' --ttl '' -- 'a b' '$HOME'").await;
    assert_eq!(arguments.ok(), "[--ttl][][--][a b][$HOME]");
    assert_eq!(shell.run("lockstock run a -- sh -c 'echo three >&3' 3>&1").await.ok(), "three\n");
    assert_eq!(shell.run("lockstock run a -- yes | head -1").await.ok(), "y\n");
    shell.run("lockstock run a -- sh -c 'kill -9 $$'").await.exits(137);
    shell.run("lockstock run a -- ./missing").await.exits(127).says("cannot run ./missing");
    shell.run("lockstock run a -- ./script.txt").await.exits(126);
    assert!(!is_locked(&service, "a").await);
}

#[tokio::test]
async fn the_command_sees_its_grant() {
    let (shell, service) = Shell::start().await;
    let run = shell.spawn(
        "lockstock run 'org/repo 库存' a -- sh -c 'echo $LOCKSTOCK_TOKEN $LOCKSTOCK_FENCE ${LOCKSTOCK_SLOT-none} > seen; echo $LOCKSTOCK_FENCES; ./job j'",
    );
    shell.started("j").await;
    let seen = shell.read("seen");
    let [token, fence, slot] = rows(&seen)[0][..] else { panic!("{seen}") };
    let first = service.get(format!("/locks/{}", encode("org/repo 库存"))).token(token).await;
    let holder = &first["holders"][0];
    assert_eq!(
        (&holder["mine"], holder["fence"].to_string().as_str(), slot),
        (&json!(true), fence, "none")
    );
    assert!(
        holder["owner"].as_str().unwrap().ends_with(&format!(" pid {}", run.pid())),
        "{holder}"
    );
    let second = view(&service, "a").await;
    shell.finish("j");
    let fences = json!({ "org/repo 库存": holder["fence"], "a": second["holders"][0]["fence"] });
    assert_eq!(ended(run).await.json(), fences);
}

#[tokio::test]
async fn the_owner_is_the_ci_job() {
    let (shell, _service) = Shell::start().await;
    let github = "GITHUB_SERVER_URL=https://hub.example GITHUB_REPOSITORY=o/r GITHUB_RUN_ID=7";
    for (variables, owner) in [
        (github, "https://hub.example/o/r/actions/runs/7"),
        ("CI_JOB_URL=https://lab.example/jobs/8", "https://lab.example/jobs/8"),
    ] {
        let line = format!("{variables} lockstock run a -- lockstock status a --json");
        assert_eq!(shell.run(&line).await.json()["holders"][0]["owner"], owner);
    }
}

#[tokio::test]
async fn readers_share() {
    let (shell, _service) = Shell::start().await;
    let _reader = shell.spawn("lockstock run a --shared -- ./job j");
    shell.started("j").await;
    shell.run("lockstock run a --shared --wait 0 -- true").await.ok();
    shell.run("lockstock run a --wait 0 -- true").await.exits(75);
    shell.run("lockstock run a --slots 2 -- true").await.exits(69).says("slots");
}

#[tokio::test]
async fn the_lock_outlasts_the_cleanup_after_a_signal() {
    let (shell, service) = Shell::start().await;
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let script = format!(
            "trap \"echo got >> {signal}; kill \\$!\" INT TERM; ./job work{signal} & wait; ./job cleanup{signal}; exit 3"
        );
        let mut run = shell.spawn(&format!("lockstock run a -- sh -c '{script}'"));
        shell.started(&format!("work{signal}")).await;
        run.signal(signal);
        shell.started(&format!("cleanup{signal}")).await;
        assert!(is_locked(&service, "a").await);
        shell.finish(&format!("cleanup{signal}"));
        ended(run).await.exits(3);
        assert_eq!(shell.read(signal.as_str()), "got\n");
        assert!(!is_locked(&service, "a").await);
    }
}

#[tokio::test]
async fn the_lock_outlasts_the_workers_of_a_cancelled_script() {
    let (shell, service) = Shell::start().await;
    shell.script("worker", "#!/bin/sh\ntrap './job cleanup; exit' TERM\n./job work");
    let run = shell
        .spawn("lockstock run a --kill-after 1m -- sh -c 'echo $$ > script.pid; ./worker; true'");
    let (script, _) = (shell.started("script").await, shell.started("work").await);
    killpg(Pid::from_raw(run.pid().cast_signed()), Signal::SIGTERM).unwrap();
    shell.started("cleanup").await;
    eventually("the script has ended", async || !is_running(script)).await;
    sleep_ms(200).await;
    assert!(is_locked(&service, "a").await);
    shell.finish("cleanup");
    ended(run).await.exits(143);
    assert!(!is_locked(&service, "a").await);
}

#[tokio::test]
async fn a_command_that_is_killed_leaves_no_worker_behind() {
    let (shell, _service) = Shell::start().await;
    let run = shell
        .spawn("lockstock run a --kill-after 1s -- sh -c 'echo $$ > script.pid; ./job work; true'");
    let (script, worker) = (shell.started("script").await, shell.started("work").await);
    kill(script, Signal::SIGKILL).unwrap();
    ended(run).await.exits(137);
    assert!(!is_running(worker));
}

#[tokio::test]
async fn what_a_command_starts_on_purpose_lives_on() {
    let (shell, service) = Shell::start().await;
    shell.run("lockstock run a -- sh -c 'sleep 30 & echo $! > daemon.pid'").await.ok();
    let daemon = shell.started("daemon").await;
    assert!(is_running(daemon) && !is_locked(&service, "a").await);
    kill(daemon, Signal::SIGKILL).unwrap();
}

#[tokio::test]
async fn nohup_reaches_the_command() {
    let (shell, _service) = Shell::start().await;
    let run = shell.spawn("nohup lockstock run a -- ./job j");
    let job = shell.started("j").await;
    killpg(Pid::from_raw(run.pid().cast_signed()), Signal::SIGHUP).unwrap();
    kill(job, Signal::SIGHUP).unwrap();
    shell.finish("j");
    ended(run).await.ok();
}

#[tokio::test]
async fn hold_at_least_leaves_the_lease_to_run_out() {
    let (shell, service) = Shell::start().await;
    shell.run("lockstock run long --hold-at-least 5m -- false").await.exits(1);
    let left = view(&service, "long").await["holders"][0]["ttl_ms"].as_u64().unwrap();
    assert!((260_000..=300_000).contains(&left), "{left}");

    // The default lease of 30 s must not stretch a shorter hold.
    let short =
        shell.run("lockstock run short --hold-at-least 5s -- lockstock status short --json").await;
    assert!(short.json()["holders"][0]["ttl_ms"].as_u64().unwrap() <= 5000);

    shell.run("lockstock run over --ttl 1m --hold-at-least 100ms -- sleep 0.2").await.ok();
    shell.run("lockstock run over --hold-at-least 5m -- ./missing").await.exits(127);
    assert!(!is_locked(&service, "over").await);
}

#[tokio::test]
async fn bad_usage_runs_nothing() {
    let (shell, _service) = Shell::start().await;
    for (flags, words) in [
        ("a --ttl 30", "30s or 30ms"),
        ("a --ttl 1ms", "ttl"),
        ("a --wait soon", "such as 500ms"),
        ("a --wait 999999999999h", "30d"),
        ("''", "1 to 256 bytes"),
        ("..", "not . or .."),
        ("a b --slots 2", "one name"),
        ("a --url redis://127.0.0.1", "service's address"),
    ] {
        shell.run(&format!("lockstock run {flags} -- touch ran")).await.exits(2).says(words);
    }
    shell.run("lockstock run a touch ran").await.exits(2).says("-- <COMMAND>");
    assert!(!shell.has("ran"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_that_a_real_time_signal_ends_frees_the_lock() {
    let (shell, service) = Shell::start().await;
    shell.run("lockstock run a -- bash -c 'kill -40 $$'").await.exits(168);
    assert!(!is_locked(&service, "a").await);
}
