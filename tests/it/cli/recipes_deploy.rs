//! The recipes for deploys: curl, the GitHub action and the GitLab jobs.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::ci::{github_step, gitlab_job};
use super::shell::*;
use crate::support::*;

/// The steps of the workflow that acquire and release.
const ACQUIRE: usize = 1;
const RELEASE: usize = 3;

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_alone_keeps_its_place_behind_a_proxy() {
    let key = "a-key-that-is-long-enough";
    let running = Service::launch().args(["--api-key", key]).start().await;
    let (service, proxy) = (running.with_api_key(key), Proxy::to(running.address()).await);
    proxy.cut_idle_after(Duration::from_millis(500));
    let shell = Shell::new(&proxy.http_url());
    shell.run("deploy-with-curl.sh touch ran").await.exits(69).says("401");

    occupy(&service, "deploy").await;
    let mut deploy =
        shell.spawn(&format!("env LOCKSTOCK_API_KEY={key} deploy-with-curl.sh ./job j"));
    until_waiting(&service, "deploy", 1).await;
    let later = service.post("/locks/deploy").form("wait=1m").spawn();
    until_waiting(&service, "deploy", 2).await;
    sleep_ms(2000).await;
    vacate(&service, "deploy").await;
    shell.started("j").await;
    deploy.signal(Signal::SIGTERM);
    sleep_ms(300).await;
    assert!(!later.is_answered(), "the lock was freed under the deploy");
    shell.finish("j");
    ended(deploy).await.exits(1);
    later.await.ok();
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn matrix_jobs_take_turns_with_the_github_action() {
    let (shell, service) = Shell::start().await;
    let acquire = |job| github_step(&shell, service.url(), job, ACQUIRE);
    let release = async |job| {
        ended(Process::spawn(&mut github_step(&shell, service.url(), job, RELEASE))).await
    };
    ended(Process::spawn(&mut acquire("one"))).await.ok();
    let holder = view(&service, "deploy").await["holders"][0].clone();
    assert_eq!(shell.read("one/output"), format!("fence={}\n", holder["fence"]));
    assert_eq!(holder["owner"], "https://hub.example/o/r/actions/runs/7");

    ended(Process::spawn(acquire("hasty").env("WAIT_SECONDS", "1"))).await.exits(1);
    release("hasty").await.ok();
    view(&service, "deploy").await.has(json!({ "waiter_count": 0 }));

    let second = Process::spawn(&mut acquire("two"));
    until_waiting(&service, "deploy", 1).await;
    release("one").await.ok();
    ended(second).await.ok();
    release("one").await.exits(1);
    release("two").await.ok();
    assert!(!is_locked(&service, "deploy").await);
}

#[tokio::test]
async fn gitlab_jobs_take_turns_whatever_their_before_script() {
    let (shell, service) = Shell::start().await;
    shell.script("deploy.sh", "#!/bin/sh\nexec ./job $CI_PIPELINE_IID");
    let first = Process::spawn(&mut gitlab_job(&shell, "deploy", 1));
    shell.started("1").await;
    let second = Process::spawn(&mut gitlab_job(&shell, "deploy", 2));
    until_waiting(&service, "deploy", 1).await;
    assert!(!shell.has("2.pid"));
    for (name, job) in [("1", first), ("2", second)] {
        shell.finish(name);
        ended(job).await.ok();
    }
    assert!(!is_locked(&service, "deploy").await);
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn an_evicted_waiter_does_not_deploy() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "deploy").await;
    let evicted = async |waiter: Process| {
        until_waiting(&service, "deploy", 1).await;
        let id = view(&service, "deploy").await["waiters"][0]["id"].clone();
        service.post("/locks/deploy/evict").json(json!({ "id": id })).await.ok();
        ended(waiter).await
    };
    evicted(shell.spawn("deploy-with-curl.sh touch ran")).await.exits(69).says("409");
    let step = |index| Process::spawn(&mut github_step(&shell, service.url(), "run", index));
    assert!(evicted(step(ACQUIRE)).await.exits(1).stdout.contains("::error::Refused"));
    ended(step(RELEASE)).await.ok();
    assert!(!shell.has("ran"));
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_curl_recipe_leaves_the_queue_at_once_on_a_signal() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "deploy").await;
    let mut deploy = shell.spawn("deploy-with-curl.sh touch ran");
    until_waiting(&service, "deploy", 1).await;
    let signalled = Instant::now();
    deploy.signal(Signal::SIGTERM);
    ended(deploy).await.exits(1);
    assert!(signalled.elapsed() < Duration::from_secs(10), "it sat out a request of 20 s");
    view(&service, "deploy").await.has(json!({ "waiter_count": 0 }));
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn a_recipe_does_not_release_a_later_hold_of_its_token() {
    let (shell, service) = Shell::start().await;
    let replace_hold = async |text: String, before_token: &str| {
        let token = text.split_once(before_token).unwrap().1.lines().next().unwrap();
        evict(&service, "deploy").await;
        service.post("/locks/deploy").token(token).await.ok();
    };
    let deploy = shell.spawn(&format!("bash -x {ROOT}/examples/deploy-with-curl.sh ./job j"));
    shell.started("j").await;
    replace_hold(deploy.stderr(), "+ token=").await;
    shell.finish("j");
    ended(deploy).await.says("\nnot released").ok();
    assert!(is_locked(&service, "deploy").await);
    evict(&service, "deploy").await;

    let step = |index| Process::spawn(&mut github_step(&shell, service.url(), "hub", index));
    ended(step(ACQUIRE)).await.ok();
    replace_hold(shell.read("hub/env"), "LOCKSTOCK_JOB_TOKEN=").await;
    ended(step(RELEASE)).await.exits(1);
    assert!(is_locked(&service, "deploy").await);
}

ignored_on_every_store!(only_the_hotfix_and_the_newest_pipeline_deploy);

async fn only_the_hotfix_and_the_newest_pipeline_deploy(start: impl AsyncFn() -> Deployment) {
    let deployment = &start().await;
    let (service, shell) = (&deployment.b, Shell::new(deployment.a.url()));
    shell.script("deploy.sh", "#!/bin/sh\necho $CI_PIPELINE_IID$LOCK_SEQUENCE >> deployed");
    let pipeline = |number: u32| match number % 3 {
        0 => Process::spawn(&mut gitlab_job(&shell, "deploy", number)),
        1 => {
            let mut step = github_step(&shell, service.url(), &format!("hub{number}"), ACQUIRE);
            Process::spawn(step.env("SEQUENCE", number.to_string()))
        }
        _ => shell.spawn(&format!("env LOCK_SEQUENCE={number} deploy-with-curl.sh ./deploy.sh")),
    };

    shell.run("lockstock freeze set deploy --ttl 1h --reason 'Black Friday'").await.ok();
    let mut pipelines = Vec::new();
    for number in 1..=5 {
        pipelines.push(pipeline(number));
        let waits = async || view(service, "deploy").await["waiters"][0]["sequence"] == number;
        eventually("the pipeline waits", waits).await;
    }
    let newest = pipelines.pop().unwrap();
    for older in pipelines {
        let older = ended(older).await.exits(76);
        assert!(format!("{older:?}").contains("Black Friday"), "{older:?}");
    }
    ended(Process::spawn(&mut gitlab_job(&shell, "hotfix", 99))).await.ok();
    assert_eq!(shell.read("deployed"), "99\n");
    shell.run("lockstock freeze delete deploy").await.ok();
    ended(newest).await.says("Black Friday").ok();
    ended(pipeline(3)).await.exits(76);
    assert_eq!(shell.read("deployed"), "99\n5\n");

    // The default is about twice what the store keeps of names without a history.
    let other_events = std::env::var("OTHER_EVENTS").map_or(30_000, |count| count.parse().unwrap());
    make_other_events(deployment, other_events).await;
    let history = shell.run("lockstock events deploy --since 7d --json").await.json();
    let events = history["items"].as_array().unwrap();
    let story = events.iter().rev().map(|event| {
        let parts = ["type", "sequence", "reason"].map(|field| &event[field]);
        let parts = parts.iter().filter(|part| !part.is_null()).map(|part| part.to_string());
        parts.collect::<Vec<_>>().join(" ").replace('"', "")
    });
    let mut story: Vec<String> = story.collect();
    assert_eq!(story.split_off(9), ["granted", "released", "granted 5", "released"]);
    // One pipeline leaves in the same step as the next one joins.
    story.sort();
    let left = (1..=4).map(|number| format!("left {number} outdated"));
    assert_eq!(story, left.chain((1..=5).map(|it| format!("queued {it}"))).collect::<Vec<_>>());
    let (hotfix, newest) = (&events[3], &events[1]);
    assert_eq!(hotfix["owner"], "https://lab.example/hotfix/99");
    assert_eq!(hotfix["override_freeze"], true);
    assert!(newest["waited_ms"].as_u64().unwrap() > 0, "{newest}");
}

/// Acquires and releases other locks, from enough callers to share the store's batches.
async fn make_other_events(deployment: &Deployment, count: usize) {
    const CALLERS: usize = 48;
    const NAMES: usize = 4;
    let caller = async |caller: usize| {
        let names: Vec<_> = (0..NAMES).map(|name| format!("other-{caller}-{name}")).collect();
        let (service, names) = (deployment.via(caller), json!({ "names": names }));
        for round in 0..count.div_ceil(CALLERS * 2 * NAMES) {
            let token = format!("round-{round}");
            service.post("/multi-locks").json(names.clone()).token(&token).await.ok();
            service.post("/multi-locks/release").json(names.clone()).token(&token).await.ok();
        }
    };
    join_all((0..CALLERS).map(caller)).await;
}
