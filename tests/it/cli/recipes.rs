//! The files under `examples/`, run against a real service.

use std::process::Command;
use std::time::Duration;

use yaml_rust2::{Yaml, YamlLoader};

use super::shell::*;
use crate::support::*;

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/examples/{name}")).unwrap()
}

fn yaml(name: &str) -> Yaml {
    YamlLoader::load_from_str(&example(name)).unwrap().remove(0)
}

fn entries(map: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    map.as_hash().unwrap().iter().map(|(key, value)| (key.as_str().unwrap(), value))
}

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

/// The action's step as a runner would start it, with the inputs of the workflow's step `index`.
fn github_step(shell: &Shell, url: &str, job: &str, index: usize) -> Command {
    let (action, workflow) =
        (yaml("github/actions/lockstock/action.yml"), yaml("github/workflows/deploy.yml"));
    let (step, with) =
        (&action["runs"]["steps"][0], &workflow["jobs"]["deploy"]["steps"][index]["with"]);
    let mut bash = shell.command("bash");
    bash.args(["-eo", "pipefail", "-c", step["run"].as_str().unwrap()]);
    for (variable, expression) in entries(&step["env"]) {
        let input =
            expression.as_str().unwrap().trim_start_matches("${{ inputs.").trim_end_matches(" }}");
        let value =
            match with[input].as_str().or(action["inputs"][input]["default"].as_str()).unwrap() {
                "${{ vars.LOCKSTOCK_URL }}" => url,
                "${{ secrets.LOCKSTOCK_API_KEY }}" => "",
                literal => literal,
            };
        bash.env(variable, value);
    }
    std::fs::create_dir_all(shell.path(job)).unwrap();
    let (saved, output) = (format!("{job}/env"), format!("{job}/output"));
    bash.envs(shell.read(&saved).lines().filter_map(|line| line.split_once('=')));
    bash.envs([("GITHUB_ENV", &*saved), ("GITHUB_OUTPUT", &output), ("RUNNER_TEMP", job)]);
    bash.envs([
        ("GITHUB_SERVER_URL", "https://hub.example"),
        ("GITHUB_REPOSITORY", "o/r"),
        ("GITHUB_RUN_ID", "7"),
    ]);
    bash
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn matrix_jobs_take_turns_with_the_github_action() {
    let (shell, service) = Shell::start().await;
    let acquire = |job| github_step(&shell, service.url(), job, 1);
    let release =
        async |job| ended(Process::spawn(&mut github_step(&shell, service.url(), job, 3))).await;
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
async fn jobs_take_turns_with_the_gitlab_template() {
    let (shell, service) = Shell::start().await;
    let file = yaml("gitlab-ci.yml");
    let template = &file[file["deploy"]["extends"].as_str().unwrap()];
    let section = |job: u32, name: &str| {
        let mut script = format!("CI_SERVER_HOST=lab.example CI_JOB_ID={job}\n");
        for (variable, value) in
            entries(&template["variables"]).chain(entries(&file["deploy"]["variables"]))
        {
            script += &format!("export {variable}=\"{}\"\n", value.as_str().unwrap());
        }
        script += template[name][0].as_str().unwrap();
        Process::spawn(shell.command("sh").args(["-ec", &script]))
    };
    ended(section(1, "before_script")).await.ok();
    let second = section(2, "before_script");
    until_waiting(&service, "deploy", 1).await;
    ended(section(1, "after_script")).await.ok();
    ended(second).await.ok();
    ended(section(2, "after_script")).await.ok();
    assert!(!is_locked(&service, "deploy").await);
}

#[tokio::test]
async fn a_fourth_job_gets_the_staging_site_that_comes_free() {
    let (shell, service) = Shell::start().await;
    let mut jobs = Vec::new();
    for slot in 0..3 {
        jobs.push(shell.spawn("staging-pool.sh sh -c './job $SITE'"));
        shell.started(&format!("staging-{slot}")).await;
    }
    let fourth = shell.spawn("staging-pool.sh printenv SITE");
    until_waiting(&service, "staging", 1).await;
    shell.finish("staging-1");
    assert_eq!(ended(fourth).await.ok(), "staging-1\n");
}

#[tokio::test]
async fn cron_on_many_hosts_runs_once() {
    let (shell, _service) = Shell::start().await;
    shell.script("report.sh", "#!/bin/sh\necho ran >> reports");
    let crontab = example("crontab");
    let line = crontab.lines().last().unwrap().splitn(6, ' ').last().unwrap();
    for host in [(); 4].map(|()| shell.spawn(line)) {
        assert_eq!(ended(host).await.exits(0).stderr, "");
    }
    shell.run(line).await.ok();
    assert_eq!(shell.read("reports"), "ran\n");
}

#[tokio::test]
#[ignore = "needs sqlite3"]
async fn the_fence_refuses_a_stale_holder() {
    let (shell, _service) = Shell::start().await;
    let recipe = example("fenced-write.sh");
    let table = recipe.lines().find_map(|line| line.strip_prefix("#   CREATE")).unwrap();
    shell
        .run(&format!("sqlite3 shop.db \"CREATE {table} INSERT INTO prices VALUES ('mug', 1, 0)\""))
        .await
        .ok();
    let stale = shell
        .run("lockstock run prices -- sh -c 'fenced-write.sh shop.db 999 && echo $LOCKSTOCK_FENCE'")
        .await
        .json();
    shell.run("lockstock run prices -- fenced-write.sh shop.db 1299").await.ok();
    shell.run(&format!("LOCKSTOCK_FENCE={stale} fenced-write.sh shop.db 5")).await.exits(74);
    assert_eq!(shell.run("sqlite3 shop.db 'SELECT cents FROM prices'").await.ok(), "1299\n");
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn a_checkout_sells_once_or_not_at_all() {
    let (shell, service) = Shell::start().await;
    service.put("/stock/mug").form("quantity=3").await.expect(201);
    let checkout = async |order: &str, payment: &str| {
        shell.run(&format!(r#"checkout.sh {order} '[{{"sku":"mug","amount":2}}]' {payment}"#)).await
    };
    checkout("order-1", "false").await.exits(1).says("payment failed");
    checkout("order-1", "touch paid").await.exits(1).says("given up");
    assert_eq!(checkout("order-2", "true").await.ok(), "order-2 is sold\n");
    assert_eq!(checkout("order-2", "touch paid").await.ok(), "order-2 was sold already\n");
    checkout("order-3", "touch paid").await.exits(1).says("insufficient_stock");
    assert!(!shell.has("paid"));
    service.get("/stock/mug").await.has(json!({ "quantity": 1, "reserved": 0 }));
}
