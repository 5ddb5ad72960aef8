//! Making a reservation.

use crate::api::steps::*;

on_every_store!(
    a_reservation_sets_units_aside,
    lines_for_one_sku_are_added_up,
    all_lines_succeed_or_none,
    a_bad_basket_names_the_line_and_field,
    commit_true_sells_in_one_step,
    a_rush_of_baskets_oversells_nothing,
);

async fn a_reservation_sets_units_aside(d: &Deployment) {
    create_sku(d, "cup", "quantity=5").await;
    create_sku(d, "mug", "quantity=5").await;
    let made = basket(&d.a, &[("cup", 1), ("mug", 2)], json!({"buyer": "ann"})).await.expect(201);
    assert_lease(&made, 900_000);
    let items = json!([{"sku": "cup", "amount": 1}, {"sku": "mug", "amount": 2}]);
    let read = d.b.get(format!("/reservations/{}", made.str("id"))).await.ok();
    read.has(json!({"id": made["id"], "state": "held", "buyer": "ann", "items": items, "expires_at": made["expires_at"]}));
    assert_stock(d, "cup", 5, 1).await;
    assert_stock(d, "mug", 5, 2).await;
}

async fn lines_for_one_sku_are_added_up(d: &Deployment) {
    create_sku(d, "mug", "quantity=5").await;
    let refusal =
        basket(&d.a, &[("mug", 3), ("mug", 3)], json!({})).await.problem(409, "insufficient_stock");
    refusal.has(json!({"sku": "mug", "available": 5, "requested": 6}));
    let reservation = reserve(d, &[("mug", 3), ("mug", 2)], json!({})).await;
    assert_stock(d, "mug", 5, 5).await;
    d.b.post(reservation + "/commit").await.ok();
    assert_stock(d, "mug", 0, 0).await;
}

async fn all_lines_succeed_or_none(d: &Deployment) {
    let before = create_sku(d, "cup", "quantity=5").await;
    create_sku(d, "mug", "quantity=1").await;
    for commit in [false, true] {
        let order = |line| basket(&d.a, &[("cup", 1), line], json!({"commit": commit}));
        order(("mug", 2)).await.problem(409, "insufficient_stock").has(json!({"sku": "mug"}));
        order(("pot", 1)).await.problem(404, "unknown_sku").has(json!({"sku": "pot"}));
    }
    d.b.get("/stock/cup").await.ok().has(before.json);
}

async fn a_bad_basket_names_the_line_and_field(d: &Deployment) {
    create_sku(d, "mug", "quantity=500").await;
    let after_a_good_line = |line| {
        d.a.post("/reservations").json(json!({"items": [{"sku": "mug", "amount": 1}, line]}))
    };
    for amount in [json!(1.5), json!(-1), json!(0), json!(""), json!(1_000_000_000_000_000_i64)] {
        after_a_good_line(json!({"sku": "mug", "amount": amount}))
            .await
            .invalid(&["items[1]", "amount"]);
    }
    after_a_good_line(json!({"amount": 1})).await.invalid(&["items[1]", "sku"]);
    after_a_good_line(json!({"sku": "mug", "quantity": 1}))
        .await
        .invalid(&["items[1]", "quantity"]);
    after_a_good_line(json!({"sku": "pot", "amount": 1})).await.problem(404, "unknown_sku");
    d.a.post("/reservations").await.invalid(&["items"]);
    basket(&d.a, &[], json!({})).await.invalid(&["items"]);
    basket(&d.a, &[("mug", 1); 101], json!({})).await.invalid(&["items", "100"]);
    basket(&d.a, &[("mug", 1)], json!({"ttl": "31d"})).await.invalid(&["ttl"]);
    assert_stock(d, "mug", 500, 0).await;
    reserve(d, &[("mug", 1); 100], json!({})).await;
}

async fn commit_true_sells_in_one_step(d: &Deployment) {
    create_sku(d, "mug", "quantity=5").await;
    let sold = reserve(d, &[("mug", 2)], json!({"commit": true})).await;
    d.b.post(format!("{sold}/commit")).await.ok().has(json!({"state": "committed"}));
    d.b.delete(sold).await.problem(409, "already_settled");
    assert_stock(d, "mug", 3, 0).await;
}

async fn a_rush_of_baskets_oversells_nothing(d: &Deployment) {
    create_sku(d, "cup", "quantity=100").await;
    create_sku(d, "mug", "quantity=41").await;
    let replies =
        all((0..100).map(|n| basket(d.via(n), &[("cup", 1), ("mug", 2)], json!({})))).await;
    assert_eq!((count(&replies, 201), count(&replies, 409)), (20, 80));
    assert_stock(d, "cup", 100, 20).await;
    assert_stock(d, "mug", 41, 40).await;
}
