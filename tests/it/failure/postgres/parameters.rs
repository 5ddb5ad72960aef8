//! The URLs and the `PG*` variables that libpq takes.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[tokio::test]
async fn the_urls_of_libpq_are_taken() {
    let server = Postgres::with_config("unix_socket_directories = '.'").await;
    let (port, folder) = (server.address().port(), server.folder().join("data"));
    let (folder, unused) = (folder.to_str().unwrap(), Port::claim());
    for url in [
        format!("postgres:///postgres?host=127.0.0.1&port={port}&user=lockstock"),
        format!("postgres://lockstock@{}/postgres?port={port}", unused.address()),
        format!("postgres://lockstock@:{port}/postgres?hostaddr=127.0.0.1"),
        format!("postgres://lockstock@:{port}/postgres?host={folder}&sslmode=verify-full"),
        format!("postgresql://lockstock@{}:{port}/postgres?sslmode=require", encode(folder)),
        server.url() + "?target_session_attrs=primary&gssencmode=disable&keepalives_count=3",
    ] {
        Service::launch().postgres(&url).start().await.post("/locks/a?mode=shared").await.ok();
    }
}

#[tokio::test]
async fn variables_and_the_password_file_fill_in_what_the_url_leaves_out() {
    let rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256";
    let server = Postgres::with_files("", &[("pg_hba.conf", rules)]).await;
    server.query("ALTER ROLE lockstock PASSWORD 'hunter:2'").await;
    let port = server.address().port().to_string();
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "lockstock"),
        ("PGDATABASE", "postgres"),
        ("PGAPPNAME", "shop"),
    ];
    let launch = || Service::launch().postgres("postgres://").envs(variables);
    assert_exits(launch(), &["PGPASSWORD"]).await;
    let _service = launch().env("PGPASSWORD", "hunter:2").start().await;
    let listens =
        "SELECT 1 FROM pg_stat_activity WHERE application_name = 'shop' AND query ^@ 'LISTEN'";
    eventually("it listens under that name", async || !server.query(listens).await.is_empty())
        .await;

    let file = tempfile::NamedTempFile::new().unwrap();
    for end in ["\n", "\r\n", "\r"] {
        let lines = format!("*:*:*:other:hunter3{end}127.0.0.1:{port}:*:lockstock:hunter\\:2{end}");
        std::fs::write(&file, lines).unwrap();
        launch().env("PGPASSFILE", file.path()).start().await;
    }
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    assert_exits(launch().env("PGPASSFILE", file.path()), &["chmod 600"]).await;
}

#[tokio::test]
async fn what_cannot_be_honoured_is_refused_by_name() {
    let server = Postgres::start().await;
    let launch = |query: &str| Service::launch().postgres(&(server.url() + query));
    for (variable, value) in [
        ("PGSERVICE", "shop"),
        ("PGREQUIREAUTH", "scram-sha-256"),
        ("PGSSLCRL", "revoked.pem"),
        ("PGGSSENCMODE", "require"),
        ("PGSSLMODE", "verify_full"),
        ("PGTARGETSESSIONATTRS", "standby"),
    ] {
        assert_exits(launch("").env(variable, value), &[variable]).await;
    }
    assert_exits(launch("?sslpassword=hunter2"), &["sslpassword"]).await;
    for (variable, value) in [("PGSSLMODE", "require"), ("PGREQUIRESSL", "1")] {
        assert_exits(launch("").env(variable, value), &["does not support TLS"]).await;
    }
}
