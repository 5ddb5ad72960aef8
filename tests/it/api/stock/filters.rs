//! One order's story, one day's, and what is running low.

use crate::api::steps::*;

on_every_store!(the_ledger_is_filtered, what_runs_low_is_listed_page_by_page);

async fn the_ledger_is_filtered(d: &Deployment) {
    create_sku(d, "mug", "quantity=9").await;
    cart(d, "order 1", &[("mug", 2)], json!({})).await.expect(201);
    let noon = store_time(&d.a).await;
    cart(d, "order 2", &[("mug", 1)], json!({})).await.expect(201);
    d.a.post("/reservations/order%201/commit").await.ok();
    let types =
        async |query: &str| d.b.get(format!("/movements?{query}")).await.ok().each("items", "type");
    assert_eq!(types("reservation=order%201").await, ["reserve", "commit"]);
    assert_eq!(types("type=commit&type=SET").await, ["set", "commit"]);
    assert_eq!(types(&format!("until={noon}&newest_first=true")).await, ["reserve", "set"]);
    assert_eq!(types(&format!("since={noon}&type=reserve&sku=mug")).await, ["reserve"]);
    assert_eq!(types("since=1h").await.len(), 4);
    assert!(types("until=1h").await.is_empty());
    let before = d.b.get("/movements?newest_first=true&limit=3").await.ok().int("next_before");
    assert_eq!(types(&format!("newest_first=true&before={before}")).await, ["set"]);
    d.a.post("/stock/mug/decrement").await.ok();
    let several = "type=set&type=reserve&type=commit&type=decrement&newest_first=true&limit=1";
    assert_eq!(types(&format!("{several}&before={before}")).await, ["set"]);
    d.b.get("/movements?type=sale").await.invalid(&["type", "decrement"]);
}

async fn what_runs_low_is_listed_page_by_page(d: &Deployment) {
    let names = Vec::from_iter((0..600).map(|n| format!("sku-{n:03}")));
    let quantities = Vec::from_iter(names.iter().map(String::as_str).zip((0..150).cycle()));
    d.a.put("/stock").json(json!({"items": lines(&quantities, "quantity")})).await.ok();
    for most in [0, 7, 120] {
        let (mut listed, mut cursor) = (Vec::new(), String::new());
        loop {
            let page =
                d.b.get(format!("/stock?max_available={most}&limit={}{cursor}", most + 3))
                    .await
                    .ok();
            listed.extend(page.each("items", "sku"));
            let Some(next) = page["next_cursor"].as_str() else { break };
            cursor = format!("&cursor={next}");
        }
        assert_eq!(
            listed,
            Vec::from_iter(quantities.iter().filter(|it| it.1 <= most).map(|it| it.0))
        );
    }
    reserve(d, &[("sku-002", 2)], json!({})).await;
    d.a.post("/stock/sku-000/increment").await.ok();
    let sold_out = d.b.get("/stock?max_available=0&prefix=sku-0").await.ok();
    assert_eq!(sold_out.each("items", "sku"), ["sku-002"]);
}
