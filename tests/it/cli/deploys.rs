//! Priorities, sequences and freezes.

use super::shell::*;

#[tokio::test]
async fn a_higher_priority_runs_first_and_status_shows_it() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "a").await;
    let mut runs = Vec::new();
    for priority in [-5, 0, 50] {
        let line =
            format!("lockstock run a --priority {priority} -- sh -c 'echo {priority} >> ran'");
        runs.push(shell.spawn(&line));
        until_waiting(&service, "a", runs.len()).await;
    }
    let status = shell.run("lockstock status a").await.ok();
    let priorities: Vec<_> = rows(&status)[5..].iter().map(|row| row[2]).collect();
    assert_eq!(priorities, ["PRIORITY", "50", "0", "-5"], "{status}");
    vacate(&service, "a").await;
    for run in runs {
        ended(run).await.ok();
    }
    assert_eq!(shell.read("ran"), "50\n0\n-5\n");
    shell.run("lockstock run a --priority 101 -- true").await.exits(2);
}

#[tokio::test]
async fn an_older_sequence_is_76_until_it_is_forgotten() {
    let (shell, service) = Shell::start().await;
    let run = async |flags| shell.run(&format!("lockstock run a b {flags} -- touch ran")).await;
    shell.run("lockstock run b --sequence 8 -- true").await.ok();
    run("--sequence 7 --busy-exit 0").await.exits(76).says("8");
    run("--sequence 7 --outdated-exit 0").await.ok();
    shell.run("lockstock acquire b --sequence 7").await.exits(76);
    assert!(!shell.has("ran") && !is_locked(&service, "a").await);
    let status = shell.run("lockstock status b").await.ok();
    assert_eq!(status, "b is free\nhighest sequence granted: 8\n");
    shell.run("lockstock forget-sequence b").await.ok();
    run("--sequence 7").await.ok();
    assert!(shell.has("ran"));
}

#[tokio::test]
async fn a_run_waits_through_a_freeze_and_says_why() {
    let (shell, service) = Shell::start().await;
    shell.run(r"lockstock freeze set prod/ --ttl 1h --reason $'Sale\u202e day'").await.ok();
    let reason = r"Sale\u{202e} day";
    for wait in ["0", "200ms"] {
        let line = format!("lockstock run prod/web --wait {wait} -- touch ran");
        shell.run(&line).await.exits(75).says("frozen until").says(reason);
    }
    let run = shell.spawn("lockstock run prod/web -- touch ran");
    until_waiting(&service, "prod/web", 1).await;
    for line in ["status", "status prod/web", "status --prefix prod/w", "freeze list"] {
        let shown = shell.run(&format!("lockstock {line}")).await.ok();
        assert!(shown.contains(reason), "{line}: {shown}");
    }
    assert!(!shell.run("lockstock status --prefix test/").await.ok().contains(reason));

    shell.run("lockstock run prod/web --override-freeze --wait 0 -- true").await.ok();
    assert!(shell.run("lockstock events prod/web").await.ok().contains("--override-freeze"));
    assert!(!shell.has("ran"));
    shell.run("lockstock freeze delete prod/").await.ok();
    ended(run).await.says(reason).ok();
    assert_eq!(shell.run("lockstock freeze list").await.ok(), "no freezes\n");
}

#[tokio::test]
async fn status_searches_and_finds_the_longest_queues() {
    let (shell, service) = Shell::start().await;
    let mut waiters = Vec::new();
    for (name, count) in [("ci-a", 1), ("ci-b", 2), ("cron", 0)] {
        occupy(&service, name).await;
        let wait = |_| service.post(format!("/locks/{name}")).form("wait=1m").spawn();
        waiters.extend((0..count).map(wait));
        until_waiting(&service, name, count).await;
    }
    for (flags, names) in [
        ("--sort waiters --limit 2", ["ci-b", "ci-a"].as_slice()),
        ("--search ron", &["cron"]),
        ("--search other", &["ci-a", "ci-b", "cron"]),
    ] {
        let status = shell.run(&format!("lockstock status {flags}")).await.ok();
        assert_eq!(rows(&status)[1..].iter().map(|row| row[0]).collect::<Vec<_>>(), names);
    }
    assert_eq!(shell.run("lockstock status --search nobody").await.ok(), "no lock matches\n");
    let totals = shell.run("lockstock status --totals").await.ok();
    assert_eq!(rows(&totals)[1][..5], ["3", "3", "2", "3", "3"], "{totals}");
}

#[tokio::test]
async fn status_shows_the_whole_of_a_long_queue() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "a").await;
    let wait = |_| service.post("/locks/a").form("wait=1m&owner=patient").spawn();
    let _waiters: Vec<_> = (0..120).map(wait).collect();
    until_waiting(&service, "a", 120).await;
    assert_eq!(shell.run("lockstock status a").await.ok().matches("patient").count(), 120);
}
