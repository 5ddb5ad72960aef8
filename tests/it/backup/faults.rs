//! A backup or a restore that is stopped midway.

use super::*;

async fn redis_with_many_skus() -> (Site, Service) {
    let site = Site::start(Kind::Redis).await;
    let service = site.store("old").serve().await;
    add_skus(&service, MANY).await;
    (site, service)
}

/// Starts a command, and freezes it once `key` starts with `value`.
async fn frozen_at(store: &Store, command: &str, site: &Site, [key, value]: [&str; 2]) -> Process {
    let mut process = store.spawn(command, &site.file("backup"));
    let now =
        async || site.redis().query::<Option<String>>(&["GET", key]).await.unwrap_or_default();
    eventually("the command is at work", async || now().await.starts_with(value)).await;
    process.signal(Signal::SIGSTOP);
    process
}

#[tokio::test]
async fn a_backup_pauses_only_the_writes_of_one_shard_and_not_past_its_death() {
    let (site, service) = redis_with_many_skus().await;
    let mut backup = frozen_at(&site.store("old"), "backup", &site, ["old:paused", "stock "]).await;
    // The test, not the machine's speed, decides when this pause runs out.
    site.redis().run(&["PERSIST", "old:paused"]).await;
    let sale = || service.post("/stock/filler-9/decrement");
    let refusal = sale().await.problem(503, "store_unavailable");
    assert!(refusal.str("detail").contains("backup"), "{refusal:?}");
    service.get("/stock/filler-9").await.ok().has(json!({"quantity": 9}));
    service.get("/readyz").await.ok();
    service.post("/locks/door").await.ok();
    site.redis().run(&["DEL", "old:paused"]).await;
    sale().await.ok();

    backup.signal(Signal::SIGCONT);
    assert_eq!(backup.exit().await.code(), Some(1));
    assert!(backup.stderr().contains("ran out"), "{}", backup.stderr());
    assert_eq!(std::fs::read_dir(site.file("")).unwrap().count(), 0, "no part of a file is left");

    frozen_at(&site.store("old"), "backup --retire", &site, ["old:paused", "* "]).await.kill();
    eventually("writes resume", async || sale().await.status == 200).await;
    assert!(!site.file("backup").exists());
}

#[tokio::test]
async fn an_interrupted_backup_keeps_the_earlier_file() {
    let (site, service) = redis_with_many_skus().await;
    site.store("old").run("backup", &site.file("backup")).await;
    let earlier = std::fs::read(site.file("backup")).unwrap();
    let mut backup =
        frozen_at(&site.store("old"), "backup --retire", &site, ["old:paused", "* "]).await;
    backup.signal(Signal::SIGINT);
    backup.signal(Signal::SIGCONT);
    assert_eq!(backup.exit().await.code(), Some(1));
    assert!(!site.redis().query::<bool>(&["EXISTS", "old:paused"]).await);
    service.post("/stock/filler-9/decrement").await.ok();
    assert!(std::fs::read(site.file("backup")).unwrap() == earlier);
    assert_eq!(std::fs::read_dir(site.file("")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_killed_restore_is_not_served_and_can_be_run_again() {
    let (site, _service) = redis_with_many_skus().await;
    let (target, file) = (site.store("new"), site.file("backup"));
    site.store("old").run("backup", &file).await;
    let waiting = target.serve().await;
    frozen_at(&target, "restore", &site, ["new:format", "restoring"]).await.kill();
    site.redis().run(&["SET", "new:{stock}:sku:left-over", "1 0 0 1 0 0"]).await;

    let started_now = target.launch().unready().start().await;
    for service in [&waiting, &started_now] {
        service.get("/readyz").await.problem(503, "store_unavailable");
        let refusal = service.get("/stock/filler-9").await.problem(503, "store_unavailable");
        assert!(refusal.str("detail").contains("half restored"), "{refusal:?}");
    }
    target.run("restore", &file).await;
    until_status(&started_now, "/readyz", 200).await;
    waiting.get("/stock/filler-19999").await.ok().has(json!({"quantity": 19_999}));
    waiting.get("/stock/left-over").await.problem(404, "unknown_sku");
}

#[tokio::test]
async fn a_restore_killed_while_it_opened_a_clusters_shards_opens_the_rest() {
    let site = Site::start(Kind::Cluster).await;
    let (target, file) = (site.store("new"), site.file("backup"));
    site.store("old").serve().await.put("/stock/mug").form("quantity=10").await.expect(201);
    site.store("old").run("backup", &file).await;
    target.run("restore", &file).await;
    let (topology, bytes) = (site.topology.as_ref().unwrap(), std::fs::read(&file).unwrap());
    let state = format!("restored {}", const_hex::encode(&bytes[bytes.len() - 32..]));
    let owner = topology.owner_of(topology.slot_of("{stock}").await).await;
    topology.nodes[owner].run(&["SET", "new:{stock}:format", &state]).await;

    let service = target.launch().unready().start().await;
    service.get("/readyz").await.problem(503, "store_unavailable");
    service.post("/locks/door").token("t").form("ttl=10m").await.ok();
    target.run("restore", &file).await;
    service.get("/stock/mug").await.ok().has(json!({"quantity": 10}));
    service.post("/locks/door/renew").token("t").await.ok();
}

#[tokio::test]
async fn a_restore_into_postgres_that_is_killed_leaves_it_empty() {
    let ((source, _service), site) =
        tokio::join!(redis_with_many_skus(), Site::start(Kind::Postgres));
    let (target, file) = (site.store("new"), source.file("backup"));
    source.store("old").run("backup", &file).await;
    let (waiting, database) = (target.serve().await, site.database.as_ref().unwrap());
    let mut restore = target.spawn("restore", &file);
    let writing = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'lockstock backup'
        AND datname = current_database() AND backend_xid IS NOT NULL";
    eventually("it writes", async || !database.query(writing).await.is_empty()).await;
    restore.signal(Signal::SIGSTOP);
    waiting.get("/stock/filler-9").await.problem(503, "store_unavailable");
    restore.kill();

    until_status(&waiting, "/stock/filler-9", 404).await;
    target.run("restore", &file).await;
    until_status(&waiting, "/stock/filler-19999", 200).await;
}
