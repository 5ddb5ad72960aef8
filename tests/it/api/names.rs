//! Names are opaque.

use super::steps::*;

on_every_store!(
    odd_names_are_ordinary_and_independent,
    bad_names_are_refused,
    labels_come_back_as_sent
);

/// Pairs that a careless key layout, pattern, separator or number conversion would confuse.
const ODD: [&str; 26] = [
    "a", "A", "a ", " a", "a:b", "a:", ":a", "{a}", "a{b}", "{}", "a*", "a?", "[a]", "a%", "a%2Fb",
    "a/b", "a+b", "a b", "库存", "...", "1", "01", "1.0", "wait", "a\"\\", "a|b,c",
];

async fn odd_names_are_ordinary_and_independent(d: &Deployment) {
    let longest = "é".repeat(128);
    let names = || ODD.into_iter().chain([longest.as_str()]).zip(1..);
    for (name, n) in names() {
        Lock::new(d, name).hold(&format!("t{n}"), "").await.has(json!({"name": name}));
        create_sku(d, name, &format!("quantity={n}")).await.has(json!({"sku": name}));
        d.a.put(format!("/latches/{}", encode(name))).form(format!("count={n}")).await.expect(201);
    }
    for (name, n) in names() {
        Lock::new(d, name).release(&format!("t{n}"), "").await.ok().has(json!({"name": name}));
        let reservation = reserve(d, &[(name, n)], json!({})).await;
        assert_stock(d, name, n, n).await;
        d.b.post(reservation + "/commit")
            .await
            .ok()
            .has(json!({"items": [{"sku": name, "amount": n}]}));
        d.b.get(format!("/latches/{}", encode(name)))
            .await
            .ok()
            .has(json!({"name": name, "remaining": n}));
    }
}

async fn bad_names_are_refused(d: &Deployment) {
    for name in [
        "x".repeat(257),
        "é".repeat(129),
        "a%00b".into(),
        "a%0A".into(),
        "a%7F".into(),
        "a%FF".into(),
    ] {
        d.a.post(format!("/locks/{name}")).await.invalid(&[]);
        d.a.put(format!("/stock/{name}")).form("quantity=1").await.invalid(&[]);
        d.a.put(format!("/latches/{name}")).form("count=1").await.invalid(&[]);
    }
    for name in [".", "..", "", "a\tb", "a\u{85}"] {
        d.a.post("/multi-locks").json(json!({"names": [name]})).await.invalid(&["names"]);
        d.a.put("/stock")
            .json(json!({"items": [{"sku": name, "quantity": 1}]}))
            .await
            .invalid(&["sku"]);
    }
    d.a.get("/locks").await.ok().has(json!({"items": []}));
    d.a.get("/stock").await.ok().has(json!({"items": []}));
}

async fn labels_come_back_as_sent(d: &Deployment) {
    create_sku(d, "mug", "quantity=100&per_buyer=1").await;
    for label in ODD.into_iter().chain(["two\nlines\r\n", "a\0b", "%s %d", "-"]) {
        let grant =
            d.a.post("/locks/a")
                .json(json!({"owner": label}))
                .await
                .ok()
                .has(json!({"owner": label}));
        d.b.get("/locks/a").await.ok().has(json!({"holders": [{"owner": label}]}));
        d.b.delete("/locks/a").token(grant.str("token")).await.ok();

        let reservation = reserve(d, &[("mug", 1)], json!({"buyer": label})).await;
        d.b.get(reservation).await.ok().has(json!({"buyer": label}));
    }
}
