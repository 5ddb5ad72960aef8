//! Versions and conditional writes.

use crate::api::steps::*;

on_every_store!(
    the_version_rises_with_every_change,
    a_stale_restock_erases_no_sale,
    if_match_guards_every_write,
    if_none_match_only_creates,
    a_mistyped_if_none_match_overwrites_nothing,
    one_of_many_conditional_writers_wins,
);

fn etag(reply: &Reply) -> &str {
    reply.header("etag").unwrap()
}

async fn the_version_rises_with_every_change(d: &Deployment) {
    let mut last = 0;
    let mut assert_rose = async || {
        let view = d.b.get("/stock/mug").await.ok();
        assert_eq!(etag(&view), format!("\"{}\"", view.int("version")));
        assert!((last + 1..1 << 53).contains(&view.int("version")), "{view:?} after {last}");
        last = view.int("version");
        assert_eq!(d.a.get("/stock/mug").await["version"], last, "a read changed it");
    };
    create_sku(d, "mug", "quantity=10").await;
    assert_rose().await;
    for change in [
        d.a.post("/stock/mug/decrement"),
        d.a.post("/stock/mug/increment"),
        d.a.put("/stock/mug?quantity=9"),
    ] {
        change.await.ok();
        assert_rose().await;
    }
    for (method, rest) in [("DELETE", ""), ("POST", "/commit")] {
        let reservation = reserve(d, &[("mug", 1)], json!({})).await;
        assert_rose().await;
        d.a.call(method, reservation + rest).await.ok();
        assert_rose().await;
    }
    until_expired(d, &reserve(d, &[("mug", 1)], json!({"ttl": "100ms"})).await).await;
    assert_rose().await;
    d.a.delete("/stock/mug").await.expect(204);
    create_sku(d, "mug", "quantity=10").await;
    assert_rose().await;
}

async fn a_stale_restock_erases_no_sale(d: &Deployment) {
    let read = create_sku(d, "mug", "quantity=10").await;
    let sale = d.b.post("/stock/mug/decrement").await.ok();
    d.a.put("/stock/mug?quantity=30")
        .header("if-match", etag(&read))
        .await
        .problem(412, "version_mismatch");
    d.a.put("/stock/mug?quantity=29").header("if-match", etag(&sale)).await.ok();
    assert_stock(d, "mug", 29, 0).await;
}

async fn if_match_guards_every_write(d: &Deployment) {
    d.a.put("/stock/mug?quantity=1").header("if-match", "*").await.problem(412, "version_mismatch");
    let mut view = create_sku(d, "mug", "quantity=10").await;
    d.a.post("/stock/mug/decrement")
        .header("if-match", "soon")
        .await
        .problem(412, "version_mismatch");
    for (method, rest) in
        [("POST", "/decrement"), ("POST", "/increment"), ("PUT", "?quantity=3"), ("DELETE", "")]
    {
        let write = |etag| d.a.call(method, format!("/stock/mug{rest}")).header("if-match", etag);
        write("\"1\"").await.problem(412, "version_mismatch");
        let written = write(etag(&view)).await;
        assert!(written.status < 300, "{written:?}");
        view = written;
    }
    // A shell eats the quotes, and `*` is any version.
    let view = create_sku(d, "mug", "quantity=10").await;
    d.a.post("/stock/mug/decrement").header("if-match", view["version"].to_string()).await.ok();
    d.a.post("/stock/mug/decrement").header("if-match", "*").await.ok();
}

async fn a_mistyped_if_none_match_overwrites_nothing(d: &Deployment) {
    create_sku(d, "mug", "quantity=10").await;
    let create = |tag| d.a.put("/stock/mug?quantity=99").header("if-none-match", tag);
    create("\"*\"").await.problem(412, "version_mismatch");
    for tag in ["'*'", "any", "1, *"] {
        create(tag).await.invalid(&["If-None-Match"]);
    }
    assert_stock(d, "mug", 10, 0).await;
}

async fn if_none_match_only_creates(d: &Deployment) {
    let replies = all((0..10)
        .map(|n| d.via(n).put(format!("/stock/mug?quantity={n}")).header("if-none-match", "*")))
    .await;
    assert_eq!((count(&replies, 201), count(&replies, 412)), (1, 9));
    let winner = replies.iter().find(|reply| reply.status == 201).unwrap();
    assert_stock(d, "mug", winner.int("quantity"), 0).await;
}

async fn one_of_many_conditional_writers_wins(d: &Deployment) {
    let view = create_sku(d, "mug", "quantity=100").await;
    let replies =
        all((0..20).map(|n| d.via(n).post("/stock/mug/decrement").header("if-match", etag(&view))))
            .await;
    assert_eq!((count(&replies, 200), count(&replies, 412)), (1, 19));
    assert_stock(d, "mug", 99, 0).await;
}
