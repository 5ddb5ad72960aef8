//! What is logged, and what never is.

use super::logged;
use crate::support::*;

fn requests(service: &Service) -> Vec<Value> {
    let logs = service.logs();
    let lines = logs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["message"] == "request").collect()
}

#[tokio::test]
async fn refusals_and_evictions_are_logged_under_the_id_that_the_caller_saw() {
    let service = Service::launch().args(["--log-format", "json", "--api-key", "k"]).start().await;
    let admin = service.with_api_key("k");
    admin.post("/locks/a").await.ok();
    admin.post("/locks/a").await.problem(409, "lock_busy");
    let refused = service.get("/locks/a").header("x-request-id", "not one word").await.expect(401);
    let evicted =
        admin.post("/locks/a/evict").form("all=true").header("x-request-id", "from-proxy").await;
    assert_eq!(evicted.ok().header("x-request-id"), Some("from-proxy"));
    logged(&service, "from-proxy").await;

    let fields = ["request_id", "method", "path", "status", "code", "key"];
    let lines: Vec<_> =
        requests(&service).iter().map(|line| json!(fields.map(|field| &line[field]))).collect();
    let id = refused.header("x-request-id").unwrap();
    assert_eq!(id.len(), 16);
    let expected = [
        json!([id, "GET", "/locks/a", 401, "unauthenticated", null]),
        json!(["from-proxy", "POST", "/locks/a/evict", 200, null, "admin"]),
    ];
    assert_eq!(lines, expected);
}

#[tokio::test]
async fn no_level_shows_a_token_key_or_password_or_lets_a_name_forge_a_line() {
    let mut redis =
        Redis::with_args(&["--user", "app", "on", ">SECRET-password", "~*", "&*", "+@all"]).await;
    let url = redis.url().replace("://", "://app:SECRET-password@");
    let flags = ["--log-level", "debug", "--api-key", "SECRET-key"];
    let mut service = Service::launch().redis(&url).args(flags).start().await;
    let admin = service.with_api_key("SECRET-key");

    admin.post("/locks/a?token=SECRET-query").await.ok();
    admin.post("/locks/b").token("SECRET-header").idempotency_key("SECRET-retry").await.ok();
    admin.post("/locks/c").form("token=SECRET-body&SECRET-field=1").await.expect(400);
    let generated = admin.post("/locks/d").await.ok();
    admin.get("/locks/x%0Aforged").await.expect(400);
    service.with_api_key("SECRET-wrong").get("/locks").await.expect(401);
    redis.kill();
    assert!(admin.delete("/locks/a?token=SECRET-query").await.status >= 503);
    service.get("/readyz").await.expect(503);
    service.signal(Signal::SIGTERM);
    service.process.exit().await;

    let output = service.process.stdout() + &service.logs();
    assert!(output.contains("/locks/d"), "successes are logged at this level: {output}");
    for secret in ["SECRET", generated.str("token"), "\nforged", "\u{1b}"] {
        assert!(!output.contains(secret), "{secret:?} in {output}");
    }
}
