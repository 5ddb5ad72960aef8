//! Commit, cancel, renew and expiry.

use crate::api::steps::*;

on_every_store!(
    a_reservation_settles_once,
    an_expired_reservation_stays_expired,
    expired_units_are_there_for_the_next_request,
    many_expiries_never_read_as_sold_out,
    renewal_only_extends,
    commit_cancel_and_expiry_race,
    a_shortfall_refuses_the_commit_that_it_cannot_cover,
    an_unknown_reservation_is_a_404,
);

async fn a_reservation_settles_once(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    let (sold, dropped) =
        (reserve(d, &[("mug", 2)], json!({})).await, reserve(d, &[("mug", 3)], json!({})).await);
    for way_in in [&d.a, &d.b] {
        way_in.post(format!("{sold}/commit")).await.ok().has(json!({"state": "committed"}));
        way_in.delete(&dropped).await.ok().has(json!({"state": "cancelled"}));
    }
    d.a.delete(&sold).await.problem(409, "already_settled");
    for path in [format!("{dropped}/commit"), format!("{dropped}/renew"), format!("{sold}/renew")] {
        d.a.post(path).await.problem(409, "already_settled");
    }
    d.b.get(sold)
        .await
        .ok()
        .has(json!({"state": "committed", "items": [{"sku": "mug", "amount": 2}]}));
    assert_stock(d, "mug", 8, 0).await;
}

async fn an_expired_reservation_stays_expired(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    let late = reserve(d, &[("mug", 4)], json!({"ttl": "100ms"})).await;
    sleep_ms(110).await;
    d.b.post(format!("{late}/commit")).await.problem(410, "reservation_expired");
    d.b.post(format!("{late}/renew")).await.problem(410, "reservation_expired");
    d.b.delete(&late).await.ok().has(json!({"state": "expired", "ttl_ms": 0}));
    assert_stock(d, "mug", 10, 0).await;
}

async fn expired_units_are_there_for_the_next_request(d: &Deployment) {
    let next_requests = [
        d.b.get("/stock/0"),
        d.b.get("/stock?prefix=1"),
        d.b.post("/stock/2/decrement"),
        d.b.put("/stock/3?quantity=0"),
        d.b.delete("/stock/4"),
        basket(&d.b, &[("5", 1)], json!({"commit": true})),
    ];
    for (n, next) in next_requests.into_iter().enumerate() {
        create_sku(d, &n.to_string(), "quantity=1").await;
        reserve(d, &[(&n.to_string(), 1)], json!({"ttl": "100ms"})).await;
        sleep_ms(102).await;
        let reply = next.await;
        assert!(reply.status < 300 && !reply.text.contains("\"reserved\":1"), "{reply:?}");
    }
}

/// More than one script gives back at a time.
async fn many_expiries_never_read_as_sold_out(d: &mut Deployment) {
    create_sku(d, "mug", "quantity=600").await;
    for _ in 0..6 {
        assert_eq!(
            count(
                &all((0..100).map(|n| basket(d.via(n), &[("mug", 1)], json!({"ttl": "2s"})))).await,
                201
            ),
            100
        );
    }
    d.services.iter_mut().for_each(|service| service.signal(Signal::SIGSTOP));
    sleep_ms(2010).await;
    d.services.iter_mut().for_each(|service| service.signal(Signal::SIGCONT));
    d.b.post("/stock/mug/decrement")
        .form("amount=600")
        .await
        .ok()
        .has(json!({"quantity": 0, "reserved": 0}));
}

async fn renewal_only_extends(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    let reservation = reserve(d, &[("mug", 1)], json!({"ttl": "2s"})).await;
    let renewed = d.b.post(format!("{reservation}/renew?ttl=1h")).await.ok();
    assert_lease(&renewed, 3_600_000);
    d.a.post(format!("{reservation}/renew?ttl=100ms"))
        .await
        .ok()
        .has(json!({"expires_at": renewed["expires_at"]}));
    until_expired(d, &reserve(d, &[("mug", 1)], json!({"ttl": "2s"})).await).await;
    assert_stock(d, "mug", 10, 1).await;
}

async fn commit_cancel_and_expiry_race(d: &Deployment) {
    create_sku(d, "mug", "quantity=100").await;
    // This one stays held, so that giving another back twice would show.
    reserve(d, &[("mug", 10)], json!({})).await;
    let sold = join_all((0..60).map(async |n| {
        let reservation = reserve(d, &[("mug", 1)], json!({"ttl": "150ms"})).await;
        sleep_ms(n * 3).await;
        let commit = |client: &Client| client.post(format!("{reservation}/commit"));
        let replies =
            all([commit(&d.a), d.b.delete(&reservation), commit(&d.b), d.a.delete(&reservation)])
                .await;
        let state = d.a.get(&reservation).await.ok();
        let expected = match state.str("state") {
            "committed" => [200, 409, 200, 409],
            "cancelled" => [409, 200, 409, 200],
            _ => [410, 200, 410, 200],
        };
        assert_eq!(Vec::from_iter(replies.iter().map(|reply| reply.status)), expected, "{state:?}");
        i64::from(state["state"] == "committed")
    }))
    .await;
    assert_stock(d, "mug", 100 - sold.iter().sum::<i64>(), 10).await;
}

async fn a_shortfall_refuses_the_commit_that_it_cannot_cover(d: &Deployment) {
    create_sku(d, "cup", "quantity=5").await;
    create_sku(d, "mug", "quantity=6").await;
    let first = reserve(d, &[("mug", 3)], json!({})).await;
    let second = reserve(d, &[("cup", 1), ("mug", 3)], json!({})).await;
    d.b.put("/stock/mug?quantity=4&allow_shortfall=true")
        .await
        .ok()
        .has(json!({"reserved": 6, "available": 0}));
    d.b.post("/stock/mug/decrement")
        .await
        .problem(409, "insufficient_stock")
        .has(json!({"available": 0}));
    d.b.put("/stock/mug?per_buyer=0").await.ok();

    d.a.post(first + "/commit").await.ok();
    d.a.post(format!("{second}/commit"))
        .await
        .problem(409, "insufficient_stock")
        .has(json!({"sku": "mug"}));
    assert_stock(d, "cup", 5, 1).await;
    assert_stock(d, "mug", 1, 3).await;
    d.b.post("/stock/mug/increment?amount=2").await.ok();
    d.a.post(second + "/commit").await.ok();
    assert_stock(d, "mug", 0, 0).await;
}

async fn an_unknown_reservation_is_a_404(d: &Deployment) {
    for (method, rest) in [("GET", ""), ("DELETE", ""), ("POST", "/commit"), ("POST", "/renew")] {
        d.a.call(method, format!("/reservations/nothing{rest}"))
            .await
            .problem(404, "unknown_reservation");
    }
}
