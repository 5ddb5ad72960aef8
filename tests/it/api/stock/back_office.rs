//! Counts from the past, adjustments, and writes under a lock.

use crate::api::steps::*;

on_every_store!(
    a_count_keeps_the_sales_since_it_was_taken,
    an_adjustment_is_all_or_none,
    a_write_under_a_lock_needs_the_hold,
    several_skus_are_read_searched_and_counted,
);

async fn a_count_keeps_the_sales_since_it_was_taken(d: &Deployment) {
    create_sku(d, "mug", "quantity=12").await;
    let (earlier, counted_at) = (store_time(&d.a).await, store_time(&d.a).await);
    d.a.post("/stock/mug/decrement?amount=3").await.ok();
    let count = |quantity, at: &str| {
        d.b.put("/stock/mug").json(json!({"quantity": quantity, "counted_at": at}))
    };
    for _ in 0..2 {
        count(10, &counted_at).await.ok().has(json!({"quantity": 7}));
    }
    d.a.post("/stock/mug/decrement").await.ok();
    let bulk = json!({"items": [{"sku": "mug", "quantity": 10}], "counted_at": counted_at});
    d.b.put("/stock").json(bulk).await.ok().has(json!({"items": [{"quantity": 6}]}));
    assert!(count(50, &earlier).await.ok().has(json!({"quantity": 6}))["warnings"].is_array());
    let old_cap = json!({"quantity": 50, "per_buyer": 1, "counted_at": earlier});
    d.a.put("/stock/mug").json(old_cap).await.ok().has(json!({"quantity": 6, "per_buyer": null}));
    count(2, &counted_at).await.ok().has(json!({"quantity": 0}));
    count(1, "2999-01-01T00:00:00Z").await.invalid(&["counted_at", "ahead"]);
    count(1, "2026-03-01T02:00:00").await.invalid(&["counted_at", "time zone"]);
    d.a.put("/stock").body("sku,quantity\nmug,10\n").await.invalid(&["stock import"]);
}

async fn an_adjustment_is_all_or_none(d: &Deployment) {
    create_sku(d, "shop", "quantity=1&per_buyer=1").await;
    create_sku(d, "depot", "quantity=10").await;
    reserve(d, &[("depot", 4)], json!({})).await;
    let transfer = |units: i64, fields| adjust(d, &[("shop", units), ("depot", -units)], fields);
    let short = json!([{"sku": "depot", "available": 6, "requested": 7}]);
    transfer(7, json!({})).await.problem(409, "insufficient_stock").has(json!({"short": short}));
    transfer(11, json!({"allow_shortfall": true})).await.problem(409, "insufficient_stock");
    assert_stock(d, "shop", 1, 0).await;
    for _ in 0..2 {
        let moved = transfer(7, json!({"allow_shortfall": true})).idempotency_key("k").await.ok();
        moved.has(json!({"items": [{"quantity": 8}, {"quantity": 3, "reserved": 4}]}));
    }
    transfer(-8, json!({})).await.ok();
}

async fn a_write_under_a_lock_needs_the_hold(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    let lock = Lock::new(d, "sync");
    let writes = |token: &str| {
        let calls = [
            d.b.put("/stock/mug?quantity=9&lock=sync"),
            d.b.post("/stock/mug/increment?lock=sync"),
            d.b.post("/stock/mug/decrement?lock=sync&amount=2"),
            adjust(d, &[("mug", -1)], json!({"lock": "sync"})),
        ];
        calls.map(|call| call.token(token))
    };
    lock.hold("old", "ttl=100ms").await;
    lock.hold("new", "wait=30s").await;
    for write in writes("old") {
        write.await.problem(410, "not_held");
    }
    assert_stock(d, "mug", 10, 0).await;
    for write in writes("new") {
        write.await.ok();
    }
    assert_stock(d, "mug", 7, 0).await;
    d.a.post("/stock/mug/decrement?lock=sync").await.invalid(&["token"]);
    let unchecked = d.a.post("/stock/mug/decrement").token("old").await.ok();
    assert!(unchecked["warnings"][0].as_str().unwrap().contains("not checked"));
}

async fn several_skus_are_read_searched_and_counted(d: &Deployment) {
    for (sku, quantity) in [("Blue Mug", 0), ("cup", 2), ("mug-red", 3)] {
        create_sku(d, sku, &format!("quantity={quantity}")).await;
    }
    reserve(d, &[("cup", 1)], json!({})).await;
    let some = d.b.get("/stock?sku=mug-red&sku=pot&sku=cup").await.ok();
    some.has(json!({"items": [{"sku": "mug-red"}, {"sku": "cup"}], "missing": ["pot"]}));
    assert_eq!(
        d.b.get("/stock?search=mug").await.ok().each("items", "sku"),
        ["Blue Mug", "mug-red"]
    );
    d.b.get("/stock-totals")
        .await
        .ok()
        .has(json!({"skus": 3, "sold_out": 1, "with_reserved_units": 1}));
}
