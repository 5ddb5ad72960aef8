//! The router's own errors are problem documents too.

use super::steps::*;

on_every_store!(
    an_unknown_path_is_a_problem,
    a_wrong_method_is_a_problem,
    a_raw_slash_gets_advice,
    a_stray_slash_is_named
);

async fn an_unknown_path_is_a_problem(d: &Deployment) {
    for path in ["/lock/a", "/locks/", "/stock//decrement/x"] {
        d.a.post(path).await.problem(404, "not_found");
    }
}

async fn a_wrong_method_is_a_problem(d: &Deployment) {
    let reply = d.a.put("/locks/a").await.problem(405, "method_not_allowed");
    assert!(reply.header("allow").unwrap().contains("POST"));
    d.a.get("/stock/mug/decrement").await.problem(405, "method_not_allowed");
}

async fn a_raw_slash_gets_advice(d: &Deployment) {
    for path in ["/locks/org/repo", "/stock/shoes/42/decrement", "/latches/ci/7/count-down"] {
        let reply = d.a.post(path).await.problem(404, "not_found");
        assert!(reply.str("detail").contains("%2F"), "{reply:?}");
    }
}

async fn a_stray_slash_is_named(d: &Deployment) {
    for (path, advice) in [
        ("/locks/deploy/", "ends with a `/`"),
        ("/stock/mug/decrement/", "ends with a `/`"),
        ("/multi-locks/", "ends with a `/`"),
        ("//locks/deploy", "base URL"),
        ("/locks/deploy//renew", "in a row"),
        ("/reservations/", "is empty"),
    ] {
        let reply = d.a.post(path).await.problem(404, "not_found");
        assert!(reply.str("detail").contains(advice) && !reply.text.contains("%2F"), "{reply:?}");
    }
}
