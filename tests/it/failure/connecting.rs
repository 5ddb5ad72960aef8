//! What is checked on connecting, and what an operator is told.

use super::topology::{Options, Shape, Topology};
use super::*;

const EVICTING: [&str; 4] = ["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"];

/// Asserts exit status 1 and one line that holds these words, and returns that line.
pub async fn assert_refused(launch: Launch, words: &[&str]) -> String {
    let (status, said) = launch.refused().await;
    assert_eq!((status.code(), said.lines().count()), (Some(1), 1), "{said}");
    assert!(words.iter().all(|word| said.contains(word)), "expected {words:?} in: {said}");
    said
}

#[tokio::test]
async fn a_store_that_can_evict_is_refused_unless_allowed() {
    let redis = Redis::with_config("rename-command CONFIG \"\"", &EVICTING).await;
    let launch = || Service::launch().redis(&redis.url());
    assert_refused(launch(), &["volatile-lru", "noeviction", "--allow-eviction"]).await;
    launch().args(["--allow-eviction"]).start().await.post("/locks/a").await.ok();
}

#[tokio::test]
async fn a_store_that_starts_to_evict_is_not_used_any_more() {
    let redis = Redis::start().await;
    let service = Service::on(&redis).await;
    redis.run(&["CONFIG", "SET", "maxmemory", "100mb", "maxmemory-policy", "allkeys-lru"]).await;
    until_unready(&service).await;
    service.post("/locks/door").await.problem(503, "store_unavailable");
}

#[tokio::test]
async fn a_cap_alone_or_a_policy_alone_is_accepted() {
    for args in EVICTING.chunks(2) {
        let redis = Redis::with_args(args).await;
        Service::on(&redis).await.post("/locks/a").await.ok();
    }
}

#[tokio::test]
async fn every_primary_and_lock_node_is_checked() {
    for shape in [Shape::Cluster { replicas: 0 }, Shape::RedLock { nodes: 3 }] {
        let options = Options { config: "appendfsync always", ..Options::default() };
        let topology = Topology::with(shape, &options).await;
        let node = &topology.nodes[2];
        node.run(&["CONFIG", "SET", "appendfsync", "everysec"]).await;
        let words = [&node.address().to_string(), "appendfsync everysec"];
        assert_refused(refusing_volatile(topology.launch()), &words).await;
        node.run(&["CONFIG", "SET", "appendfsync", "always"]).await;
        node.run(&["CONFIG", "SET", "maxmemory", "100mb", "maxmemory-policy", "allkeys-lru"]).await;
        assert_refused(topology.launch(), &[&node.address().to_string(), "noeviction"]).await;
    }
}

const VOLATILE: [(&str, &str, &str); 4] = [
    ("appendonly", "no", "yes"),
    ("appendfsync", "everysec", "always"),
    ("appendfsync", "no", "always"),
    ("no-appendfsync-on-rewrite", "yes", "no"),
];

fn refusing_volatile(launch: Launch) -> Launch {
    launch.env("LOCKSTOCK_ALLOW_VOLATILE", "0")
}

#[tokio::test]
async fn a_volatile_store_is_refused_unless_allowed() {
    for (name, value, safe) in VOLATILE {
        let redis = Redis::with_config(&format!("appendfsync always\n{name} {value}"), &[]).await;
        let (found, advice) = (format!("{name} {value}"), format!("set {name} {safe}"));
        let launch = Service::launch().with_defaults().redis(&redis.url());
        assert_refused(launch, &[&found, &advice, "--allow-volatile"]).await;
        let allowed = Service::on(&redis).await;
        allowed.post("/locks/door").await.ok();
        assert!(allowed.logs().contains(&advice), "{}", allowed.logs());
    }
}

#[tokio::test]
async fn a_store_is_not_used_while_it_is_volatile() {
    let redis = Redis::with_args(&["--appendfsync", "always"]).await;
    let service = refusing_volatile(Service::launch()).redis(&redis.url()).start().await;
    for (name, value, safe) in [VOLATILE[1], VOLATILE[0]] {
        redis.run(&["CONFIG", "SET", name, value]).await;
        until_unready(&service).await;
        let refusal = service.post("/locks/door").await.problem(503, "store_unavailable");
        assert!(refusal.str("detail").contains(name), "{refusal:?}");
        redis.run(&["CONFIG", "SET", name, safe]).await;
        until_ready(&[&service]).await;
    }
}

#[tokio::test]
async fn a_setting_that_is_hidden_refuses_nothing() {
    for hidden in ["rename-command CONFIG \"\"", "user default on nopass ~* &* +@all -config"] {
        let redis = Redis::with_config(hidden, &["--appendfsync", "everysec"]).await;
        let service = refusing_volatile(Service::launch()).redis(&redis.url()).start().await;
        service.post("/locks/door").await.ok();
    }
}

#[tokio::test]
async fn the_wrong_flag_for_a_topology_names_the_right_one() {
    let (cluster, sentinel) = tokio::join!(
        Topology::start(Shape::Cluster { replicas: 0 }),
        Topology::start(Shape::Sentinel { replicas: 1 })
    );
    let with = |flag: &str, redis: &Redis| Service::launch().args([flag, &redis.url()]);
    assert_refused(with("--redis-url", &cluster.nodes[0]), &["--cluster-url"]).await;
    assert_refused(with("--redis-url", &sentinel.sentinels[0]), &["--sentinel-url"]).await;
    assert_refused(with("--cluster-url", &sentinel.nodes[0]), &["--redis-url"]).await;
    let not_a_sentinel =
        with("--sentinel-url", &sentinel.nodes[0]).args(["--sentinel-master=main"]);
    assert_refused(not_a_sentinel, &["not a Sentinel"]).await;

    // These two can mend without a restart, so the service runs and says why it is not ready.
    let misnamed = with("--sentinel-url", &sentinel.sentinels[0]).args(["--sentinel-master=typo"]);
    let replica = with("--redis-url", &sentinel.nodes[1]);
    for (launch, cause) in [(misnamed, "--sentinel-master"), (replica, "replica")] {
        let service = launch.unready().start().await;
        let unready = service.get("/locks/door").await.problem(503, "store_unavailable");
        assert!(unready.str("detail").contains(cause), "{unready:?}");
        eventually("the log says why", async || service.logs().contains(cause)).await;
    }
}

#[tokio::test]
async fn flags_that_cannot_work_are_refused() {
    let redis = Redis::start().await;
    let (url, alias) = (redis.url(), format!("{}/1", redis.url()));
    let with = |flags: &[&str]| Service::launch().args(flags);
    assert_refused(with(&["--min-replicas=1"]), &["--min-replicas", "--redis-url"]).await;
    assert_refused(with(&["--sentinel-url", &url]), &["--sentinel-master"]).await;
    assert_refused(with(&["--redis-url", &url, "--cluster-url", &url]), &["choose one"]).await;
    for nodes in [url.clone(), format!("{url},{alias},{url}")] {
        assert_refused(with(&["--redis-url", &url, "--redlock-url", &nodes]), &["3 or more"]).await;
    }
    let said = assert_refused(with(&["--redis-url=redis://:hunter/2@"]), &["--redis-url"]).await;
    assert!(!said.contains("hunter"), "{said}");
}

#[tokio::test]
async fn a_store_that_is_down_at_start_is_waited_for() {
    let shapes = [
        Shape::Primary { replicas: 0 },
        Shape::Sentinel { replicas: 0 },
        Shape::Cluster { replicas: 0 },
        Shape::RedLock { nodes: 3 },
    ];
    join_all(shapes.map(async |shape| {
        let mut topology = Topology::start(shape).await;
        topology.nodes.iter_mut().chain(&mut topology.sentinels).for_each(|node| node.kill());
        let service = topology.launch().unready().start().await;
        service.get("/healthz").await.ok();
        service.get("/readyz").await.problem(503, "store_unavailable");
        service.post("/locks/door").await.problem(503, "store_unavailable");
        let waiter = service.post("/locks/door").form("wait=1m").spawn();
        for node in topology.nodes.iter_mut().chain(&mut topology.sentinels) {
            node.restart().await;
        }
        waiter.await.ok();
        until_ready(&[&service]).await;
    }))
    .await;
}

#[tokio::test]
async fn a_store_that_comes_up_evicting_is_not_used_until_it_is_mended() {
    let mut redis = Redis::with_args(&EVICTING).await;
    redis.kill();
    let service = Service::launch().redis(&redis.url()).unready().start().await;
    redis.restart().await;
    eventually("the log says why", async || service.logs().contains("noeviction")).await;
    service.post("/locks/door").await.problem(503, "store_unavailable");
    redis.run(&["CONFIG", "SET", "maxmemory-policy", "noeviction"]).await;
    settled(|| service.post("/locks/door")).await.ok();
}
