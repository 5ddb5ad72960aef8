//! `per_buyer`.

use crate::api::steps::*;

on_every_store!(
    a_capped_sku_needs_a_buyer,
    a_refusal_for_the_cap_uses_no_stock,
    bought_and_reserved_units_count_together,
    allowance_comes_back,
    a_reservation_from_before_the_cap_counts,
    lifting_the_cap_forgets_the_counts,
    a_rush_by_one_buyer_stops_at_the_cap,
);

fn buy(d: &Deployment, buyer: &str, amount: i64) -> Call {
    d.b.post("/stock/mug/decrement").json(json!({"buyer": buyer, "amount": amount}))
}

/// Asserts that the buyer may take exactly this many more, and takes them.
async fn use_up(d: &Deployment, buyer: &str, allowance: i64) {
    buy(d, buyer, allowance + 1).await.problem(409, "buyer_limit");
    buy(d, buyer, allowance).await.ok();
}

async fn a_capped_sku_needs_a_buyer(d: &Deployment) {
    create_sku(d, "mug", "quantity=10&per_buyer=2").await;
    d.a.post("/stock/mug/decrement").await.invalid(&["buyer"]);
    basket(&d.a, &[("mug", 1)], json!({})).await.invalid(&["buyer"]);
    d.a.post("/stock/mug/increment").await.ok();
    assert_stock(d, "mug", 11, 0).await;
}

async fn a_refusal_for_the_cap_uses_no_stock(d: &Deployment) {
    create_sku(d, "cup", "quantity=10&per_buyer=1").await;
    create_sku(d, "mug", "quantity=10&per_buyer=2").await;
    buy(d, "ann", 3).await.problem(409, "buyer_limit");
    let order = basket(
        &d.a,
        &[("cup", 1), ("mug", 2), ("mug", 1)],
        json!({"buyer": "ann", "commit": true}),
    );
    order.await.problem(409, "buyer_limit");
    assert_stock(d, "cup", 10, 0).await;
    assert_stock(d, "mug", 10, 0).await;
    reserve(d, &[("cup", 1), ("mug", 2)], json!({"buyer": "ann"})).await;
}

async fn bought_and_reserved_units_count_together(d: &Deployment) {
    create_sku(d, "mug", "quantity=100&per_buyer=5").await;
    buy(d, "ann", 1).await.ok();
    reserve(d, &[("mug", 1)], json!({"buyer": "ann"})).await;
    d.a.post(reserve(d, &[("mug", 1)], json!({"buyer": "ann"})).await + "/commit").await.ok();
    use_up(d, "ann", 2).await;
    use_up(d, "bob", 5).await;

    // A restock keeps the counts, and a higher cap adds only the difference.
    d.a.put("/stock/mug?quantity=200&per_buyer=6").await.ok();
    use_up(d, "ann", 1).await;
}

async fn allowance_comes_back(d: &Deployment) {
    create_sku(d, "mug", "quantity=100&per_buyer=3").await;
    d.a.delete(reserve(d, &[("mug", 3)], json!({"buyer": "ann"})).await).await.ok();
    reserve(d, &[("mug", 3)], json!({"buyer": "ann", "ttl": "100ms"})).await;
    sleep_ms(102).await;
    use_up(d, "ann", 3).await;
    d.a.post("/stock/mug/increment?buyer=ann").await.ok();
    use_up(d, "ann", 1).await;

    // A refund gives back no more than was bought.
    d.a.post("/stock/mug/increment?buyer=ann&amount=50").await.ok();
    use_up(d, "ann", 3).await;
    reserve(d, &[("mug", 2)], json!({"buyer": "bob"})).await;
    d.a.post("/stock/mug/increment?buyer=bob&amount=2").await.ok();
    use_up(d, "bob", 1).await;
}

async fn a_reservation_from_before_the_cap_counts(d: &Deployment) {
    create_sku(d, "mug", "quantity=100").await;
    let early = reserve(d, &[("mug", 2)], json!({"buyer": "ann"})).await;
    d.a.put("/stock/mug?per_buyer=3").await.ok();
    use_up(d, "ann", 1).await;
    d.a.delete(early).await.ok();
    use_up(d, "ann", 2).await;
}

async fn lifting_the_cap_forgets_the_counts(d: &Deployment) {
    create_sku(d, "mug", "quantity=100&per_buyer=2").await;
    let old = reserve(d, &[("mug", 2)], json!({"buyer": "ann"})).await;
    d.a.put("/stock/mug?per_buyer=0").await.ok().has(json!({"per_buyer": null}));
    d.a.post("/stock/mug/decrement").await.ok();
    d.a.put("/stock/mug?per_buyer=2").await.ok();
    use_up(d, "ann", 2).await;

    // The old reservation was forgotten with the old cap, so it gives nothing back.
    d.a.delete(old).await.ok();
    buy(d, "ann", 1).await.problem(409, "buyer_limit");

    d.a.delete("/stock/mug").await.expect(204);
    create_sku(d, "mug", "quantity=100&per_buyer=2").await;
    use_up(d, "ann", 2).await;
}

async fn a_rush_by_one_buyer_stops_at_the_cap(d: &Deployment) {
    create_sku(d, "mug", "quantity=100&per_buyer=3").await;
    let tries = (0..20)
        .flat_map(|_| [buy(d, "ann", 1), basket(&d.a, &[("mug", 1)], json!({"buyer": "ann"}))]);
    assert_eq!(count(&all(tries).await, 409), 37);
    d.a.get("/stock/mug").await.ok().has(json!({"available": 97}));
}
