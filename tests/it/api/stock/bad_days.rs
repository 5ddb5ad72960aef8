//! The ordinary days on which a shop's count goes wrong.

use crate::api::steps::*;

on_every_store!(
    a_refused_late_payment_stays_refused,
    a_payment_that_a_count_has_left_short_stays_refused,
    a_cart_that_was_edited_after_the_payment_is_not_sold,
    units_that_never_existed_do_not_come_back,
    damaged_and_deleted_goods_are_refunded_but_not_restocked,
    holders_of_one_semaphore_all_sell,
);

fn pay(d: &Deployment, order: &str) -> Call {
    d.b.post(format!("/reservations/{order}/commit?late=true"))
}

async fn a_refused_late_payment_stays_refused(d: &Deployment) {
    create_sku(d, "mug", "quantity=1").await;
    create_sku(d, "tea", "quantity=1").await;
    let mut versions = Vec::new();
    for order in ["late", "part"] {
        let made =
            cart(d, order, &[("mug", 1), ("tea", 1)], json!({"ttl": "100ms"})).await.expect(201);
        versions.push(made["version"].to_string());
        until_expired(d, &format!("/reservations/{order}")).await;
    }
    cart(d, "rival", &[("mug", 1)], json!({})).await.expect(201);
    let webhook = || pay(d, "late").header("if-match", &versions[0]);
    let refusal = webhook().await.problem(409, "insufficient_stock");
    pay(d, "part").await.problem(409, "insufficient_stock");
    d.a.delete("/reservations/rival").await.ok();
    assert_eq!(webhook().await.json, refusal.json);
    pay(d, "late")
        .json(json!({"items": [{"sku": "mug"}]}))
        .await
        .problem(409, "insufficient_stock");
    assert_stock(d, "mug", 1, 0).await;

    pay(d, "part").json(json!({"items": [{"sku": "tea"}]})).await.ok();
    cart(d, "late", &[("mug", 1)], json!({"ttl": "1h"})).await.ok();
    webhook().await.problem(412, "version_mismatch");
    pay(d, "late").await.ok();
    assert_stock(d, "mug", 0, 0).await;
}

async fn a_payment_that_a_count_has_left_short_stays_refused(d: &Deployment) {
    create_sku(d, "mug", "quantity=1").await;
    cart(d, "order", &[("mug", 1)], json!({})).await.expect(201);
    d.a.put("/stock/mug?quantity=0&allow_shortfall=true").await.ok();
    pay(d, "order").await.problem(409, "insufficient_stock");
    d.a.post("/stock/mug/increment").await.ok();
    pay(d, "order").await.problem(409, "insufficient_stock");
}

async fn a_cart_that_was_edited_after_the_payment_is_not_sold(d: &Deployment) {
    create_sku(d, "mug", "quantity=9").await;
    let one = cart(d, "order", &[("mug", 1)], json!({"reference": "web-7"})).await.expect(201);
    let five = cart(d, "order", &[("mug", 5)], json!({})).await.ok();
    let pay_for = |cart: &Reply| pay(d, "order").header("if-match", cart.header("etag").unwrap());
    pay_for(&one).await.problem(412, "version_mismatch");
    assert_stock(d, "mug", 9, 5).await;
    for _ in 0..2 {
        pay_for(&five).await.ok().has(json!({"state": "committed"}));
        pay_for(&one).await.problem(412, "version_mismatch");
        d.a.post("/reservations/order/refund?refund=r&restock=false").await.ok();
    }
    assert_stock(d, "mug", 4, 0).await;
    d.a.get("/movements?type=commit").await.ok().has(json!({"items": [{"reference": "web-7"}]}));
}

async fn units_that_never_existed_do_not_come_back(d: &Deployment) {
    create_sku(d, "mug", "quantity=6").await;
    let counted_at = store_time(&d.a).await;
    let order = reserve(d, &[("mug", 6)], json!({"commit": true})).await;
    let count = || d.b.put("/stock/mug").json(json!({"quantity": 2, "counted_at": counted_at}));
    for _ in 0..2 {
        let counted =
            count().idempotency_key("k").await.ok().has(json!({"quantity": 0, "oversold": 4}));
        assert!(counted["warnings"][0].as_str().unwrap().contains("oversold by 4"));
    }
    let refund = json!({"refund": "r", "items": [{"sku": "mug", "amount": 3}]});
    d.a.post(format!("{order}/refund")).json(refund).await.ok();
    assert_stock(d, "mug", 0, 0).await.has(json!({"oversold": 1}));
    count().await.ok().has(json!({"quantity": 0, "oversold": 1}));
    adjust(d, &[("mug", 3)], json!({}))
        .await
        .ok()
        .has(json!({"items": [{"quantity": 2, "oversold": 0}]}));
    d.a.post("/stock/mug/decrement?amount=2").await.ok();
    let emptier = json!({"quantity": 0, "counted_at": counted_at});
    d.b.put("/stock/mug").json(emptier).await.ok().has(json!({"oversold": 2}));
    d.b.put("/stock/mug?quantity=5").await.ok().has(json!({"quantity": 5, "oversold": 0}));
}

async fn damaged_and_deleted_goods_are_refunded_but_not_restocked(d: &Deployment) {
    for sku in ["mug", "tea"] {
        create_sku(d, sku, "quantity=5").await;
    }
    let order = reserve(d, &[("mug", 2), ("tea", 1)], json!({"commit": true})).await;
    let refund = |fields| d.a.post(format!("{order}/refund")).json(fields);
    let broken =
        |restock| json!({"refund": "broken", "items": [{"sku": "mug"}], "restock": restock});
    refund(broken(false)).await.ok().has(json!({"items": [{"refunded": 1}, {"refunded": 0}]}));
    refund(broken(true)).await.problem(422, "idempotency_mismatch");
    assert_stock(d, "mug", 3, 0).await;

    d.a.delete("/stock/tea").await.expect(204);
    let counted_at = store_time(&d.a).await;
    let rest = refund(json!({"refund": "rest"}))
        .await
        .ok()
        .has(json!({"items": [{"refunded": 2}, {"refunded": 1}]}));
    assert!(rest["warnings"][0].as_str().unwrap().contains("\"tea\" has been deleted"));
    assert_stock(d, "mug", 4, 0).await;
    d.b.get("/stock/tea").await.problem(404, "unknown_sku");
    let refunds = d.b.get("/movements?type=refund").await.ok();
    assert_eq!(refunds.each("items", "quantity_change"), [0, 1, 0]);
    assert_eq!(refunds.each("items", "refund"), ["broken", "rest", "rest"]);
    let count = json!({"quantity": 7, "counted_at": counted_at});
    d.a.put("/stock/tea").json(count).await.expect(201).has(json!({"quantity": 7}));
}

async fn holders_of_one_semaphore_all_sell(d: &Deployment) {
    create_sku(d, "mug", "quantity=99").await;
    d.a.put("/pools/pool?size=2").await.expect(201);
    for (name, route) in [
        ("slots", "/locks/slots?slots=2"),
        ("shared", "/locks/shared?mode=shared"),
        ("pool", "/pools/pool/acquire"),
    ] {
        let sell = |token| d.b.post(format!("/stock/mug/decrement?lock={name}")).token(token);
        for token in ["earlier", "later"] {
            d.a.post(route).token(token).form("ttl=1h").await.ok();
        }
        sell("later").await.ok();
        sell("earlier").await.ok();
        Lock::new(d, name).release("earlier", "").await.ok();
        sell("earlier").await.problem(410, "not_held");
    }
    assert_stock(d, "mug", 93, 0).await;
}
