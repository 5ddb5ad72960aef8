//! Setting up the service's role, and keeping other roles out of its tables.

use super::*;

const SECURED: &str =
    "SELECT count(*) FROM pg_class WHERE relname LIKE 'lockstock%' AND relrowsecurity";
const TURN_OFF: &str = "ALTER TABLE lockstock_shards DISABLE ROW LEVEL SECURITY;
    ALTER TABLE lockstock_entries DISABLE ROW LEVEL SECURITY";

#[tokio::test]
async fn the_set_up_in_the_manual_works_for_an_admin_who_is_no_superuser() {
    let server = Postgres::start().await;
    server.query("CREATE ROLE admin CREATEROLE CREATEDB").await;
    let admin = server.connection().await.unwrap();
    admin.batch_execute("SET SESSION AUTHORIZATION admin").await.unwrap();
    let manual = include_str!("../../../../docs/postgresql.md");
    let sql = manual.split_once("```sql").unwrap().1.split_once("```").unwrap().0;
    // The tests' servers already have a role with the manual's name.
    for statement in sql.replace("lockstock", "shop").split(';') {
        admin.batch_execute(statement).await.unwrap();
    }
    let url = format!("postgres://shop@{}/shop", server.address());
    Service::launch().postgres(&url).start().await.post("/locks/a").await.ok();
}

#[tokio::test]
async fn a_role_that_is_granted_every_table_sees_no_rows() {
    let server = Postgres::start().await;
    let grant = "ALTER DEFAULT PRIVILEGES FOR ROLE lockstock GRANT ALL ON TABLES TO anon";
    server.query(&format!("CREATE ROLE anon LOGIN; {grant}")).await;
    let service = Service::launch().postgres(&server.url()).start().await;
    service.put("/stock/mug?quantity=1").await.expect(201);
    for table in ["lockstock_shards", "lockstock_entries"] {
        assert_eq!(server.number(&format!("SET ROLE anon; SELECT count(*) FROM {table}")).await, 0);
    }

    // Such a role must not take the store for empty, nor use it unprotected.
    let as_anon = || Service::launch().postgres(&server.url().replace("lockstock@", "anon@"));
    assert_exits(as_anon(), &["row security", "OWNER TO"]).await;
    drop(service);
    server.query(TURN_OFF).await;
    assert_exits(as_anon(), &["row security", "OWNER TO"]).await;
}

#[tokio::test]
async fn an_existing_store_gets_row_security_and_serves_meanwhile() {
    let server = Postgres::start().await;
    let mut service = Service::launch().postgres(&server.url()).start().await;
    service.put("/stock/mug?quantity=2").await.expect(201);
    service.kill();
    server.query(TURN_OFF).await;
    let backup = server.connection().await.unwrap();
    backup.batch_execute("BEGIN; SELECT count(*) FROM lockstock_entries").await.unwrap();

    service.restart().await;
    eventually("it has tried", async || service.logs().contains("row security yet")).await;
    service.post("/stock/mug/decrement").await.ok();
    backup.batch_execute("COMMIT").await.unwrap();
    eventually("both tables have it", async || server.number(SECURED).await == 2).await;
    assert_eq!(quantity(&service, "mug").await, 1);
}
