//! Input that is probably a mistake.

use crate::api::steps::*;

on_every_store!(
    a_missing_value_is_no_token,
    doubtful_input_earns_a_warning,
    refusals_say_what_to_do
);

async fn a_missing_value_is_no_token(d: &Deployment) {
    let lock = Lock::new(d, "a");
    for word in ["undefined", "null", "None", "nil", "<nil>", "NaN"] {
        lock.acquire(word, "").await.invalid(&["token", word]);
        d.a.post("/multi-locks?names=a").json(json!({"token": word})).await.invalid(&["token"]);
        lock.renew(word, "").await.problem(410, "not_held");
        lock.release(word, "").await.problem(410, "not_held");
    }
    lock.assert_free().await;
}

async fn doubtful_input_earns_a_warning(d: &Deployment) {
    for (call, words) in [
        (d.a.post("/multi-locks").form("names=db,cache"), "looks like a list"),
        (d.a.post("/locks/undefined"), "missing value"),
        (d.a.post("/locks/deploy%20"), "white space"),
        (d.a.post("/locks/a").token("$CI_JOB_ID"), "variable"),
    ] {
        let grant = call.await.ok();
        assert!(grant["warnings"][0].as_str().unwrap().contains(words), "{grant:?}");
    }
    assert_eq!(d.a.post("/locks/plain").await.ok().json.get("warnings"), None);
}

async fn refusals_say_what_to_do(d: &Deployment) {
    let lock = Lock::new(d, "a");
    lock.hold("t", "").await;
    for (call, words) in [
        (lock.acquire("other", ""), "`wait`"),
        (lock.call("GET", "/wait?timeout=0s"), "`timeout`"),
        (lock.renew("other", ""), "POST /locks/a "),
    ] {
        let refusal = call.await;
        assert!(refusal.str("detail").contains(words), "{refusal:?}");
    }
}
