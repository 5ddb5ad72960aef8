//! `PUT /stock`: a warehouse sync.

use crate::api::steps::*;

on_every_store!(a_sync_creates_and_updates, a_sync_is_all_or_none, a_thousand_items_fit);

fn sync(d: &Deployment, items: Value) -> Call {
    d.a.put("/stock").json(json!({"items": items}))
}

async fn a_sync_creates_and_updates(d: &Deployment) {
    let mug = create_sku(d, "mug", "quantity=10&per_buyer=2").await;
    let items = json!([{"sku": "mug", "quantity": 4, "version": mug["version"]}, {"sku": "cup", "quantity": "7"}]);
    let views = json!([{"sku": "mug", "quantity": 4, "per_buyer": 2}, {"sku": "cup", "quantity": 7, "per_buyer": null}]);
    sync(d, items).await.ok().has(json!({"items": views}));
    assert_stock(d, "cup", 7, 0).await;
}

async fn a_sync_is_all_or_none(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    reserve(d, &[("mug", 5)], json!({})).await;
    let after_a_good_line = |line| sync(d, json!([{"sku": "cup", "quantity": 1}, line]));
    after_a_good_line(json!({"sku": "mug", "quantity": 9, "version": 1}))
        .await
        .problem(412, "version_mismatch");
    after_a_good_line(json!({"sku": "new", "quantity": 9, "version": 1}))
        .await
        .problem(412, "version_mismatch");
    after_a_good_line(json!({"sku": "mug", "quantity": 4}))
        .await
        .problem(409, "below_reserved")
        .has(json!({"sku": "mug"}));
    after_a_good_line(json!({"sku": "mug", "quantity": -1}))
        .await
        .invalid(&["items[1]", "quantity"]);
    after_a_good_line(json!({"sku": "mug", "qty": 9})).await.invalid(&["items[1]", "qty"]);
    after_a_good_line(json!({"sku": "new"})).await.invalid(&["quantity"]);
    after_a_good_line(json!({"sku": "cup", "quantity": 2})).await.invalid(&["cup"]);
    d.b.get("/stock").await.ok().has(json!({"items": [{"sku": "mug", "quantity": 10}]}));

    d.a.put("/stock")
        .json(json!({"items": [{"sku": "mug", "quantity": 4}], "allow_shortfall": true}))
        .await
        .ok();
    assert_stock(d, "mug", 4, 5).await;
}

async fn a_thousand_items_fit(d: &Deployment) {
    let items = |count| {
        (0..count)
            .map(|n| json!({"sku": format!("sku-{n:04}"), "quantity": n, "per_buyer": 1}))
            .collect()
    };
    sync(d, items(0)).await.invalid(&["items"]);
    sync(d, items(1001)).await.invalid(&["items"]);
    let written = sync(d, items(1000)).idempotency_key("k").await.ok();
    assert_eq!(written.each("items", "quantity"), Vec::from_iter(0..1000));
    assert_eq!(sync(d, items(1000)).idempotency_key("k").await.ok().json, written.json);
    assert_eq!(d.b.get("/stock?limit=1000").await.ok()["items"], written["items"]);
}
