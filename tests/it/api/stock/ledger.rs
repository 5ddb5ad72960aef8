//! The feed of movements.

use crate::api::steps::*;

on_every_store!(
    every_change_writes_one_movement,
    an_expiry_is_noted_though_nobody_touches_the_sku,
    a_reader_that_pages_under_load_sees_every_movement_once,
    a_wait_ends_with_a_movement_of_its_own_sku,
    a_stream_resumes_where_it_broke_off,
);
on_every_store!(flags = ["--ledger-size", "100"]; a_reader_that_fell_behind_is_told);

async fn movements(d: &Deployment, query: &str) -> Reply {
    d.b.get(format!("/movements?{query}")).await.ok()
}

async fn every_change_writes_one_movement(d: &Deployment) {
    create_sku(d, "mug", "quantity=10&reference=po-1&reason=opening").await;
    d.a.post("/stock/mug/decrement?buyer=ann").await.ok();
    d.a.post("/stock/mug/decrement?amount=99").await.problem(409, "insufficient_stock");
    d.a.post("/stock/mug/increment?amount=2").await.ok();
    adjust(d, &[("mug", -1)], json!({})).await.ok();
    cart(d, "sold", &[("mug", 3)], json!({})).await.expect(201);
    d.a.post("/reservations/sold/commit").await.ok();
    d.a.post("/reservations/sold/commit").await.ok();
    d.a.post("/reservations/sold/refund?refund=r1").await.ok();
    cart(d, "left", &[("mug", 1)], json!({})).await.expect(201);
    d.a.delete("/reservations/left").await.ok();
    d.a.delete("/stock/mug?reason=discontinued").await.expect(204);

    let page = movements(d, "sku=mug").await;
    let fields = ["type", "quantity_change", "reserved_change", "quantity", "reserved"];
    let rows = page["items"].as_array().unwrap().iter();
    let rows = Vec::from_iter(
        rows.map(|it| fields.map(|field| it[field].to_string()).join(" ").replace('"', "")),
    );
    let expected = [
        "set 10 0 10 0",
        "decrement -1 0 9 0",
        "increment 2 0 11 0",
        "adjust -1 0 10 0",
        "reserve 0 3 10 3",
        "commit -3 -3 7 0",
        "refund 3 0 10 0",
        "reserve 0 1 10 1",
        "cancel 0 -1 10 0",
        "delete -10 0 0 0",
    ];
    assert_eq!(rows, expected);
    let items = &page["items"];
    let labels =
        [&items[0]["reference"], &items[0]["reason"], &items[1]["buyer"], &items[5]["reservation"]];
    assert_eq!(labels, ["po-1", "opening", "ann", "sold"]);
    assert!(instant(&items[0]["at"]).elapsed().unwrap() < PATIENCE);
    movements(d, "newest_first=true&limit=1")
        .await
        .has(json!({"items": [{"reason": "discontinued"}]}));
    movements(d, &format!("after={}", page["next_after"])).await.has(json!({"items": []}));
}

async fn an_expiry_is_noted_though_nobody_touches_the_sku(d: &Deployment) {
    create_sku(d, "mug", "quantity=5").await;
    cart(d, "c", &[("mug", 2)], json!({"ttl": "200ms"})).await.expect(201);
    let reserved = &movements(d, "").await["items"][1]["id"];
    let expiry =
        json!({"type": "expire", "reserved_change": -2, "reserved": 0, "reservation": "c"});
    movements(d, &format!("after={reserved}&wait=30s")).await.has(json!({"items": [expiry]}));
}

async fn a_reader_that_pages_under_load_sees_every_movement_once(d: &Deployment) {
    create_sku(d, "mug", "quantity=300").await;
    let sell = all((0..300).map(|n| d.via(n).post("/stock/mug/decrement")));
    let read = async {
        let (mut quantities, mut after) = (Vec::new(), json!(0));
        while quantities.last() != Some(&json!(0)) {
            let page = movements(d, &format!("after={after}&limit=7&wait=30s")).await;
            quantities.extend(page.each("items", "quantity"));
            after = page["next_after"].clone();
        }
        quantities
    };
    assert_eq!(tokio::join!(sell, read).1, Vec::from_iter((0..=300).rev()));
}

async fn a_wait_ends_with_a_movement_of_its_own_sku(d: &Deployment) {
    create_sku(d, "cup", "quantity=5").await;
    let after = create_sku(d, "mug", "quantity=5").await.int("version");
    let waiting = d.b.get(format!("/movements?sku=mug&after={after}&wait=30s")).spawn();
    d.a.post("/stock/cup/decrement").await.ok();
    movements(d, &format!("sku=mug&after={after}&wait=200ms")).await.has(json!({"items": []}));
    d.a.post("/stock/mug/decrement").await.ok();
    waiting.await.ok().has(json!({"items": [{"sku": "mug", "quantity": 4}]}));
}

async fn a_stream_resumes_where_it_broke_off(d: &Deployment) {
    let seen = create_sku(d, "mug", "quantity=5").await.int("version");
    d.a.post("/stock/mug/decrement").await.ok();
    let mut stream = d.b.get("/movements").header("last-event-id", seen.to_string()).events().await;
    d.a.post("/stock/mug/decrement").await.ok();
    for quantity in [4, 3] {
        assert_eq!(stream.next().await.unwrap().data["quantity"], quantity);
    }
}

async fn a_reader_that_fell_behind_is_told(d: &Deployment) {
    let quiet = create_sku(d, "cup", "quantity=5").await.int("version");
    let busy = create_sku(d, "mug", "quantity=1000").await.int("version");
    let counted_at = store_time(&d.a).await;
    for _ in 0..8 {
        all((0..50).map(|_| d.a.post("/stock/mug/decrement"))).await;
    }
    for query in [format!("after={busy}"), format!("after={busy}&sku=mug")] {
        d.b.get(format!("/movements?{query}")).await.problem(410, "history_gone");
    }
    movements(d, &format!("after={quiet}&sku=cup")).await.has(json!({"items": []}));
    assert!((100..200).contains(&movements(d, "limit=1000").await.each("items", "id").len()));

    let count = json!({"quantity": 9, "counted_at": counted_at});
    d.a.put("/stock/mug").json(count.clone()).await.problem(410, "history_gone");
    d.a.put("/stock/cup").json(count).await.ok().has(json!({"quantity": 9}));
}
