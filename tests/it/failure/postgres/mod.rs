//! PostgreSQL: how it is reached, what it can lose, and what it keeps.

mod connecting;
mod parameters;
mod replication;
mod roles;
mod volatile;

use super::*;

/// Asserts that `serve` exits with 1, says all of `causes`, and shows no test's password.
async fn assert_exits(launch: Launch, causes: &[&str]) {
    let (status, said) = launch.refused().await;
    assert!(status.code() == Some(1) && !said.contains("hunter"), "{said}");
    assert!(causes.iter().all(|cause| said.contains(cause)), "{causes:?} in {said}");
}

async fn two_instances(url: &str) -> Deployment {
    Deployment::two_instances(&["--postgres-url", url]).await
}

#[tokio::test]
async fn a_restart_under_load_loses_nothing() {
    let mut server = Postgres::start().await;
    let d = two_instances(&server.url()).await;
    assert_nothing_lost_during([&d.a, &d.b], server.restart()).await;
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_has_one_effect() {
    let server = Postgres::start().await;
    let proxy = Proxy::to(server.address()).await;
    let d = two_instances(&Postgres::url_of([proxy.address()])).await;
    let lose_replies = async {
        for _ in 0..10 {
            proxy.drop_replies();
            sleep_ms(30).await;
            proxy.heal();
            until_ready(&[&d.a, &d.b]).await;
        }
    };
    assert_nothing_lost_during([&d.a, &d.b], lose_replies).await;
}

#[tokio::test]
async fn an_instance_that_freezes_inside_a_transaction_costs_the_others_no_request() {
    let server = Postgres::start().await;
    let mut d = two_instances(&server.url()).await;
    d.a.put("/stock/mug").form("quantity=1000000").await.expect(201);
    let holds_stock = "SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND objid = 16 AND state_change < now() - interval '50 ms'";
    let mut sales = Vec::new();
    eventually("it is frozen while it has the shard", async || {
        d.services[0].signal(Signal::SIGCONT);
        sales = Vec::from_iter((0..20).map(|_| d.a.post("/stock/mug/decrement").spawn()));
        sleep_ms(rand::random_range(1..15)).await;
        d.services[0].signal(Signal::SIGSTOP);
        sleep_ms(60).await;
        !server.query(holds_stock).await.is_empty()
    })
    .await;
    d.b.post("/stock/mug/decrement").await.ok();
}

#[tokio::test]
async fn a_warning_that_is_not_about_standbys_fails_no_commit() {
    let server = Postgres::start().await;
    let service = Service::launch().postgres(&server.url()).start().await;
    // It has the code and the words of the warning that matters, since neither tells that one apart.
    let warn_at_every_commit = "CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE WARNING 'canceling wait for synchronous replication due to user request';
            RETURN NULL;
        END $$;
        CREATE TRIGGER warn AFTER INSERT ON lockstock_shards EXECUTE FUNCTION warn()";
    server.query(warn_at_every_commit).await;
    service.post("/locks/a").await.ok();
    eventually("it is logged", async || service.logs().contains("canceling wait")).await;
}

#[tokio::test]
async fn the_clock_never_goes_back() {
    const FUTURE: i64 = 4_800_000_000_000_000;
    let d = Deployment::postgres(&[]).await;
    // An idle sweep may write the old clock back, so the row is set until an instance has read it.
    eventually("the instance follows the stored clock", async || {
        d.postgres
            .as_ref()
            .unwrap()
            .query(&format!("UPDATE lockstock_shards SET clock_us = {FUTURE}"))
            .await;
        d.b.post("/locks/a?mode=shared").await["fence"].as_i64() > Some(FUTURE)
    })
    .await;
    eventually("it warns", async || d.services[1].logs().contains("clock has gone back")).await;
}

#[tokio::test]
async fn names_that_have_come_and_gone_leave_no_rows() {
    let d = Deployment::postgres(&[]).await;
    for call in 0..32 {
        let names = Vec::from_iter((0..16).map(|name| format!("{call}-{name}")));
        d.via(call).post("/multi-locks").json(json!({"names": names, "ttl": "4s"})).await.ok();
    }
    let rows = "SELECT key FROM lockstock_entries
        WHERE encode(key, 'escape') !~ ':(history|format|revision|version|instances)$'";
    let database = d.postgres.as_ref().unwrap();
    eventually("the rows are gone", async || database.query(rows).await.is_empty()).await;
}

#[tokio::test]
async fn newer_tables_are_refused() {
    let d = Deployment::postgres(&[]).await;
    let database = d.postgres.as_ref().unwrap();
    database.query("UPDATE lockstock_shards SET layout = 99").await;
    let (status, said) = Service::launch().postgres(&database.url()).refused().await;
    assert!(status.code() == Some(1) && said.contains("upgrade Lockstock"), "{said}");
    d.a.put("/stock/mug?quantity=1").await.problem(503, "store_unavailable");
}
