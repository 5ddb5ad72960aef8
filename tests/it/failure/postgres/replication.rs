//! A primary with synchronous standbys, and no manager: the test promotes.

use super::*;

fn url(servers: &[Postgres; 3]) -> String {
    Postgres::url_of(servers.iter().rev().map(Postgres::address))
}

#[tokio::test]
async fn a_killed_primary_is_replaced_with_no_restart_and_no_loss() {
    let mut servers = Postgres::replicated("").await;
    let d = two_instances(&url(&servers)).await;
    let [primary, first, second] = &mut servers;
    let fail_over = async {
        primary.kill();
        // As a manager does, it takes the standby that has the most.
        let received = "SELECT pg_last_wal_receive_lsn() - '0/0'";
        let is_first = first.number(received).await >= second.number(received).await;
        let (new, other) = if is_first { (first, second) } else { (second, first) };
        new.promote().await;
        other.follow(new).await;
        until_ready(&[&d.a, &d.b]).await;
    };
    assert_nothing_lost_during([&d.a, &d.b], fail_over).await;
}

#[tokio::test]
async fn a_deposed_primary_that_still_answers_is_left() {
    let servers = Postgres::replicated("").await;
    let (d, [_, new, other]) = (two_instances(&url(&servers)).await, &servers);
    d.a.put("/stock/mug").form("quantity=10").await.expect(201);
    eventually("the standby has it", async || {
        !new.query("SELECT 1 FROM lockstock_entries WHERE encode(key, 'escape') ~ 'sku:mug'")
            .await
            .is_empty()
    })
    .await;
    other.follow(new).await;
    let follows = "SELECT 1 FROM pg_stat_replication";
    eventually("the other follows it", async || !new.query(follows).await.is_empty()).await;
    new.promote().await;
    settled(|| d.a.post("/stock/mug/decrement").idempotency_key("k")).await.ok();
    // This instance has written nothing, and must not go on reading the old primary.
    eventually("both read the new one", async || quantity(&d.b, "mug").await == 9).await;
}

#[tokio::test]
async fn a_commit_that_no_standby_has_is_never_a_success() {
    let mut servers = Postgres::replicated("").await;
    let d = two_instances(&url(&servers)).await;
    let [primary, first, second] = &mut servers;
    d.a.put("/stock/mug").form("quantity=10").await.expect(201);
    first.kill();
    d.a.post("/stock/mug/decrement").await.ok();

    // Cancelling the wait commits on the primary alone, and tells the client so only by a warning.
    second.freeze();
    let sale = |via: &Client| via.post("/stock/mug/decrement").idempotency_key("k");
    let cancel = async {
        loop {
            primary.query("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'").await;
            sleep_ms(20).await;
        }
    };
    let ask = async {
        for via in [&d.a, &d.b, &d.a] {
            let reply = sale(via).await;
            assert!(matches!(reply.status, 503 | 504), "{reply:?}");
        }
        until_unready(&d.b).await;
    };
    tokio::select! { () = ask => {}, _ = cancel => {} }
    second.thaw();
    settled(|| sale(&d.b)).await.ok().has(json!({"quantity": 8}));
}

#[tokio::test]
async fn a_role_without_synchronous_commits_is_overruled() {
    let mut servers = Postgres::replicated("synchronous_commit = off").await;
    let service = Service::launch().postgres(&url(&servers)).start().await;
    eventually("it warns", async || service.logs().contains("synchronous_commit")).await;
    servers[1..].iter_mut().for_each(Postgres::freeze);
    assert!(matches!(service.post("/locks/a").await.status, 503 | 504));
}

#[tokio::test]
async fn a_server_that_can_lose_commits_is_named() {
    let primary = Postgres::start().await;
    let _standby = primary.standby("").await;
    let service = Service::launch().postgres(&primary.url()).start().await;
    for warning in ["fsync off", "only asynchronous standbys"] {
        eventually(warning, async || service.logs().contains(warning)).await;
    }
}
