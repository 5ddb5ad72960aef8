//! Servers whose settings can lose commits.

use super::*;

fn launch(url: &str) -> Launch {
    Service::launch().with_defaults().postgres(url)
}

/// Changes a setting to `bad` and back to `good`, under a service that runs.
async fn assert_refused_while(server: &Postgres, url: &str, [setting, bad, good]: [&str; 3]) {
    let service = launch(url).start().await;
    settled(|| service.put("/stock/mug?quantity=5")).await.expect(201);
    server.set(setting, bad).await;
    until_unready(&service).await;
    let sale = || service.post("/stock/mug/decrement");
    sale().await.problem(503, "store_unavailable");
    eventually("it says why", async || service.logs().contains("--allow-volatile")).await;
    assert_exits(launch(url), &[setting, "--allow-volatile"]).await;
    launch(url).args(["--allow-volatile"]).start().await;

    server.set(setting, good).await;
    until_ready(&[&service]).await;
    settled(sale).await.ok().has(json!({"quantity": 4}));
}

#[tokio::test]
async fn fsync_off_is_refused() {
    let server = Postgres::with_config("fsync = on").await;
    assert_refused_while(&server, &server.url(), ["fsync", "off", "on"]).await;
}

#[tokio::test]
async fn several_hosts_with_no_synchronous_standby_are_refused() {
    let servers = Postgres::replicated("fsync = on").await;
    // A host that is silent must not hide the refusal.
    let silent = Proxy::to(servers[2].address()).await;
    silent.black_hole();
    let url = Postgres::url_of([silent.address(), servers[1].address(), servers[0].address()]);
    assert_refused_while(&servers[0], &url, ["synchronous_standby_names", "", "ANY 1 (*)"]).await;
}

#[tokio::test]
async fn what_the_server_hides_refuses_nothing() {
    let server = Postgres::with_config("fsync = on").await;
    server.query("REVOKE SELECT ON pg_settings, pg_stat_replication FROM public").await;
    let service = launch(&server.url()).start().await;
    settled(|| service.post("/locks/a")).await.ok();
}

#[tokio::test]
async fn a_server_that_is_refused_can_be_backed_up() {
    let (server, folder) = (Postgres::start().await, tempfile::tempdir().unwrap());
    let service = Service::launch().postgres(&server.url()).start().await;
    service.put("/stock/mug?quantity=5").await.expect(201);
    assert_exits(launch(&server.url()), &["fsync"]).await;
    let mut backup = lockstock_command();
    backup.arg("backup").arg(folder.path().join("file")).args(["--postgres-url", &server.url()]);
    assert!(Process::spawn(&mut backup).exit().await.success());
}
