//! One SKU: set, read, take, add, delete.

use crate::api::steps::*;

on_every_store!(
    a_sku_lives_from_put_to_delete,
    what_a_put_omits_stays,
    a_thousand_buyers_get_exactly_a_hundred_units,
    large_quantities_are_exact,
    an_unknown_sku_is_not_made_by_accident,
    reserved_units_are_protected,
);

const MOST: i64 = 1_000_000_000_000_000;

async fn a_sku_lives_from_put_to_delete(d: &Deployment) {
    let view =
        json!({"sku": "mug", "quantity": 10, "reserved": 0, "available": 10, "per_buyer": null});
    create_sku(d, "mug", "quantity=10").await.has(view);
    d.b.post("/stock/mug/decrement").await.ok().has(json!({"quantity": 9, "available": 9}));
    d.a.post("/stock/mug/increment").await.ok().has(json!({"quantity": 10}));
    d.b.post("/stock/mug/increment").form("amount=5").await.ok().has(json!({"quantity": 15}));
    let refusal =
        d.a.post("/stock/mug/decrement").form("amount=16").await.problem(409, "insufficient_stock");
    refusal.has(json!({"sku": "mug", "available": 15, "requested": 16}));
    d.a.post("/stock/mug/decrement").form("amount=15").await.ok();
    assert_stock(d, "mug", 0, 0).await;
    assert_eq!(d.a.delete("/stock/mug").await.expect(204).text, "");
    d.b.get("/stock/mug").await.problem(404, "unknown_sku");
}

async fn what_a_put_omits_stays(d: &Deployment) {
    d.a.put("/stock/mug").form("per_buyer=2").await.invalid(&["quantity"]);
    create_sku(d, "mug", "quantity=10&per_buyer=2").await;
    d.b.put("/stock/mug").form("quantity=0").await.ok().has(json!({"quantity": 0, "per_buyer": 2}));
    d.b.put("/stock/mug").form("quantity=7").await.ok();
    d.a.put("/stock/mug")
        .form("per_buyer=3")
        .await
        .ok()
        .has(json!({"quantity": 7, "per_buyer": 3}));
}

async fn a_thousand_buyers_get_exactly_a_hundred_units(d: &Deployment) {
    create_sku(d, "mug", "quantity=100").await;
    // 200 connections keep within the usual limit on open files, beside the other tests.
    let callers = (0..200).map(async |caller| {
        let mut replies = Vec::new();
        for _ in 0..5 {
            replies.push(d.via(caller).post("/stock/mug/decrement").await);
        }
        replies
    });
    let replies = join_all(callers).await.concat();
    let mut left: Vec<_> = replies
        .iter()
        .filter(|reply| reply.status == 200)
        .map(|reply| reply.int("quantity"))
        .collect();
    left.sort_unstable();
    assert_eq!((left, count(&replies, 409)), (Vec::from_iter(0..100), 900));
    assert_stock(d, "mug", 0, 0).await;
}

async fn large_quantities_are_exact(d: &Deployment) {
    for bad in [(MOST + 1).to_string(), "-1".into(), "0.5".into()] {
        d.a.put("/stock/mug").form(format!("quantity={bad}")).await.invalid(&["quantity"]);
    }
    create_sku(d, "mug", &format!("quantity={MOST}")).await;
    d.b.post("/stock/mug/decrement").await.ok().has(json!({"quantity": MOST - 1}));
    d.a.post("/stock/mug/increment").form("amount=2").await.invalid(&["amount"]);
    let reservation = reserve(d, &[("mug", MOST - 3)], json!({})).await;
    assert_stock(d, "mug", MOST - 1, MOST - 3).await;
    d.b.post(reservation + "/commit").await.ok().has(json!({"items": [{"amount": MOST - 3}]}));
    assert_stock(d, "mug", 2, 0).await;
}

async fn an_unknown_sku_is_not_made_by_accident(d: &Deployment) {
    for call in [
        d.a.post("/stock/mug/increment"),
        d.a.post("/stock/mug/decrement"),
        d.a.delete("/stock/mug"),
    ] {
        call.await.problem(404, "unknown_sku");
    }
    d.b.get("/stock").await.ok().has(json!({"items": []}));
}

async fn reserved_units_are_protected(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    let reservation = reserve(d, &[("mug", 8)], json!({})).await;
    d.b.post("/stock/mug/decrement")
        .form("amount=3")
        .await
        .problem(409, "insufficient_stock")
        .has(json!({"available": 2}));
    d.b.put("/stock/mug").form("quantity=7").await.problem(409, "below_reserved");
    d.b.delete("/stock/mug").await.problem(409, "below_reserved");
    d.b.put("/stock/mug").form("quantity=8").await.ok();
    assert_stock(d, "mug", 8, 8).await;
    d.a.delete(reservation).await.ok();
    d.b.delete("/stock/mug").await.expect(204);
}
