//! Other sites' pages cannot drive the service through a visitor's browser.

use crate::support::*;

#[tokio::test]
async fn a_foreign_origin_is_refused_and_changes_nothing() {
    let service = Service::embedded().await;
    let longer = format!("{}.shop.example", service.url());
    for origin in
        ["https://shop.example", "null", "http://127.0.0.1:1", "http://127.0.0.1", &longer]
    {
        for method in ["POST", "OPTIONS"] {
            let reply = service.call(method, "/locks/a").header("origin", origin).await;
            assert_eq!(reply.problem(403, "forbidden").header("access-control-allow-origin"), None);
        }
    }
    service.get("/locks/a").await.has(json!({"locked": false}));
    service.post("/locks/a").header("origin", service.url()).await.ok();
}

#[tokio::test]
async fn without_a_key_only_local_host_names_are_served() {
    let service = Service::embedded().await;
    for host in ["localhost", "LOCALHOST:80", "app.localhost:5625", "127.0.0.2:1", "[::1]:5625"] {
        service.get("/locks").header("host", host).await.ok();
    }
    for host in ["shop.example", "localhost.shop.example", "127.0.0.1.shop.example", "192.0.2.1"] {
        let rebound =
            service.get("/locks").header("host", host).header("origin", format!("http://{host}"));
        rebound.await.problem(403, "forbidden");
    }
}

#[tokio::test]
async fn with_a_key_or_consent_any_host_is_served_with_its_own_origin() {
    for flags in [&["--api-key", "k"][..], &["--allow-anonymous"]] {
        let service = Service::launch().args(flags).start().await;
        let from = |origin| {
            let proxied =
                service.with_api_key("k").get("/locks").header("host", "Locks.example:443");
            proxied.header("origin", origin)
        };
        from("https://locks.example").await.ok();
        from("https://locks.example:8443").await.problem(403, "forbidden");
    }
}

#[tokio::test]
async fn a_listed_origin_gets_cors_headers_on_preflights_answers_and_refusals() {
    let flags =
        ["--api-key", "k", "--cors-origin", "https://Shop.example:443/,http://localhost:3000"];
    let service = Service::launch().args(flags).start().await;
    let origin = "https://shop.example";
    let preflight = service
        .call("OPTIONS", "/locks/a")
        .header("origin", origin)
        .header("access-control-request-method", "DELETE")
        .header("access-control-request-headers", "authorization,lock-token");
    let preflight = preflight.await.ok();
    assert!(preflight.header("access-control-allow-methods").unwrap().contains("DELETE"));
    assert_eq!(preflight.header("access-control-allow-headers"), Some("authorization,lock-token"));

    let granted = service.with_api_key("k").post("/locks/a").header("origin", origin).await.ok();
    assert_eq!(granted.header("access-control-expose-headers"), Some("*"));
    let refused = service.post("/locks/a").header("origin", origin).await.expect(401);
    for reply in [preflight, granted, refused] {
        assert_eq!(reply.header("access-control-allow-origin"), Some(origin));
    }
    let other = service.with_api_key("k").get("/locks").header("origin", "http://shop.example");
    other.await.problem(403, "forbidden");
}
