//! The files under `deploy/`. Those that need nginx or promtool run with `make test-deploy`.

use std::net::SocketAddr;
use std::process::Command;

use tempfile::{NamedTempFile, TempDir};
use yaml_rust2::YamlLoader;

use super::queued;
use crate::support::*;

fn path(file: &str) -> String {
    format!("{}/deploy/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn read(file: &str) -> String {
    std::fs::read_to_string(path(file)).unwrap()
}

struct Nginx {
    client: Client,
    _running: (Process, Port, TempDir),
}

impl Nginx {
    /// Runs the shipped configuration, with only its addresses changed.
    async fn before(instances: [SocketAddr; 2]) -> Self {
        let (port, folder) = (Port::claim(), TempDir::new().unwrap());
        let site = read("nginx.conf")
            .replace("10.0.0.1:5625", &instances[0].to_string())
            .replace("10.0.0.2:5625", &instances[1].to_string())
            .replace("listen 8080", &format!("listen {}", port.address()));
        assert!(!site.contains("10.0.0.") && !site.contains("8080"), "an address was not replaced");
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let whole = format!(
            "daemon off; master_process off; pid pid; error_log stderr; events {{}}\n\
             http {{ access_log off; {folders}\n{site} }}"
        );
        std::fs::write(folder.path().join("nginx.conf"), whole).unwrap();
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
        let process = Process::spawn(&mut command);
        let listens = async || tokio::net::TcpStream::connect(port.address()).await.is_ok();
        eventually("nginx listens", listens).await;
        let client = Client::new(&format!("http://{}", port.address()));
        Self { client, _running: (process, port, folder) }
    }
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn waits_streams_and_hang_ups_pass_through_nginx() {
    let d = Deployment::redis(&[]).await;
    let Nginx { client, _running } = Nginx::before([0, 1].map(|n| d.services[n].address())).await;
    let mut events = client.get("/events").events().await;
    client.post("/locks/a?ttl=10m").token("t").header("origin", client.url()).await.ok();
    assert_eq!(events.next().await.unwrap().data["type"], "granted");
    client.post("/locks/a/keepalive").token("t").events().await.until("renewed").await;

    let leaver = client.post("/locks/a?wait=10m").spawn();
    queued(&client, "a", 1).await;
    let waiter = client.post("/locks/a?wait=10m").spawn();
    queued(&client, "a", 2).await;
    leaver.hang_up();
    queued(&client, "a", 1).await;
    client.delete("/locks/a").token("t").await.ok();
    waiter.await.ok();
    client.post("/stock/mug/decrement").idempotency_key("").await.invalid(&["empty"]);
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_rolling_restart_behind_nginx_loses_no_hold_place_or_request() {
    let mut d = Deployment::redis(&[]).await;
    let Nginx { client, _running } = Nginx::before([0, 1].map(|n| d.services[n].address())).await;
    client.post("/locks/a?ttl=10m").token("holder").await.ok();
    client.put("/stock/mug").form("quantity=100").await.expect(201);
    let retrying = client.clone();
    let first = tokio::spawn(async move {
        loop {
            let reply = retrying.post("/locks/a?wait=10m&keep_place=1m").token("first").await;
            // A wait that arrives just as its instance stops can lose its connection.
            if !matches!(reply.status, 502 | 503) {
                return reply;
            }
        }
    });
    queued(&client, "a", 1).await;
    client.post("/locks/a?keep_place=1m").token("second").await.problem(409, "lock_busy");

    for service in &mut d.services {
        service.signal(Signal::SIGTERM);
        assert!(service.process.exit().await.success());
        for _ in 0..4 {
            client.post("/locks/a/renew").token("holder").await.ok();
            client.post("/stock/mug/decrement").await.ok();
            client.delete("/latches/none").await.expect(204);
        }
        service.restart().await;
    }
    client.delete("/locks/a").token("holder").await.ok();
    within("the first waiter is served", first).await.unwrap().ok();
    client.get("/stock/mug").await.ok().has(json!({"quantity": 92}));
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_delete_that_nginx_resends_has_one_effect() {
    let d = Deployment::redis(&[]).await;
    let links =
        [Proxy::to(d.services[0].address()).await, Proxy::to(d.services[1].address()).await];
    let Nginx { client, _running } = Nginx::before(links.each_ref().map(Proxy::address)).await;
    for _ in 0..2 {
        d.a.post("/locks/a?ttl=10m&reenter=true").token("t").await.ok();
    }
    // A fresh nginx starts with the first instance.
    links[0].drop_replies();
    let release = client.delete("/locks/a").token("t").spawn();
    let count = async || d.a.get("/locks/a").await["holders"][0]["count"].clone();
    eventually("the first copy is applied", async || count().await == 1).await;
    links[0].cut();

    assert_eq!(release.await.ok().header("idempotent-replayed"), Some("true"));
    assert_eq!(count().await, 1);
}

#[track_caller]
fn promtool(command: impl FnOnce(&mut Command) -> &mut Command) {
    let output = command(&mut Command::new("promtool")).output().expect("cannot run promtool");
    assert!(output.status.success(), "{output:?}");
}

#[test]
#[ignore = "needs promtool"]
fn the_alerts_fire_when_they_should() {
    promtool(|command| command.args(["test", "rules", &path("alerts.test.yml")]));
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn the_metrics_pass_promtool() {
    let service = Service::embedded().await;
    service.post("/locks/a").await.ok();
    service.post("/locks/a").await.problem(409, "lock_busy");
    let page = NamedTempFile::new().unwrap();
    std::fs::write(&page, service.get("/metrics").await.ok().text).unwrap();
    promtool(|command| command.args(["check", "metrics"]).stdin(page.reopen().unwrap()));
}

#[test]
fn the_manifest_sets_only_variables_that_exist() {
    let help = lockstock_command().args(["serve", "--help"]).output().unwrap().stdout;
    let documents = YamlLoader::load_from_str(&read("kubernetes.yaml")).unwrap();
    let variables = &documents[0]["spec"]["template"]["spec"]["containers"][0]["env"];
    for variable in variables.as_vec().unwrap() {
        let name = variable["name"].as_str().unwrap();
        assert!(String::from_utf8_lossy(&help).contains(name), "{name}");
    }
}
