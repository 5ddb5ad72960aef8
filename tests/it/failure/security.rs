//! Passwords, ACL users, unix sockets and TLS.

use std::collections::HashMap;

use super::connecting::assert_refused;
use super::topology::{Authority, Node, Options, Shape, Topology};
use super::tour::tour;
use super::*;

/// Has every character that means something in a URL.
const PASSWORD: &str = "p@ss/w:rd#?,%";

/// The rules of an ACL user in the manual, which must be enough for every route.
pub fn documented_rules(user: &str) -> &'static str {
    let (manual, start) =
        (include_str!("../../../docs/redis.md"), format!("user {user} on >PASSWORD "));
    manual.lines().find_map(|line| line.strip_prefix(&start)).unwrap()
}

#[tokio::test]
async fn a_password_comes_from_the_url_or_a_variable_and_is_never_shown() {
    let redis = Redis::with_args(&["--requirepass", PASSWORD]).await;
    let url = |password| format!("redis://:{}@{}", encode(password), redis.address());
    for launch in [
        Service::launch().redis(&url(PASSWORD)),
        Service::launch().redis(&redis.url()).env("LOCKSTOCK_REDIS_PASSWORD", PASSWORD),
    ] {
        let service = launch.args(["--log-level=debug"]).start().await;
        service.post("/locks/door").form("mode=shared").await.ok();
        let output = service.process.stdout() + &service.logs();
        assert!(!output.contains(PASSWORD) && !output.contains(&encode(PASSWORD)), "{output}");
    }
    for url in [redis.url(), url("guess")] {
        let said = assert_refused(Service::launch().redis(&url), &["--redis-password"]).await;
        assert!(!said.contains("guess"), "{said}");
    }
}

#[tokio::test]
async fn a_user_that_may_not_run_scripts_is_refused() {
    let redis = Redis::with_config("user narrow on >secret ~* +@all -@scripting", &[]).await;
    let launch = Service::launch().redis(&format!("redis://narrow:secret@{}", redis.address()));
    assert_refused(launch, &["ACL"]).await;
}

#[tokio::test]
async fn a_unix_socket_serves_every_route() {
    let redis = Redis::with_args(&["--unixsocket", "socket", "--requirepass", PASSWORD]).await;
    let url = format!("unix://{}", redis.folder().join("socket").display());
    let start = || Service::launch().redis(&url).args(["--redis-password", PASSWORD]).start();
    let (a, b) = tokio::join!(start(), start());
    tour(&a, &b, Shape::Primary { replicas: 0 }).await;
}

#[tokio::test]
async fn a_certificate_from_another_authority_is_not_trusted() {
    let (authority, stranger) = (Authority::create(), Authority::create());
    let node = Node::start("", &[], Some(&authority)).await;
    let launch = || Service::launch().redis(&node.public_url());
    for launch in [launch(), launch().env("LOCKSTOCK_REDIS_CA", stranger.certificate())] {
        let service = launch.unready().start().await;
        let refusal = service.post("/locks/door").await.problem(503, "store_unavailable");
        assert!(refusal.str("detail").contains("--redis-ca"), "{refusal:?}");
    }
    let not_pem = launch().env("LOCKSTOCK_REDIS_CA", node.folder().join("redis.conf"));
    assert_refused(not_pem, &["--redis-ca", "PEM"]).await;
}

/// With TLS throughout, one ACL user for the data nodes, another for the Sentinels, and no default user.
async fn tour_locked_down(shape: Shape, flags: &[&str]) {
    let authority = Authority::create();
    let config = format!(
        "user lockstock on >{PASSWORD} {}
        user internal on >inside ~* &* +@all
        appendfsync always
        masteruser internal
        masterauth inside",
        documented_rules("lockstock")
    );
    let sentinel_config = &format!(
        "user watcher on >outside {}
        user peer on >inside &* +@all
        sentinel sentinel-user peer
        sentinel sentinel-pass inside
        sentinel auth-user main internal
        sentinel auth-pass main inside",
        documented_rules("lockstock-watcher")
    );
    let options = Options { config: &config, sentinel_config, tls: Some(&authority) };
    let topology = Topology::with(shape, &options).await;
    for node in topology.nodes.iter().chain(&topology.sentinels) {
        node.run(&["ACL", "SETUSER", "default", "off"]).await;
    }
    let url = |node: &Node| match shape {
        Shape::Sentinel { .. } => node.public_url().replace("://", "://watcher:outside@"),
        _ => node.public_url(),
    };
    let launch = |password: &str| {
        Service::launch()
            .args(topology.flags_by(url))
            .args(flags)
            .args(["--redis-username=lockstock", "--redis-password", password])
            .env("LOCKSTOCK_REDIS_CA", authority.certificate())
    };
    assert_refused(launch("guess"), &["refused the login"]).await;
    let (a, b) = tokio::join!(launch(PASSWORD).start(), launch(PASSWORD).start());
    tour(&a, &b, shape).await;
    assert!(!a.logs().contains("WARN") && !a.logs().contains("ERROR"), "{}", a.logs());
    for node in topology.nodes.iter().chain(&topology.sentinels) {
        let url = node.url().replace("://", "://internal:inside@");
        let is_sentinel = topology.sentinels.iter().any(|it| it.port() == node.port());
        let url = if is_sentinel { url.replace("internal", "peer") } else { url };
        let client = redis::Client::open(url).unwrap();
        let mut connection = client.get_multiplexed_async_connection().await.unwrap();
        let log: Vec<HashMap<String, redis::Value>> =
            redis::cmd("ACL").arg("LOG").query_async(&mut connection).await.unwrap();
        // Only the wrong password above was turned away. Newer servers also note `CLIENT SETINFO`.
        let is_expected = |entry: &HashMap<_, _>| {
            format!("{:?}", entry["reason"]).contains("auth")
                || format!("{:?}", entry["object"]).contains("setinfo")
        };
        assert!(log.iter().all(is_expected), "{log:?}");
    }
}

#[tokio::test]
async fn tls_and_acl_on_one_primary() {
    tour_locked_down(Shape::Primary { replicas: 1 }, &["--min-replicas=1"]).await;
}

#[tokio::test]
async fn tls_and_acl_on_sentinel() {
    tour_locked_down(Shape::Sentinel { replicas: 1 }, &[]).await;
}

#[tokio::test]
async fn tls_and_acl_on_cluster() {
    tour_locked_down(Shape::Cluster { replicas: 0 }, &[]).await;
}

#[tokio::test]
async fn tls_and_acl_on_redlock() {
    tour_locked_down(Shape::RedLock { nodes: 3 }, &[]).await;
}

#[tokio::test]
async fn a_user_that_may_only_read_is_refused() {
    let redis = Redis::with_config("user reader on >secret ~* &* +@all -@write", &[]).await;
    drop(Service::on(&redis).await);
    let launch = Service::launch().redis(&format!("redis://reader:secret@{}", redis.address()));
    assert_refused(launch, &["ACL"]).await;
}

#[tokio::test]
async fn a_redis_that_asks_for_a_client_certificate_gets_one() {
    let (authority, stranger) = (Authority::create(), Authority::create());
    let node = Node::start("tls-auth-clients yes", &[], Some(&authority)).await;
    let launch = || {
        Service::launch()
            .redis(&node.public_url())
            .env("LOCKSTOCK_REDIS_CA", authority.certificate())
    };
    let with = |certificate, key| {
        launch().env("LOCKSTOCK_REDIS_CERT", certificate).env("LOCKSTOCK_REDIS_KEY", key)
    };
    let ((certificate, key), (_, other_key)) = (authority.issued(), stranger.issued());
    with(&certificate, &key).start().await.post("/locks/door").await.ok();

    let without = launch().unready().start().await;
    let refusal = without.post("/locks/door").await.problem(503, "store_unavailable");
    assert!(refusal.str("detail").contains("--redis-cert"), "{refusal:?}");
    assert_refused(with(&key, &certificate), &["--redis-cert", "PEM"]).await;
    assert_refused(with(&certificate, &other_key), &["--redis-cert", "--redis-key"]).await;
}

#[tokio::test]
async fn verification_can_be_skipped_with_a_warning() {
    let authority = Authority::for_host("another.test");
    let node = Node::start("", &[], Some(&authority)).await;
    let service =
        Service::launch().redis(&node.public_url()).args(["--redis-skip-verify"]).start().await;
    service.post("/locks/door").await.ok();
    eventually("it warns", async || service.logs().contains("not verified")).await;
}

#[tokio::test]
async fn a_tls_cluster_that_announces_addresses_is_verified_by_the_name_in_the_url() {
    let (authority, shape) = (Authority::for_host("localhost"), Shape::Cluster { replicas: 0 });
    let topology =
        Topology::with(shape, &Options { tls: Some(&authority), ..Options::default() }).await;
    let launch = |host| {
        let url = topology.nodes[0].public_url().replace("127.0.0.1", host);
        Service::launch()
            .args(["--cluster-url", &url])
            .env("LOCKSTOCK_REDIS_CA", authority.certificate())
    };
    let (a, b) = tokio::join!(launch("localhost").start(), launch("localhost").start());
    tour(&a, &b, shape).await;
    let by_address = launch("127.0.0.1").unready().start().await;
    let refusal = by_address.post("/locks/door").await.problem(503, "store_unavailable");
    assert!(refusal.str("detail").contains("cannot trust"), "{refusal:?}");
}
