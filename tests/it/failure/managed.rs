//! Servers that differ from a plain Redis, as managed ones do.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::connecting::assert_refused;
use super::*;

/// Some text in a server's replies, and the text of the same length that the service gets in its place.
type Disguise = [&'static [u8]; 2];

async fn relay(
    mut caller: TcpStream,
    mut server: TcpStream,
    [real, shown]: Disguise,
) -> std::io::Result<()> {
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            Ok(length @ 1..) = caller.read(&mut request) => server.write_all(&request[..length]).await?,
            Ok(length @ 1..) = server.read(&mut reply) => {
                if let Some(at) = reply[..length].windows(real.len()).position(|it| it == real) {
                    reply[at..at + shown.len()].copy_from_slice(shown);
                }
                caller.write_all(&reply[..length]).await?;
            }
            else => return Ok(()),
        }
    }
}

/// A launch that reaches `redis` through a relay. The relay's port stays claimed until the test ends.
async fn disguised(redis: &Redis, disguise: Disguise) -> Launch {
    let port = Port::claim();
    let launch = Service::launch().redis(&format!("redis://{}", port.address()));
    let (listener, target) = (TcpListener::bind(port.address()).await.unwrap(), redis.address());
    tokio::spawn(async move {
        let _port = port;
        while let Ok((caller, _)) = listener.accept().await {
            tokio::spawn(relay(caller, TcpStream::connect(target).await.unwrap(), disguise));
        }
    });
    launch
}

#[tokio::test]
async fn a_version_before_7_is_refused() {
    let redis = Redis::start().await;
    let launch = disguised(&redis, [b"redis_version:", b"redis_version:6"]).await;
    assert_refused(launch, &["version 6.", "7.0"]).await;
}

#[tokio::test]
async fn an_evicting_policy_is_refused_where_the_cap_is_hidden() {
    const NO_CAP_SHOWN: Disguise = [b"\nmaxmemory:", b"\nsomething:"];
    let redis = Redis::with_args(&["--maxmemory-policy", "volatile-lru"]).await;
    assert_refused(disguised(&redis, NO_CAP_SHOWN).await, &["volatile-lru", "noeviction"]).await;
    redis.run(&["CONFIG", "SET", "maxmemory-policy", "noeviction"]).await;
    disguised(&redis, NO_CAP_SHOWN).await.start().await.post("/locks/a").await.ok();
}

#[tokio::test]
async fn a_redis_that_is_sharded_behind_one_address_is_not_ready() {
    let redis = Redis::with_config("cluster-enabled yes", &[]).await;
    redis.run(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]).await;
    let state = async || redis.query::<String>(&["CLUSTER", "INFO"]).await;
    eventually("it serves", async || state().await.contains("cluster_state:ok")).await;
    let launch = disguised(&redis, [b"cluster_enabled:1", b"cluster_enabled:0"]).await;
    let service = launch.unready().start().await;
    service.get("/readyz").await.problem(503, "store_unavailable");
    eventually("the log says why", async || service.logs().contains("sharded behind")).await;
}

#[tokio::test]
async fn a_server_without_scripts_is_refused_at_the_start() {
    let redis = Redis::with_config("rename-command EVAL \"\"", &[]).await;
    assert_refused(Service::launch().redis(&redis.url()), &["cannot run Lockstock's scripts"])
        .await;
}

#[tokio::test]
async fn the_largest_bulk_write_stays_under_the_3999_arguments_of_elasticache() {
    let redis = Redis::start().await;
    let service = Service::on(&redis).await;
    let mut monitor = BufReader::new(TcpStream::connect(redis.address()).await.unwrap());
    monitor.write_all(b"MONITOR\r\n").await.unwrap();
    let mut commands = monitor.lines();
    assert_eq!(commands.next_line().await.unwrap().unwrap(), "+OK");

    let item = |n| json!({"sku": format!("sku-{n}"), "quantity": 1, "per_buyer": 1});
    service.put("/stock").json(json!({"items": Vec::from_iter((0..1000).map(item))})).await.ok();
    redis.run(&["ECHO", "END-OF-TEST"]).await;
    let mut has_seen_the_write = false;
    while let Some(command) =
        commands.next_line().await.unwrap().filter(|it| !it.contains("END-OF-TEST"))
    {
        has_seen_the_write |= command.contains("sku-999");
        assert!(command.split("\" \"").count() <= 3999, "{}", &command[..200]);
    }
    assert!(has_seen_the_write);
}

/// Sells one unit at a time until Redis has had a call of this kind, and returns how many it sold.
async fn sell_until(service: &Service, redis: &Redis, statistic: &str) -> i64 {
    let mut sold = 0;
    eventually(statistic, async || {
        for _ in 0..20 {
            service.post("/stock/mug/decrement").await.ok();
            sold += 1;
        }
        redis.query::<String>(&["INFO", "commandstats"]).await.contains(statistic)
    })
    .await;
    sold
}

#[tokio::test]
async fn sales_go_on_when_functions_are_deleted_or_forbidden() {
    for command in [&["FUNCTION", "FLUSH"][..], &["ACL", "SETUSER", "default", "-fcall"]] {
        let redis = Redis::start().await;
        let service = Service::on(&redis).await;
        service.put("/stock/mug").form("quantity=100000").await.expect(201);
        let mut sold = sell_until(&service, &redis, "cmdstat_fcall:").await;
        redis.run(command).await;
        redis.run(&["CONFIG", "RESETSTAT"]).await;
        sold += sell_until(&service, &redis, "cmdstat_eval:").await;
        assert_eq!(quantity(&service, "mug").await, 100_000 - sold);
    }
}
