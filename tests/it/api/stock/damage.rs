//! Stock whose keys another program has changed.

use crate::api::steps::*;
use crate::operate::{logged, metric};

fn key(name: &str) -> String {
    format!("lockstock:{{stock}}:{name}")
}

/// Every key of stock but those that upkeep writes, with its value.
async fn contents(redis: &Redis) -> Vec<(String, Vec<u8>)> {
    let mut contents = Vec::new();
    for name in redis.query::<Vec<String>>(&["KEYS", &key("*")]).await {
        if name != key("revision") {
            contents.push((name.clone(), redis.query(&["DUMP", &name]).await));
        }
    }
    contents.sort();
    contents
}

#[tokio::test]
async fn a_key_of_the_wrong_type_refuses_a_change_whole() {
    let d = &Deployment::redis(&[]).await;
    let redis = d.redis.as_ref().unwrap();
    let both = [("tea", 1), ("mug", 1)];
    create_sku(d, "tea", "quantity=10").await;
    create_sku(d, "mug", "quantity=10").await;
    let held = reserve(d, &both, json!({"buyer": "ann"})).await;
    let sold = reserve(d, &both, json!({"buyer": "ann", "commit": true})).await;

    for name in ["ledger", "ledger:mug", "lines:mug", "held:mug", "buyers:mug", "held", "deadlines"]
    {
        redis.run(&["RENAME", &key(name), "aside"]).await;
        redis.run(&["SET", &key(name), "junk"]).await;
        let before = contents(redis).await;
        let mut changes = vec![
            basket(&d.a, &both, json!({"buyer": "bob"})),
            d.a.post(format!("{held}/commit")),
            d.a.post(format!("{held}/renew")),
            d.a.delete(&held),
            d.a.post(format!("{sold}/refund")).form("refund=1"),
        ];
        if name.starts_with("ledger") {
            changes.extend([
                d.a.post("/stock/mug/decrement"),
                d.a.put("/stock/mug").form("quantity=3"),
                d.a.delete("/stock/mug"),
                adjust(d, &both, json!({})),
            ]);
        }
        for change in changes {
            let refusal = change.await.problem(503, "store_unavailable");
            assert!(refusal.str("detail").contains(&key(name)), "{refusal:?}");
        }
        assert_stock(d, "mug", 9, 1).await;
        assert!(contents(redis).await == before, "something was written with {name} broken");
        redis.run(&["RENAME", "aside", &key(name)]).await;
    }

    redis.run(&["SET", &key("ledger:mug"), "junk"]).await;
    d.a.post("/stock/tea/decrement").await.ok();
}

#[tokio::test]
async fn an_expiry_that_fails_is_logged_and_counted() {
    let redis = Redis::start().await;
    let service = Service::on(&redis).await;
    service.put("/stock/mug").form("quantity=50").await.expect(201);
    for _ in 0..20 {
        basket(&service, &[("mug", 1)], json!({"ttl": "3s"})).await.expect(201);
    }
    redis.run(&["SET", &key("sku:mug"), "junk"]).await;
    let failures = async || metric(&service, "lockstock_upkeep_failures_total").await >= 20;
    eventually("each failure is counted", failures).await;
    logged(&service, "the upkeep of stock failed").await;
    assert!(service.logs().matches("the upkeep of stock failed").count() <= 6);
}
