//! Passwords, TLS and PgBouncer.

use super::super::topology::Authority;
use super::*;

/// A certificate with no extensions and its key, which guard nothing. rcgen cannot make this version.
const VERSION_1: &str = include_str!("version-1.pem");

async fn assert_refused(url: &str, cause: &str) {
    assert_exits(Service::launch().postgres(url), &[cause]).await;
}

#[tokio::test]
async fn a_password_is_never_shown() {
    let rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256";
    let server = Postgres::with_files("", &[("pg_hba.conf", rules)]).await;
    server.query("ALTER ROLE lockstock PASSWORD 'hunter@2'").await;
    let url = |password: &str| server.url().replace('@', &format!(":{password}@"));
    assert_refused(&url("hunter3"), "password").await;
    assert_refused(&url("hunter@2"), "percent-encoded").await;
    let service = Service::launch().postgres(&url("hunter%402")).start().await;
    service.post("/locks/a").await.ok();
    assert!(!(service.logs() + &service.process.stdout()).contains("hunter"));
}

#[tokio::test]
async fn a_role_that_may_not_make_tables_is_told_what_it_needs() {
    let server = Postgres::start().await;
    server.query("REVOKE CREATE ON SCHEMA public FROM lockstock, public").await;
    assert_refused(&server.url(), "may create tables").await;
}

#[tokio::test]
async fn tls_is_verified_as_sslmode_says() {
    let (authority, stranger) = (Authority::for_host("localhost"), Authority::create());
    let (certificate, key) = authority.issued();
    let [certificate, key] = [certificate, key].map(|file| std::fs::read_to_string(file).unwrap());
    let rules = "host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 trust";
    let files = [("server.crt", &*certificate), ("server.key", &*key), ("pg_hba.conf", rules)];
    let server = Postgres::with_files("ssl = on", &files).await;
    let url = |mode: &str, root: &Authority| {
        format!("{}?sslmode={mode}&sslrootcert={}", server.url(), root.certificate().display())
    };
    let by_name = url("verify-full", &authority).replace("127.0.0.1", "localhost");
    for good in
        [server.url(), server.url() + "?sslmode=require", url("verify-ca", &authority), by_name]
    {
        Service::launch().postgres(&good).start().await;
    }
    assert_refused(&url("verify-full", &authority), "certificate").await;
    assert_refused(&url("require", &stranger), "certificate").await;
    assert_refused(&(server.url() + "?sslmode=disable"), "no encryption").await;

    // The variables and the default file count as the URL does, and the URL wins.
    let launch = |url: &str| Service::launch().postgres(url).env("PGSSLMODE", "verify-full");
    let by_name = server.url().replace("127.0.0.1", "localhost");
    assert_exits(launch(&by_name), &["sslrootcert"]).await;
    launch(&by_name).env("PGSSLROOTCERT", authority.certificate()).start().await;
    let unverified = server.url() + "?sslmode=require";
    launch(&unverified).start().await;
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join(".postgresql")).unwrap();
    std::fs::copy(stranger.certificate(), home.path().join(".postgresql/root.crt")).unwrap();
    assert_exits(launch(&unverified).env("HOME", home.path()), &["sslrootcert"]).await;
}

#[tokio::test]
async fn a_certificate_that_cannot_be_used_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("root.crt");
    let key = rcgen::KeyPair::generate().unwrap();
    let mut common_name_only = rcgen::CertificateParams::default();
    common_name_only.distinguished_name.push(rcgen::DnType::CommonName, "localhost");
    let mut expired = rcgen::CertificateParams::new(["localhost".into()]).unwrap();
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let pair =
        |it: rcgen::CertificateParams| (it.self_signed(&key).unwrap().pem(), key.serialize_pem());
    for ((certificate, key), advice) in [
        (pair(common_name_only), "subjectAltName"),
        (pair(expired), "renew"),
        ((VERSION_1.to_owned(), VERSION_1.to_owned()), "X.509 version 1"),
    ] {
        let files = [("server.crt", &*certificate), ("server.key", &*key)];
        let server = Postgres::with_files("ssl = on", &files).await;
        std::fs::write(&root, certificate).unwrap();
        let url = server.url().replace("127.0.0.1", "localhost");
        assert_refused(
            &format!("{url}?sslmode=verify-full&sslrootcert={}", root.display()),
            advice,
        )
        .await;
        Service::launch().postgres(&(url + "?sslmode=require")).start().await;
    }
}

#[tokio::test]
async fn it_works_through_pgbouncer_in_transaction_mode() {
    let (server, port, folder) = (
        Postgres::with_config("log_statement = all").await,
        Port::claim(),
        tempfile::tempdir().unwrap(),
    );
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=lockstock\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n",
        server.address().port(),
        port.number()
    );
    let file = folder.path().join("pgbouncer.ini");
    std::fs::write(&file, settings).unwrap();
    give_to_postgres(folder.path());
    let _pooler = Process::spawn(postgres_command("pgbouncer").arg(file));
    let d = two_instances(&Postgres::url_of([port.address()])).await;

    // No notification passes the pooler, so each of these waits ends by polling.
    d.a.post("/locks/a").token("t").await.ok();
    d.a.put("/latches/a?count=1").await.expect(201);
    let waits = [
        d.b.post("/locks/a?wait=20s"),
        d.b.get("/latches/a/wait?timeout=20s"),
        d.b.get("/movements?wait=20s"),
    ];
    let [lock, latch, movements] = waits.map(Call::spawn);
    until_waiting(&d.a, "a", 1).await;
    d.a.delete("/locks/a").token("t").await.ok();
    d.a.post("/latches/a/count-down").await.ok();
    d.a.put("/stock/mug?quantity=1").await.expect(201);
    lock.await.ok();
    latch.await.ok();
    movements.await.ok().has(json!({"items": [{"sku": "mug"}]}));
    assert_nothing_lost_during([&d.a, &d.b], sleep_ms(200)).await;

    // Any LISTEN could be left behind, since the pooler may send the UNLISTEN to another session.
    for service in &d.services {
        eventually("it polls", async || service.logs().contains("polling instead")).await;
    }
    assert!(!server.process.stderr().contains("LISTEN"));
}
