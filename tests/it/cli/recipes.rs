//! The recipes that are not for deploys, run against a real service.

use super::ci::example;
use super::shell::*;
use crate::support::*;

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

    shell.run("lockstock pool set staging staging-0 eu-1").await.ok();
    assert_eq!(shell.run("staging-pool.sh printenv SITE").await.ok(), "eu-1\n");
    shell.finish("staging-0");
    shell.finish("staging-2");
    for job in jobs {
        ended(job).await.ok();
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_watchdog_of_the_manual_keeps_its_lock_through_a_restart() {
    let (shell, mut service) = Shell::start().await;
    let page = std::fs::read_to_string(format!("{ROOT}/docs/locks.md")).unwrap();
    let mut blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let line = blocks.find(|block| block.contains("/keepalive")).unwrap();
    let line = line.replace("localhost:5625", &service.address().to_string());
    let grant = service.post("/locks/deploy").form("ttl=10s").token("job-42").await.ok();
    shell.write("watchdog", format!("fence={}\n{line}\nwait", grant["fence"]));
    let watchdog = shell.spawn("sh watchdog");
    let until_renewed = async |client: &Client| {
        let end = async || view(client, "deploy").await["holders"][0]["expires_at"].clone();
        let before = end().await;
        eventually("the lease changes", async || end().await != before).await;
        view(client, "deploy").await.has(json!({ "holders": [{ "fence": grant["fence"] }] }));
    };
    for stop in [Signal::SIGTERM, Signal::SIGKILL] {
        until_renewed(&service).await;
        service.signal(stop);
        service.process.exit().await;
        service.restart().await;
    }
    until_renewed(&service).await;
    evict(&service, "deploy").await;
    assert!(ended(watchdog).await.ok().contains("not_held"));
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
    service.put("/stock/mug").form("quantity=9").await.ok();
    let other_tab = "lockstock stock reservation set order-4 mug 5";
    checkout("order-4", other_tab).await.exits(1).says("give the money back");
    service.get("/stock/mug").await.has(json!({ "quantity": 9 }));
}
