//! What a backup carries from one store to another.

use std::collections::BTreeSet;
use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::*;
use crate::format;

/// A stamp in the year 2122. A store that has given it is ahead of every clock here.
const FUTURE: i64 = 4_800_000_000_000_000;

/// The entries of a file, each with its shard, read as the manual describes them.
fn entries(file: &Path) -> BTreeSet<(Vec<u8>, Vec<u8>)> {
    let bytes = std::fs::read(file).unwrap();
    let mut rest = bytes.strip_prefix(b"lockstock backup 1\n").unwrap();
    let (mut entries, mut shard) = (BTreeSet::new(), Vec::new());
    while rest[0] != b'E' {
        let (texts, numbers) = match rest[0] {
            b'S' => (1, 1),
            b'h' => (3, 0),
            _ => (2, 1),
        };
        let skip_text = |at: usize, _| {
            at + 4 + u32::from_be_bytes(rest[at..at + 4].try_into().unwrap()) as usize
        };
        let record;
        (record, rest) = rest.split_at((0..texts).fold(1, skip_text) + 8 * numbers);
        match record[0] {
            b'S' => shard = record.to_vec(),
            _ => drop(entries.insert((shard.clone(), record.to_vec()))),
        }
    }
    assert_eq!(rest.len(), 1 + 3 * 8 + 32);
    entries
}

/// A backup of a store that has given out the fence and the version [`FUTURE`].
async fn backup_from_the_future(file: &Path) {
    let redis = Redis::start().await;
    redis.run(&["SET", "lockstock:format", "1"]).await;
    redis.run(&["SET", "lockstock:{stock}:version", &FUTURE.to_string()]).await;
    redis.run(&["HSET", "lockstock:{42}:history", "head", &format!("{FUTURE} 0")]).await;
    Store(vec![format!("--redis-url={}", redis.url())]).run("backup", file).await;
}

/// What callers were told before the move.
struct Told {
    grant: Reply,
    sale: Reply,
    cart: Reply,
}

async fn begin_work(service: &Client) -> Told {
    let grant =
        service.post("/locks/deploy").token("holder").form("ttl=10m&owner=job 1").await.ok();
    service
        .post("/locks/deploy")
        .token("next")
        .form("keep_place=1m")
        .await
        .problem(409, "lock_busy");
    service.put("/stock/mug").form("quantity=10&per_buyer=3").await.expect(201);
    let sale = service.post("/stock/mug/decrement?buyer=ann").idempotency_key("order-1").await.ok();
    let cart = json!({"items": [{"sku": "mug", "amount": 2}], "buyer": "ann"});
    let cart = service.post("/reservations").json(cart).await.expect(201);
    service.put("/latches/tests").form("count=2").await.expect(201);
    service.post("/latches/tests/count-down?party=one").await.ok();
    assert!(grant.int("fence") > FUTURE && sale.int("version") > FUTURE);
    Told { grant, sale, cart }
}

async fn finish_work(service: &Client, Told { grant, sale, cart }: &Told) {
    service
        .post("/locks/deploy/renew")
        .token("holder")
        .await
        .ok()
        .has(json!({"fence": grant["fence"]}));
    service
        .get("/events?name=deploy")
        .await
        .ok()
        .text
        .find("job 1")
        .expect("the grant is in the history");
    service.delete("/locks/deploy").token("holder").await.ok();
    service.post("/locks/deploy").await.problem(409, "lock_busy");
    assert!(
        service.post("/locks/deploy").token("next").await.ok().int("fence") > grant.int("fence")
    );

    let repeat =
        service.post("/stock/mug/decrement?buyer=ann").idempotency_key("order-1").await.ok();
    assert_eq!(
        (repeat.header("idempotent-replayed"), &repeat["version"]),
        (Some("true"), &sale["version"])
    );
    service.post("/stock/mug/decrement?buyer=ann").await.problem(409, "buyer_limit");
    service.post(format!("/reservations/{}/commit", cart.str("id"))).await.ok();
    let stock = service.get("/stock/mug").await.ok().has(json!({"quantity": 7, "reserved": 0}));
    assert!(stock.int("version") > sale.int("version"));
    service.post("/latches/tests/count-down?party=one").await.ok().has(json!({"remaining": 1}));
}

#[tokio::test]
async fn work_goes_on_after_a_move_between_any_two_kinds_of_store() {
    let sites = join_all(Kind::ALIKE.map(Site::start)).await;
    let seed = sites[0].file("seed");
    backup_from_the_future(&seed).await;
    for from in &sites {
        // The prefix has characters that mean something in a pattern.
        let (source, file) = (from.store("old[*]é"), from.file("move"));
        source.run("restore", &seed).await;
        let old = source.serve().await;
        let told = begin_work(&old).await;
        assert!(source.run("backup --retire", &file).await.contains("retired"));
        for refused in [old.get("/readyz"), old.get("/stock/mug"), old.post("/locks/any")] {
            refused.await.problem(503, "store_unavailable");
        }

        join_all(sites.iter().map(async |to| {
            let (target, copy) = (to.store(&format!("from-{:?}", from.kind)), to.file("copy"));
            target.run("restore", &file).await;
            target.run("backup", &copy).await;
            assert_eq!(entries(&copy), entries(&file), "from {:?} to {:?}", from.kind, to.kind);
            finish_work(&*target.serve().await, &told).await;
        }))
        .await;
    }
}

/// Stored data is a promise: every later release must restore this file. Never make it again.
#[tokio::test]
async fn the_fixture_restores_into_every_kind_while_a_service_waits() {
    let fixture =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/backup-1/store.backup");
    join_all(Kind::ALIKE.map(async |kind| {
        let site = Site::start(kind).await;
        let waiting = site.store("new").serve().await;
        waiting.get("/stock/mug").await.problem(404, "unknown_sku");
        site.store("new").run("restore", &fixture).await;
        format::check(&waiting, 1, "redis-answers.jsonl").await;
        assert!(!waiting.logs().contains("went back"), "{}", waiting.logs());
    }))
    .await;
}

#[tokio::test]
async fn a_backup_leaves_each_format_as_it_is_and_its_restore_migrates() {
    join_all(format::FORMATS.map(back_up_and_restore)).await;
}

async fn back_up_and_restore(format: u8) {
    let (redis, folder) = (format::restored_redis(format).await, format::restored_folder(format));
    let site = Site::start(Kind::Redis).await;
    for (flag, answers) in [
        (format!("--redis-url={}", redis.url()), "redis-answers.jsonl"),
        (format!("--data-dir={}", folder.path().display()), "embedded-answers.jsonl"),
    ] {
        Store(vec![flag]).run("backup", &site.file(answers)).await;
        site.store(answers).run("restore", &site.file(answers)).await;
        assert_eq!(site.redis().query::<String>(&["GET", &format!("{answers}:format")]).await, "3");
        format::check(&*site.store(answers).serve().await, format, answers).await;
    }
    assert_eq!(redis.query::<String>(&["GET", "lockstock:format"]).await, format.to_string());
    assert_eq!(redis.query::<i64>(&["PTTL", "lockstock:format"]).await, -1);
}

/// Every basket takes one of each of many SKUs, so at any instant all have as much reserved.
async fn stock_is_of_one_instant(kind: Kind, command: &str) {
    let site = Site::start(kind).await;
    let (service, file) = (site.store("busy").serve().await, site.file("backup"));
    add_skus(&service, 3000).await;
    let skus = Vec::from_iter((2000..2030).map(|n| format!("filler-{n}")));
    let basket = json!({"items": Vec::from_iter(skus.iter().map(|sku| json!({"sku": sku})))});
    let reserve = || service.post("/reservations").json(basket.clone());
    reserve().await.expect(201);
    let over = CancellationToken::new();
    let buy = async {
        let mut sold = 1;
        while !over.is_cancelled() && sold < 2000 {
            let answer = reserve().await;
            assert!(matches!(answer.status, 201 | 503), "{answer:?}");
            sold += i64::from(answer.status == 201);
        }
        sold
    };
    let (sold, _) = tokio::join!(buy, async {
        site.store("busy").run(command, &file).await;
        over.cancel();
    });

    site.store("copy").run("restore", &file).await;
    let copy = site.store("copy").serve().await;
    let reserved = async |sku| copy.get(format!("/stock/{sku}")).await.ok().int("reserved");
    let counts = BTreeSet::from_iter(join_all(skus.iter().map(reserved)).await);
    match command {
        "backup" => {
            assert!(counts.len() == 1 && counts.first() <= Some(&sold), "{kind:?}: {counts:?}")
        }
        _ => assert_eq!(counts, [sold].into(), "{kind:?}: a move loses no sale"),
    }
}

#[tokio::test]
async fn a_backup_under_load_has_all_stock_as_of_one_instant() {
    for kind in [Kind::Embedded, Kind::Postgres, Kind::Redis] {
        stock_is_of_one_instant(kind, "backup").await;
        stock_is_of_one_instant(kind, "backup --retire").await;
    }
}

#[tokio::test]
async fn redlock_moves_node_by_node_and_only_to_redlock() {
    let (mut site, plain) = tokio::join!(Site::start(Kind::RedLock), Site::start(Kind::Embedded));
    let (old, file) = (site.store("old").serve().await, site.file("move"));
    let grant = old.post("/locks/deploy").token("holder").form("ttl=10m").await.ok();
    old.put("/stock/mug").form("quantity=10").await.expect(201);

    site.topology.as_mut().unwrap().nodes[3].kill();
    site.store("old").refuses("backup --retire", &file, "cannot reach").await;
    site.topology.as_mut().unwrap().nodes[3].restart().await;
    site.store("old").run("backup --retire", &file).await;
    assert!(matches!(old.post("/locks/other").await.status, 503 | 504));

    plain.store("new").refuses("restore", &file, "3 RedLock nodes").await;
    site.store("new").run("restore", &file).await;
    let new = site.store("new").serve().await;
    new.post("/locks/deploy").await.problem(409, "lock_busy");
    new.delete("/locks/deploy").token("holder").await.ok();
    assert!(new.post("/locks/deploy?wait=10s").await.ok().int("fence") > grant.int("fence"));
    new.get("/stock/mug").await.ok().has(json!({"quantity": 10}));
}
