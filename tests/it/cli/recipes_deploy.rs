//! The recipes for deploys: curl, the GitHub action and the GitLab jobs.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::ci::{Ci, LOCK};
use super::shell::*;
use crate::support::*;

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_alone_keeps_its_place_behind_a_proxy() {
    let key = "a-key-that-is-long-enough";
    let running = Service::launch().args(["--api-key", key]).start().await;
    let (service, proxy) = (running.with_api_key(key), Proxy::to(running.address()).await);
    proxy.cut_idle_after(Duration::from_millis(500));
    let shell = Shell::new(&proxy.http_url());
    shell.run("LOCK_NAME=deploy deploy-with-curl.sh touch ran").await.exits(69).says("401");

    occupy(&service, "deploy").await;
    let mut deploy = shell.spawn(&format!(
        "env LOCK_NAME=deploy LOCKSTOCK_API_KEY={key} deploy-with-curl.sh ./job j"
    ));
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
async fn gitlab_jobs_take_turns_whatever_their_before_script() {
    let ci = Ci::embedded().await;
    ci.shell.script("deploy.sh", "#!/bin/sh\nexec ./job $CI_PIPELINE_IID");
    let first = Process::spawn(&mut ci.gitlab_job("deploy", 1));
    ci.shell.started("1").await;
    // The lease outlasts a failover of the store.
    assert!(view(&ci.admin, LOCK).await["holders"][0]["ttl_ms"].as_u64() > Some(90_000));
    let second = Process::spawn(&mut ci.gitlab_job("deploy", 2));
    until_waiting(&ci.admin, LOCK, 1).await;
    assert!(!ci.shell.has("2.pid"));
    for (name, job) in [("1", first), ("2", second)] {
        ci.shell.finish(name);
        ended(job).await.ok();
    }
    assert!(!is_locked(&ci.admin, LOCK).await);
}

#[tokio::test]
#[ignore = "needs curl and Node.js"]
async fn an_evicted_waiter_does_not_deploy() {
    let ci = Ci::embedded().await;
    occupy(&ci.admin, LOCK).await;
    for mut job in
        [ci.curl_job(1, &["./deploy.sh"]), ci.github_step(2, false), ci.gitlab_job("deploy", 3)]
    {
        let waiter = Process::spawn(&mut job);
        until_waiting(&ci.admin, LOCK, 1).await;
        let id = view(&ci.admin, LOCK).await["waiters"][0]["id"].clone();
        ci.lockstock(&format!("evict {LOCK} --id {id}")).await.ok();
        ended(waiter).await.exits(69);
    }
    assert!(!ci.shell.has("deployed"));
}

#[tokio::test]
#[ignore = "needs curl and Node.js"]
async fn a_recipe_leaves_the_queue_at_once_on_a_signal() {
    let ci = Ci::embedded().await;
    occupy(&ci.admin, LOCK).await;
    for (mut job, status) in
        [(ci.curl_job(1, &["./deploy.sh"]), 1), (ci.github_step(2, false), 130)]
    {
        let mut waiter = Process::spawn(&mut job);
        until_waiting(&ci.admin, LOCK, 1).await;
        let signalled = Instant::now();
        waiter.signal(Signal::SIGTERM);
        ended(waiter).await.exits(status);
        assert!(signalled.elapsed() < Duration::from_secs(9), "it sat out its request");
        view(&ci.admin, LOCK).await.has(json!({ "waiter_count": 0 }));
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_curl_recipe_stops_a_deploy_whose_lock_is_lost_and_spares_the_next_hold() {
    let (shell, service) = Shell::start().await;
    let deploy = shell.spawn(&format!(
        "env LOCK_NAME=deploy bash -x {ROOT}/examples/deploy-with-curl.sh ./job j"
    ));
    let job = shell.started("j").await;
    let (trace, first) =
        (deploy.stderr(), view(&service, "deploy").await["holders"][0]["expires_at"].clone());
    let is_renewed = async || view(&service, "deploy").await["holders"][0]["expires_at"] != first;
    eventually("it is renewed", is_renewed).await;
    evict(&service, "deploy").await;
    service
        .post("/locks/deploy")
        .token(trace.split_once("+ token=").unwrap().1.lines().next().unwrap())
        .await
        .ok();
    ended(deploy).await.says("\nthe lock is lost").exits(1);
    assert!(!is_running(job) && is_locked(&service, "deploy").await);
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_curl_recipe_keeps_the_lock_until_the_children_of_a_cancelled_deploy_have_ended() {
    let (shell, service) = Shell::start().await;
    shell.script("deploy.sh", "#!/bin/sh\n(trap '' TERM; exec ./job j) &\nwait");
    let deploy = shell.spawn("env LOCK_NAME=deploy deploy-with-curl.sh ./deploy.sh");
    shell.started("j").await;
    let lease_end = async || view(&service, "deploy").await["holders"][0]["expires_at"].clone();
    shell.run(&format!("kill -TERM -- -{}", deploy.pid())).await.ok();
    let before = lease_end().await;
    eventually("it is still renewed", async || lease_end().await.as_str() > before.as_str()).await;
    shell.finish("j");
    ended(deploy).await.exits(1);
    assert!(!is_locked(&service, "deploy").await);
}

#[tokio::test]
#[ignore = "needs curl and Node.js"]
async fn a_certificate_that_is_not_trusted_fails_a_recipe_at_once() {
    let ci = Ci::embedded().await;
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    ci.shell.write("cert.pem", made.cert.pem());
    ci.shell.write("key.pem", made.signing_key.serialize_pem());
    let (cert, key) = (ci.shell.path("cert.pem"), ci.shell.path("key.pem"));
    let service = Service::launch()
        .env("LOCKSTOCK_TLS_CERT", cert)
        .env("LOCKSTOCK_TLS_KEY", key)
        .unready()
        .start()
        .await;
    let url = format!("https://{}", service.address());
    ended(Process::spawn(ci.curl_job(1, &["true"]).env("LOCKSTOCK_URL", &url)))
        .await
        .says("certificate")
        .exits(69);
    let step =
        ended(Process::spawn(ci.github_step(1, false).env("INPUT_URL", &url))).await.exits(69);
    assert!(step.stdout.contains("::error::TLS failed"), "{step:?}");
}

mod the_gate_holds_and_the_record_tells_the_story {
    use super::{Ci, Deployment};

    macro_rules! on {
        ($($store:ident),+) => {$(
            #[tokio::test]
            #[ignore = "needs curl and Node.js"]
            async fn $store() {
                super::the_gate_holds_and_the_record_tells_the_story(&Ci::start(Deployment::$store).await).await;
            }
        )+};
    }
    on!(embedded, redis, postgres);
}

async fn the_gate_holds_and_the_record_tells_the_story(ci: &Ci) {
    let pipeline = |number: u32| {
        Process::spawn(&mut match number % 3 {
            0 => ci.gitlab_job("deploy", number),
            1 => ci.github_step(number, false),
            _ => ci.curl_job(number, &["./deploy.sh"]),
        })
    };
    let soon =
        humantime::format_rfc3339_millis(std::time::SystemTime::now() + Duration::from_secs(1));
    ci.lockstock(&format!("freeze set prod: --ttl 1h --reason 'Black Friday' --starts-at {soon}"))
        .await
        .ok();
    eventually("it has started", async || !view(&ci.admin, LOCK).await["freeze"].is_null()).await;
    let mut pipelines = Vec::new();
    for number in 1..=5 {
        pipelines.push(pipeline(number));
        let waits = async || view(&ci.admin, LOCK).await["waiters"][0]["sequence"] == number;
        eventually("the pipeline waits", waits).await;
    }
    // The ordinary environment may not pass a freeze.
    ended(Process::spawn(ci.github_step(6, false).env("INPUT_OVERRIDE-FREEZE", "true")))
        .await
        .exits(69);
    ended(Process::spawn(&mut ci.github_step(6, true))).await.ok();
    ci.lockstock("freeze delete prod: --reason 'Black Friday' --note 'sale is over'").await.ok();
    for older in pipelines {
        let older = ended(older).await.exits(76);
        assert!(format!("{older:?}").contains("Black Friday"), "{older:?}");
    }
    ended(pipeline(7)).await.ok();
    ended(Process::spawn(&mut ci.gitlab_job("rollback", 8))).await.ok();
    let retried = ended(pipeline(7)).await.exits(76);
    assert!(retried.stdout.contains("https://lab.example/rollback/8"), "{retried:?}");
    assert_eq!(ci.shell.read("deployed"), "6\n7\n8\n");

    // The default is about twice what the store keeps of names without a history.
    let other_events = std::env::var("OTHER_EVENTS").map_or(30_000, |count| count.parse().unwrap());
    make_other_events(&ci.admin, other_events).await;
    let kinds = "--type frozen,lifted,granted,released";
    let csv = ci.lockstock(&format!("events {LOCK} --since 30d {kinds} --csv")).await.ok();
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let story = reader.records().map(|row| {
        let row = row.unwrap();
        // The type, actor, reason, freeze, note and sequence.
        Vec::from_iter(
            [1, 3, 6, 7, 8, 11].map(|at| &row[at]).into_iter().filter(|it| !it.is_empty()),
        )
        .join(", ")
    });
    assert_eq!(
        Vec::from_iter(story),
        [
            "released, shop-hotfix, exit status 0",
            "granted, shop-hotfix, rollback to v1, 8",
            "released, shop-ci, exit status 0",
            "granted, shop-ci, commit-7, 7",
            "lifted, ops, Black Friday, sale is over",
            "released, shop-hotfix, exit status 0",
            "granted, shop-hotfix, Black Friday, commit-6, 6",
            "frozen, ops, Black Friday",
        ]
    );
    let left = ci.lockstock(&format!("events {LOCK} --type left --json")).await.json();
    assert_eq!(left["items"].as_array().unwrap().len(), 5, "{left}");
    let overrides = ci.lockstock("events --prefix prod: --overrides --json").await.json();
    let subjects = overrides["items"].as_array().unwrap().iter().map(|event| &event["subject"]);
    assert_eq!(Vec::from_iter(subjects), ["repo:acme/shop:environment:hotfix"]);
}

/// Acquires and releases other locks, from enough callers to share the store's batches.
async fn make_other_events(service: &Client, count: usize) {
    const CALLERS: usize = 48;
    const NAMES: usize = 4;
    let caller = async |caller: usize| {
        let names: Vec<_> = (0..NAMES).map(|name| format!("other-{caller}-{name}")).collect();
        let names = json!({ "names": names });
        for round in 0..count.div_ceil(CALLERS * 2 * NAMES) {
            let token = format!("round-{round}");
            service.post("/multi-locks").json(names.clone()).token(&token).await.ok();
            service.post("/multi-locks/release").json(names.clone()).token(&token).await.ok();
        }
    };
    join_all((0..CALLERS).map(caller)).await;
}
