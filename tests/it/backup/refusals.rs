//! What the two commands refuse, and that they change nothing then.

use super::*;
use crate::failure::security::documented_rules;

async fn with_a_backup(kind: Kind) -> (Site, Service) {
    let site = Site::start(kind).await;
    let service = site.store("old").serve().await;
    service.put("/stock/mug").form("quantity=10").await.expect(201);
    site.store("old").run("backup", &site.file("backup")).await;
    (site, service)
}

#[tokio::test]
async fn a_store_with_data_or_a_retired_one_is_not_restored_into() {
    join_all([Kind::Embedded, Kind::Postgres, Kind::Redis, Kind::Cluster].map(async |kind| {
        let (site, service) = with_a_backup(kind).await;
        let (store, file) = (site.store("old"), site.file("backup"));
        service.post("/stock/mug/decrement").await.ok();
        store.refuses("restore", &file, "not empty").await;
        service.post("/stock/mug/decrement").await.ok().has(json!({"quantity": 8}));

        store.run("backup --retire", &file).await;
        drop(service);
        store.refuses("restore", &file, "retired").await;
        let (status, said) = store.launch().refused().await;
        assert!(status.code() == Some(1) && said.contains("retired"), "{said}");

        // A file that was lost can be made again.
        std::fs::remove_file(&file).unwrap();
        store.run("backup", &file).await;
        site.store("new").run("restore", &file).await;
        site.store("new").serve().await.get("/stock/mug").await.ok().has(json!({"quantity": 8}));
    }))
    .await;
}

#[tokio::test]
async fn a_damaged_file_changes_nothing() {
    let ((site, _service), embedded) =
        tokio::join!(with_a_backup(Kind::Redis), Site::start(Kind::Embedded));
    let sound = std::fs::read(site.file("backup")).unwrap();
    let mut changed = sound.clone();
    changed[sound.windows(3).position(|it| it == b"mug").unwrap()] = b'j';
    let keys = site.redis().query::<u64>(&["DBSIZE"]).await;
    for (bytes, cause) in [
        (&changed[..], "checksum"),
        (&sound[..sound.len() - 1], "cut short"),
        (&sound.repeat(2), "follows its end"),
        (b"sku,quantity\nmug,10\n", "not a Lockstock backup"),
        (b"lockstock backup 2\n", "newer release"),
    ] {
        std::fs::write(site.file("damaged"), bytes).unwrap();
        site.store("new").refuses("restore", &site.file("damaged"), cause).await;
        embedded.store("new").refuses("restore", &site.file("damaged"), cause).await;
    }
    assert_eq!(site.redis().query::<u64>(&["DBSIZE"]).await, keys);
    assert!(!embedded.file("new").exists());
}

#[tokio::test]
async fn a_mistyped_store_or_file_is_refused() {
    for kind in [Kind::Embedded, Kind::Postgres, Kind::Redis] {
        let (site, service) = with_a_backup(kind).await;
        let (store, earlier) = (site.store("old"), std::fs::read(site.file("backup")).unwrap());
        site.store("typo").refuses("backup --retire", &site.file("backup"), "store flags").await;
        assert_eq!(std::fs::read(site.file("backup")).unwrap(), earlier);

        std::fs::write(site.file("notes"), "precious").unwrap();
        store.refuses("backup --retire", &site.file("notes"), "not a backup").await;
        store.refuses("backup --retire", &site.file(""), "name a file").await;
        store.refuses("backup --retire", &site.file("missing/backup"), "cannot write").await;
        assert_eq!(std::fs::read_to_string(site.file("notes")).unwrap(), "precious");
        service.post("/stock/mug/decrement").await.ok();
    }
}

#[tokio::test]
async fn the_manuals_user_backs_up_a_full_redis_and_restores() {
    let user = format!("user lockstock on >secret {}", documented_rules("lockstock"));
    let (redis, folder) = (Redis::with_config(&user, &[]).await, TempDir::new().unwrap());
    let store = |database| {
        Store(vec![format!("--redis-url=redis://lockstock:secret@{}/{database}", redis.address())])
    };
    let file = folder.path().join("backup");
    store(0).serve().await.put("/stock/mug").form("quantity=10").await.expect(201);
    redis.run(&["CONFIG", "SET", "maxmemory", "1"]).await;
    store(0).run("backup --retire", &file).await;
    store(1).refuses("restore", &file, "run again").await;
    redis.run(&["CONFIG", "SET", "maxmemory", "0"]).await;
    store(1).run("restore", &file).await;
    store(1).serve().await.get("/stock/mug").await.ok().has(json!({"quantity": 10}));
}
