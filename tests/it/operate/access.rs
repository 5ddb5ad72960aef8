//! Roles and prefixes. The walks cover every documented operation, so a new route cannot miss them.

use super::document::operations;
use super::keys::{Keyed, entry};
use crate::support::*;

async fn start() -> Keyed {
    let confined = entry("ci", "admin") + "prefixes = [\"ci:\", \"build/\"]\n";
    let roles = [entry("viewer", "read"), entry("shop", "write"), entry("ops", "admin")];
    Keyed::start(&(roles.concat() + &confined)).await
}

#[tokio::test]
async fn every_operation_needs_a_key_and_its_role() {
    let keyed = start().await;
    for operation in operations(&keyed.service).await {
        let label = operation.label();
        let send = |client: &Client| operation.example(client, |_, _| {});
        if ["GET /healthz", "GET /readyz"].contains(&label.as_str()) {
            send(&keyed.service).await.ok();
            assert_eq!(operation.spec["security"], json!([]), "{label}");
            continue;
        }
        assert_ne!(operation.spec["security"], json!([]), "{label}");
        for stranger in [keyed.service.client(), keyed.client("stranger")] {
            let reply = send(&stranger).await.problem(401, "unauthenticated");
            assert_eq!(reply.header("www-authenticate"), Some("Bearer"));
        }

        let lowest = match operation.method.as_str() {
            "GET" => 0,
            _ if ["/evict", "/sequence", "/freezes/", "/resume"]
                .iter()
                .any(|it| label.contains(it)) =>
            {
                2
            }
            _ => 1,
        };
        for (rank, name) in ["viewer", "shop", "ops"].into_iter().enumerate() {
            // Nothing that exists is named, so that no request waits or streams.
            let unique =
                |field: &str, value: &mut Value| rename(field, value, &format!("{label} {name}"));
            let reply = operation.example(&keyed.client(name), unique).await;
            assert_eq!(reply.status == 403, rank < lowest, "{label} as {name}: {reply:?}");
            assert_ne!(reply.status, 401, "{label} as {name}");
        }
    }
}

fn rename(field: &str, value: &mut Value, prefix: &str) {
    if matches!(field, "name" | "names" | "sku" | "prefix") {
        *value = json!(format!("{prefix}{}", value.as_str().unwrap()));
    }
}

#[tokio::test]
async fn no_operation_touches_or_shows_a_name_outside_the_prefixes() {
    let keyed = start().await;
    let (ops, ci) = (keyed.client("ops"), keyed.client("ci"));
    ops.post("/locks/secret:db").form("ttl=10m").await.ok();
    ops.put("/stock/secret:gold").form("quantity=9").await.expect(201);
    let basket = json!({"items": [{"sku": "secret:gold", "amount": 1}]});
    let reservation = ops.post("/reservations").json(basket).await.expect(201);

    ops.put("/pools/secret:sites").form("size=1").await.expect(201);
    ops.put("/latches/secret:tests").form("count=1").await.expect(201);
    ops.put("/freezes/secret:").form("reason=secret&ttl=1h").await.expect(201);

    for operation in operations(&keyed.service).await {
        let foreign = |field: &str, value: &mut Value| match field {
            "id" if operation.path.starts_with("/reservations") => {
                *value = reservation["id"].clone()
            }
            _ => rename(field, value, "secret:"),
        };
        let reply = operation.example(&ci, foreign).await;
        let label = operation.label();
        if operation.method == "GET" && !operation.path.contains('{') {
            assert!(!reply.ok().text.contains("secret"), "{label} shows a foreign name");
        } else {
            assert_eq!(reply.status, 403, "{label}: {reply:?}");
            assert!(!reply.text.contains("gold"), "{label} shows a foreign SKU: {reply:?}");
        }
    }
    let path = format!("/reservations/{}", reservation.str("id"));
    ops.get(path).await.has(json!({"state": "held"}));
}

#[tokio::test]
async fn keys_that_pick_the_same_id_for_a_cart_are_told_why_it_fails() {
    let keyed = start().await;
    let (ops, ci) = (keyed.client("ops"), keyed.client("ci"));
    let cart = |sku| json!({"items": [{"sku": sku}]});
    for sku in ["gold", "ci:mug"] {
        ops.put(format!("/stock/{sku}?quantity=5")).await.expect(201);
    }
    assert!(
        ops.put("/reservations/order-1").json(cart("gold")).await.expect(201)["warnings"].is_null()
    );
    let refused =
        ci.put("/reservations/order-1").json(cart("ci:mug")).await.problem(403, "forbidden");
    assert!(refused.str("detail").contains("All keys share the ids"));
    let risky = ci.put("/reservations/order-2").json(cart("ci:mug")).await.expect(201);
    assert!(risky["warnings"][0].as_str().unwrap().contains("collide"));
    assert!(
        ci.put("/reservations/ci:order-1").json(cart("ci:mug")).await.expect(201)["warnings"]
            .is_null()
    );
}

#[tokio::test]
async fn one_foreign_name_refuses_the_whole_request() {
    let keyed = start().await;
    let (ops, ci) = (keyed.client("ops"), keyed.client("ci"));
    let counts =
        json!({"items": [{"sku": "ci:mug", "quantity": 5}, {"sku": "gold", "quantity": 5}]});
    ci.put("/stock").json(counts.clone()).await.problem(403, "forbidden");
    ops.get("/stock/ci:mug").await.problem(404, "unknown_sku");
    ops.put("/stock").json(counts).await.ok();

    let basket = json!({"items": [{"sku": "ci:mug", "amount": 1}, {"sku": "gold", "amount": 1}]});
    ci.post("/reservations").json(basket.clone()).await.problem(403, "forbidden");
    ci.get("/stock/ci:mug").await.has(json!({"reserved": 0}));
    let mixed = ops.post("/reservations").json(basket).await.expect(201);
    ci.delete(format!("/reservations/{}", mixed.str("id"))).await.problem(403, "forbidden");

    ci.post("/multi-locks").form("names=ci:a&names=prod").await.problem(403, "forbidden");
    ci.get("/locks/ci:a").await.has(json!({"locked": false}));
    ci.post("/multi-locks").form("names=ci:a&names=build/b").await.ok();
}

#[tokio::test]
async fn lists_and_events_hold_only_what_the_key_may_see() {
    let keyed = start().await;
    let (ops, ci) = (keyed.client("ops"), keyed.client("ci"));
    let mut live = ci.get("/events").events().await;
    for name in ["audit", "build/x", "cd", "ci:1", "ci:2", "zoo"] {
        ops.post(format!("/locks/{}", encode(name))).form("ttl=10m").await.ok();
    }

    let first = ci.get("/locks?limit=2").await.ok();
    assert_eq!(first.each("items", "name"), ["build/x", "ci:1"]);
    let rest = ci.get(format!("/locks?limit=2&cursor={}", first.str("next_cursor"))).await;
    rest.has(json!({"items": [{"name": "ci:2"}], "next_cursor": null}));
    assert_eq!(ci.get("/locks?prefix=c").await.each("items", "name"), ["ci:1", "ci:2"]);

    let mut recent = ci.get("/events").await.each("items", "name");
    let mut streamed = Vec::new();
    for _ in 0..3 {
        streamed.push(live.next().await.unwrap().data["name"].clone());
    }
    for names in [&mut recent, &mut streamed] {
        names.sort_by_key(Value::to_string);
        assert_eq!(*names, ["build/x", "ci:1", "ci:2"]);
    }
    ci.get("/events?name=zoo").await.problem(403, "forbidden");
}

#[tokio::test]
async fn a_lock_named_evict_needs_no_admin() {
    start().await.client("shop").post("/locks/evict").await.ok();
}

#[tokio::test]
async fn pages_need_no_key() {
    let keyed = start().await;
    for path in ["/", "/assets/main.js", "/docs", "/docs/swagger-ui-bundle.js", "/openapi.json"] {
        keyed.service.get(path).await.ok();
    }
    keyed.service.get("/assets/missing.js").await.problem(404, "not_found");
    keyed.service.get("/docs/%ff").await.problem(404, "not_found");
}

#[tokio::test]
async fn an_emptied_cart_stays_within_its_prefixes() {
    let key = |name| entry(name, "admin") + &format!("prefixes = [\"{name}:\"]\n");
    let keyed = Keyed::start(&(key("eu") + &key("us"))).await;
    let (eu, us) = (keyed.client("eu"), keyed.client("us"));
    eu.put("/stock/eu:mug?quantity=1").await.expect(201);
    eu.put("/reservations/c").json(json!({"items": [{"sku": "eu:mug"}]})).await.expect(201);
    eu.put("/reservations/c").json(json!({"items": []})).await.ok();
    for call in [us.get("/reservations/c"), us.delete("/reservations/c")] {
        call.await.problem(403, "forbidden");
    }
    eu.get("/reservations/c").await.ok().has(json!({"state": "held", "items": []}));
}
