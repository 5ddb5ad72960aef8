//! Reservations with the caller's own id: edits, partial and late commits, and refunds.

use crate::api::steps::*;

on_every_store!(
    an_edit_never_risks_the_units_that_are_held,
    a_refused_edit_names_every_line_and_changes_nothing,
    an_expired_cart_is_held_again_and_a_settled_one_is_not,
    a_part_is_sold_and_the_rest_is_freed,
    a_late_payment_sells_only_what_is_available,
    a_cancelled_cart_is_not_sold_late,
    no_more_is_refunded_than_was_sold,
    a_refund_frees_only_the_allowance_that_its_sale_used,
    the_held_ones_are_listed,
);
on_every_store!(flags = ["--keep-orders", "300ms"]; an_order_is_kept_for_as_long_as_the_flag_says);

fn settle(d: &Deployment, path: &str, items: &[(&str, i64)], mut fields: Value) -> Call {
    if !items.is_empty() {
        fields["items"] = lines(items, "amount");
    }
    d.b.post(format!("/reservations/{path}")).json(fields)
}

async fn an_edit_never_risks_the_units_that_are_held(d: &Deployment) {
    create_sku(d, "mug", "quantity=1").await;
    create_sku(d, "tea", "quantity=50").await;
    cart(d, "ann's cart/1", &[("mug", 1)], json!({})).await.expect(201);
    let edits = (1..=40).map(|tea| cart(d, "ann's cart/1", &[("mug", 1), ("tea", tea)], json!({})));
    let rivals = (0..40).map(|_| d.b.post("/stock/mug/decrement"));
    let (edits, rivals) = tokio::join!(all(edits), all(rivals));
    assert_eq!((count(&edits, 200), count(&rivals, 409)), (40, 40));
    cart(d, "ann's cart/1", &[], json!({})).await.ok().has(json!({"state": "held", "items": []}));
    assert_stock(d, "mug", 1, 0).await;
    assert_stock(d, "tea", 50, 0).await;
}

async fn a_refused_edit_names_every_line_and_changes_nothing(d: &Deployment) {
    create_sku(d, "cup", "quantity=1").await;
    create_sku(d, "mug", "quantity=3").await;
    let made = cart(d, "c", &[("mug", 2)], json!({})).await.expect(201);
    let short = json!([{"sku": "cup", "available": 1, "requested": 2}, {"sku": "mug", "available": 3, "requested": 4}]);
    let refusal = cart(d, "c", &[("cup", 2), ("mug", 4)], json!({})).await;
    refusal.problem(409, "insufficient_stock").has(json!({"short": short}));
    let refusal = cart(d, "c", &[("jar", 1), ("pot", 1)], json!({})).await;
    refusal.problem(404, "unknown_sku").has(json!({"skus": ["jar", "pot"]}));

    let edit =
        || cart(d, "c", &[("mug", 3)], json!({})).header("if-match", made["version"].to_string());
    assert_stock(d, "mug", 3, 2).await;
    assert!(edit().await.ok().int("version") > made.int("version"));
    edit().await.problem(412, "version_mismatch");
}

async fn an_expired_cart_is_held_again_and_a_settled_one_is_not(d: &Deployment) {
    create_sku(d, "mug", "quantity=3").await;
    cart(d, "c", &[("mug", 3)], json!({"ttl": "100ms"})).await.expect(201);
    until_expired(d, "/reservations/c").await;
    d.a.post("/stock/mug/decrement").await.ok();
    cart(d, "c", &[("mug", 3)], json!({})).await.problem(409, "insufficient_stock");
    cart(d, "c", &[("mug", 2)], json!({"ttl": "1h"})).await.ok().has(json!({"state": "held"}));
    assert_stock(d, "mug", 2, 2).await;
    d.a.delete("/reservations/c").await.ok();
    cart(d, "c", &[("mug", 1)], json!({})).await.problem(409, "already_settled");
}

async fn a_part_is_sold_and_the_rest_is_freed(d: &Deployment) {
    create_sku(d, "cup", "quantity=5").await;
    create_sku(d, "mug", "quantity=5").await;
    cart(d, "c", &[("cup", 1), ("mug", 3)], json!({})).await.expect(201);
    settle(d, "c/commit", &[("mug", 4)], json!({})).await.problem(409, "insufficient_stock");
    for _ in 0..2 {
        let sold = settle(d, "c/commit", &[("mug", 2)], json!({})).await.ok();
        sold.has(json!({"state": "committed", "items": [{"sku": "mug", "amount": 2}]}));
    }
    settle(d, "c/commit", &[("mug", 3)], json!({})).await.problem(409, "already_settled");
    assert_stock(d, "cup", 5, 0).await;
    assert_stock(d, "mug", 3, 0).await;
}

async fn a_late_payment_sells_only_what_is_available(d: &Deployment) {
    create_sku(d, "mug", "quantity=3").await;
    for id in ["first", "second"] {
        cart(d, id, &[("mug", 2)], json!({"ttl": "100ms"})).await.expect(201);
        until_expired(d, &format!("/reservations/{id}")).await;
    }
    d.a.post("/reservations/first/commit").await.problem(410, "reservation_expired");
    for _ in 0..2 {
        d.a.post("/reservations/first/commit?late=true").await.ok();
    }
    d.a.post("/reservations/second/commit?late=true").await.problem(409, "insufficient_stock");
    assert_stock(d, "mug", 1, 0).await;
}

async fn a_cancelled_cart_is_not_sold_late(d: &Deployment) {
    create_sku(d, "mug", "quantity=3").await;
    for id in ["cancelled", "paid"] {
        cart(d, id, &[("mug", 2)], json!({"ttl": "100ms"})).await.expect(201);
        until_expired(d, &format!("/reservations/{id}")).await;
    }
    d.a.delete("/reservations/cancelled").await.ok().has(json!({"state": "cancelled"}));
    d.b.post("/reservations/cancelled/commit?late=true").await.problem(409, "already_settled");
    // A cap that came later does not refuse a cart that names no buyer.
    d.a.put("/stock/mug?per_buyer=1").await.ok();
    d.b.post("/reservations/paid/commit?late=true").await.ok();
    assert_stock(d, "mug", 1, 0).await;
}

async fn a_refund_frees_only_the_allowance_that_its_sale_used(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    cart(d, "c", &[("mug", 2)], json!({"buyer": "ann"})).await.expect(201);
    d.a.post("/reservations/c/commit").await.ok();
    d.a.put("/stock/mug?per_buyer=2").await.ok();
    d.b.post("/stock/mug/decrement?buyer=ann&amount=2").await.ok();
    d.a.post("/reservations/c/refund?refund=r").await.ok();
    d.b.post("/stock/mug/decrement?buyer=ann").await.problem(409, "buyer_limit");
}

async fn no_more_is_refunded_than_was_sold(d: &Deployment) {
    create_sku(d, "mug", "quantity=10&per_buyer=3").await;
    cart(d, "c", &[("mug", 3)], json!({"buyer": "ann"})).await.expect(201);
    let refund = |id: &str, items| settle(d, "c/refund", items, json!({"refund": id}));
    refund("early", &[]).await.problem(409, "over_refund");
    d.a.post("/reservations/c/commit").await.ok();
    d.a.post("/reservations/c/refund").await.invalid(&["refund"]);
    for _ in 0..2 {
        refund("r", &[("mug", 1)]).await.ok().has(json!({"items": [{"amount": 3, "refunded": 1}]}));
    }
    refund("r", &[("mug", 2)]).await.problem(422, "idempotency_mismatch");
    let rush = all((0..30).map(|n| refund(&format!("r{n}"), &[("mug", 1)]))).await;
    assert_eq!((count(&rush, 200), count(&rush, 409)), (2, 28));
    assert_stock(d, "mug", 10, 0).await;
    d.a.post("/stock/mug/decrement?buyer=ann&amount=3").await.ok();
}

async fn the_held_ones_are_listed(d: &Deployment) {
    create_sku(d, "cup", "quantity=9").await;
    create_sku(d, "mug", "quantity=9").await;
    for (id, sku) in [("a", "mug"), ("b", "cup"), ("c", "mug"), ("d", "mug")] {
        cart(d, id, &[(sku, 1)], json!({})).await.expect(201);
    }
    d.a.post("/reservations/d/commit").await.ok();
    assert_eq!(d.b.get("/reservations").await.ok().each("items", "id"), ["a", "b", "c"]);
    let first =
        d.b.get("/reservations?sku=mug&limit=1").await.ok().has(json!({"items": [{"id": "a"}]}));
    let rest = d.b.get(format!("/reservations?sku=mug&cursor={}", first.str("next_cursor"))).await;
    rest.ok().has(json!({"items": [{"id": "c"}], "next_cursor": null}));
}

async fn an_order_is_kept_for_as_long_as_the_flag_says(d: &Deployment) {
    create_sku(d, "mug", "quantity=9").await;
    cart(d, "c", &[("mug", 1)], json!({})).await.expect(201);
    d.a.post("/reservations/c/commit").await.ok();
    eventually("it is forgotten", async || d.b.get("/reservations/c").await.status == 404).await;
}
