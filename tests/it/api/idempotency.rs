//! `Idempotency-Key` on stock, reservations and latches. Locks have their own rules, in `locks::replay`.

use super::steps::*;

on_every_store!(
    twenty_parallel_copies_have_one_effect,
    a_copy_gets_the_first_answer,
    every_change_takes_a_key,
    fields_are_compared_by_meaning,
    preconditions_count_as_fields,
    a_key_is_scoped_to_method_and_path,
    a_failure_is_not_recorded,
    a_key_has_bounds,
    a_retried_order_takes_stock_once,
    a_replayed_reservation_shows_the_present,
);
on_every_store!(flags = ["--idempotency-window", "1s"]; a_record_ends_with_the_window);

fn take(client: &Client, key: &str) -> Call {
    client.post("/stock/mug/decrement").idempotency_key(key)
}

async fn twenty_parallel_copies_have_one_effect(d: &Deployment) {
    create_sku(d, "mug", "quantity=100").await;
    let replies = all((0..20).map(|n| take(d.via(n), "order-1"))).await;
    assert!(
        replies.iter().all(|reply| reply.status == 200 && reply.json == replies[0].json),
        "{replies:?}"
    );
    assert_eq!(replies.iter().filter(|reply| is_replay(reply)).count(), 19);
    assert_stock(d, "mug", 99, 0).await;
}

async fn a_copy_gets_the_first_answer(d: &Deployment) {
    create_sku(d, "mug", "quantity=2").await;
    let first = take(&d.a, "order-1").await.ok();
    take(&d.a, "order-2").await.ok().has(json!({"available": 0}));
    d.a.delete("/stock/mug").await.expect(204);
    let copy = take(&d.b, "\"order-1\"").await.ok();
    assert!(is_replay(&copy) && !is_replay(&first));
    assert_eq!((&copy.json, copy.header("etag")), (&first.json, first.header("etag")));
}

async fn every_change_takes_a_key(d: &Deployment) {
    create_sku(d, "cup", "quantity=9").await;
    let (kept, dropped) =
        (reserve(d, &[("cup", 1)], json!({})).await, reserve(d, &[("cup", 1)], json!({})).await);
    let changes = [
        ("PUT", "/stock/mug", "quantity=5", 201),
        ("POST", "/stock/mug/increment", "", 200),
        ("PUT", "/stock", r#"{"items":[{"sku":"mug","quantity":7}]}"#, 200),
        ("DELETE", "/stock/mug", "", 204),
        ("POST", &format!("{kept}/commit"), "", 200),
        ("DELETE", &dropped, "", 200),
        ("PUT", "/latches/a", "count=5", 201),
        ("POST", "/latches/a/count-down", "", 200),
        ("DELETE", "/latches/a", "", 204),
    ];
    for (method, path, body, status) in changes {
        let first = d.a.call(method, path).idempotency_key("k").body(body).await.expect(status);
        let copy = d.b.call(method, path).idempotency_key("k").body(body).await.expect(status);
        assert!(is_replay(&copy) && !is_replay(&first), "{method} {path}");
        for field in ["version", "quantity", "items", "state", "expires_at", "remaining"] {
            assert_eq!(copy[field], first[field], "{method} {path}");
        }
    }
    // A late copy of a delete must not take what was made since.
    for (path, body) in [("/stock/mug", "quantity=1"), ("/latches/a", "count=1")] {
        d.a.put(path).form(body).await.expect(201);
        d.a.delete(path).idempotency_key("k").await.expect(204);
        d.a.get(path).await.ok();
    }
}

async fn fields_are_compared_by_meaning(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    take(&d.a, "k").await.ok();
    for same in ["amount=1", r#"{"amount":1.0}"#, r#"{"buyer":null,"amount":"1"}"#] {
        assert!(is_replay(&take(&d.b, "k").body(same).await.ok()));
    }
    for other in ["amount=2", "buyer=ann"] {
        take(&d.b, "k").form(other).await.problem(422, "idempotency_mismatch");
    }
    let order = |lines, ttl| basket(&d.a, lines, json!({"ttl": ttl})).idempotency_key("k");
    order(&[("mug", 2)], "15m").await.expect(201);
    assert!(is_replay(&order(&[("mug", 2)], "900s").await.expect(201)));
    order(&[("mug", 2)], "16m").await.problem(422, "idempotency_mismatch");
    order(&[("mug", 3)], "15m").await.problem(422, "idempotency_mismatch");
    assert_stock(d, "mug", 9, 2).await;
}

async fn preconditions_count_as_fields(d: &Deployment) {
    let create = || d.a.put("/stock/mug").form("quantity=5").idempotency_key("k");
    let created = create().header("if-none-match", "*").await.expect(201);
    assert!(is_replay(&create().header("if-none-match", "*").await.expect(201)));
    create().await.problem(422, "idempotency_mismatch");

    let etag = created.header("etag").unwrap();
    take(&d.a, "k").header("if-match", etag).await.ok();
    assert!(is_replay(&take(&d.b, "k").header("if-match", etag).await.ok()));
    take(&d.b, "k").await.problem(422, "idempotency_mismatch");
}

async fn a_key_is_scoped_to_method_and_path(d: &Deployment) {
    for sku in ["mug", "cup"] {
        d.a.put(format!("/stock/{sku}")).form("quantity=5").idempotency_key("k").await.expect(201);
        d.a.post(format!("/stock/{sku}/decrement"))
            .idempotency_key("k")
            .await
            .ok()
            .has(json!({"sku": sku}));
        d.a.post(format!("/stock/{sku}/increment"))
            .idempotency_key("k")
            .await
            .ok()
            .has(json!({"quantity": 5}));
    }
    // The same path, spelled another way.
    assert!(is_replay(&d.a.post("/stock/%6Dug/decrement").idempotency_key("k").await.ok()));
    d.a.delete("/stock/cup").idempotency_key("k").await.expect(204);
    d.a.get("/stock/cup").await.problem(404, "unknown_sku");
}

async fn a_failure_is_not_recorded(d: &Deployment) {
    take(&d.a, "k").await.problem(404, "unknown_sku");
    create_sku(d, "mug", "quantity=1").await;
    take(&d.a, "k").form("amount=2").await.problem(409, "insufficient_stock");
    assert!(!is_replay(&take(&d.b, "k").await.ok()));
}

async fn a_key_has_bounds(d: &Deployment) {
    create_sku(d, "mug", "quantity=5").await;
    for key in ["", "\"\"", &"k".repeat(256)] {
        take(&d.a, key).await.invalid(&["Idempotency-Key"]);
    }
    take(&d.a, &"k".repeat(255)).await.ok();
    assert_stock(d, "mug", 4, 0).await;
}

async fn a_retried_order_takes_stock_once(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    let order =
        |n| basket(d.via(n), &[("mug", 3)], json!({"commit": true})).idempotency_key("order-1");
    let replies = all((0..20).map(order)).await;
    assert!(
        replies.iter().all(|reply| reply.status == 201 && reply["id"] == replies[0]["id"]),
        "{replies:?}"
    );
    assert_stock(d, "mug", 7, 0).await;
}

async fn a_replayed_reservation_shows_the_present(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    let order = |ttl| basket(&d.a, &[("mug", 1)], json!({"ttl": ttl})).idempotency_key(ttl);
    let path = |reply: Reply| format!("/reservations/{}", reply.expect(201).str("id"));

    d.b.delete(path(order("1h").await)).await.ok();
    order("1h").await.expect(201).has(json!({"state": "cancelled"}));
    d.b.post(path(order("2h").await) + "/commit").await.ok();
    order("2h").await.expect(201).has(json!({"state": "committed"}));
    until_expired(d, &path(order("100ms").await)).await;
    order("100ms").await.problem(410, "reservation_expired");
    assert_stock(d, "mug", 9, 0).await;
}

async fn a_record_ends_with_the_window(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    let start = std::time::Instant::now();
    take(&d.a, "k").await.ok();
    eventually("the key is forgotten", async || !is_replay(&take(&d.b, "k").await.ok())).await;
    assert!(start.elapsed().as_millis() >= 990);
    assert_stock(d, "mug", 8, 0).await;
}
