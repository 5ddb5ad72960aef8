//! The command with ID tokens, under freezes, and in the recipes that are built on it.

use super::ci::{Ci, LOCK};
use super::shell::*;
use crate::support::issuer::*;
use crate::support::*;

#[tokio::test]
async fn a_run_that_outlasts_its_first_token_keeps_its_lock() {
    let ci = Ci::embedded().await;
    ci.issuer.state.lock().life_seconds = 3;
    let fresh_token = || ci.issuer.token(&github_claims("production"));
    ci.shell.write("token", fresh_token() + "\n");
    let run = |name: &str, flags: [&str; 2]| {
        let mut command = ci.shell.command("lockstock");
        command.args(["run", &format!("{LOCK}-{name}"), "--ttl=5s"]).args(flags);
        // The nested command gets its own tokens in the same way.
        command.args(["--", "sh", "-c", &format!("./job {name} && lockstock status {LOCK}")]);
        command.env("LOCKSTOCK_API_KEY", "one that a flag overrules");
        Process::spawn(command.envs(ci.issuer.github_variables("production")))
    };
    let runs =
        [run("file", ["--api-key-file", "token"]), run("hub", ["--oidc-audience", "lockstock"])];
    for name in ["file", "hub"] {
        ci.shell.started(name).await;
    }
    // The second round outlasts any lease that a first token renewed.
    for _ in 0..2 {
        let first = ci.deployment.a.with_api_key(&fresh_token());
        eventually("that token has expired", async || {
            ci.shell.write("token", fresh_token());
            first.get("/whoami").await.status == 401
        })
        .await;
    }
    for (name, run) in ["file", "hub"].into_iter().zip(runs) {
        ci.shell.finish(name);
        ended(run).await.ok();
    }
    ci.shell.run("lockstock status --oidc-audience x").await.exits(2).says("id-token: write");
    ci.shell
        .run("lockstock status --api-key x --api-key-file token")
        .await
        .exits(2)
        .says("only one");
}

#[tokio::test]
async fn a_run_of_several_names_holds_none_while_it_waits_for_a_freeze() {
    let (shell, service) = Shell::start().await;
    occupy(&service, "prod:api").await;
    let run = shell.spawn("lockstock run db prod:api --note 'v1, =2+2' -- sh -c 'exit 3'");
    until_waiting(&service, "prod:api", 1).await;
    assert!(is_locked(&service, "db").await);
    shell.run("lockstock freeze set prod: --ttl 1h --reason =sale").await.ok();
    shell.run("lockstock run db --wait 20s -- true").await.ok();
    vacate(&service, "prod:api").await;
    eventually("it says why it waits", async || run.stderr().contains("=sale")).await;
    assert!(!is_locked(&service, "db").await);
    shell.run("lockstock run db prod:api --wait 0 -- true").await.exits(75).says("=sale");

    shell.run("lockstock freeze set prod: --ttl 1h --reason audit").await.ok();
    shell.run("lockstock freeze delete prod:").await.exits(1).says("several freezes");
    assert!(
        shell.run("lockstock freeze delete prod: --reason audit").await.ok().contains("still has")
    );
    shell.run("lockstock freeze delete prod: --all").await.ok();
    ended(run).await.exits(3);
    let csv = shell.run("lockstock events prod:api --csv").await.ok();
    for cell in ["\"exit status 3\"", "\"v1, =2+2\"", "\"'=sale\""] {
        assert!(csv.contains(cell), "{csv}");
    }
}

#[tokio::test]
async fn opentofu_applies_under_the_lock_and_never_an_older_commit() {
    let (shell, service) = Shell::start().await;
    shell.script("tofu", "#!/bin/sh\necho \"$* ${LOCKSTOCK_FENCE:+locked}\" >> calls");
    shell.run("TOFU=./tofu opentofu.sh network 2 -var x=1").await.ok();
    shell.run("TOFU=./tofu opentofu.sh network 1").await.exits(76);
    let calls = shell.read("calls");
    let applies = calls.lines().filter(|line| line.starts_with("apply"));
    assert_eq!(Vec::from_iter(applies), ["apply -input=false -auto-approve -var x=1 locked"]);
    assert!(!is_locked(&service, "network").await);
}

#[tokio::test]
async fn a_standby_takes_over_from_a_leader_and_the_leader_stands_by() {
    let (shell, service) = Shell::start().await;
    let first = shell.spawn("leader.sh scheduler ./job a");
    let leader = shell.started("a").await;
    let mut second = shell.spawn("leader.sh scheduler ./job b");
    until_waiting(&service, "scheduler", 1).await;
    evict(&service, "scheduler").await;
    let next = shell.started("b").await;
    until_waiting(&service, "scheduler", 1).await;
    assert!(!is_running(leader));

    shell.finish("a");
    second.signal(Signal::SIGTERM);
    ended(second).await.exits(143);
    assert!(!is_running(next));
    ended(first).await.ok();
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn freezes_overrides_and_evictions_are_posted_to_the_chat() {
    let (shell, service) = Shell::start().await;
    let (sender, mut posts) = tokio::sync::mpsc::unbounded_channel();
    let hook =
        async move |axum::Json(post): axum::Json<Value>| sender.send(post["text"].clone()).unwrap();
    let chat = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let poster = shell
        .spawn(&format!("env WEBHOOK_URL=http://{} post-to-chat.sh", chat.local_addr().unwrap()));
    tokio::spawn(axum::serve(chat, axum::Router::new().fallback(hook)).into_future());
    eventually("it follows", async || poster.stderr().contains("following")).await;

    service.post("/locks/quiet").await.ok();
    service
        .put("/freezes/prod:")
        .json(json!({"ttl": "1h", "reason": "<!channel> \"sale\""}))
        .await
        .expect(201);
    service.post("/locks/prod:api?override_freeze=true&owner=hotfix").await.ok();
    service.post("/locks/prod:api/evict?all=true&note=hung").await.ok();
    for start in [
        "frozen · prod: · &lt;!channel&gt; \"sale\" · from",
        "overrode · prod:api",
        "evicted · prod:api · hotfix · hung",
    ] {
        let post = within("a post", posts.recv()).await.unwrap();
        assert!(post.as_str().unwrap().starts_with(start), "{post}");
    }
}
