//! The OpenAPI document.

use super::document::operations;
use crate::support::*;

#[tokio::test]
async fn the_committed_document_is_the_one_that_is_served() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/openapi.json");
    let served = Service::embedded().await.get("/openapi.json").await.ok().text;
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(path, &served).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == served, "it has drifted: run `make openapi`");
}

#[tokio::test]
async fn in_page_order_every_example_works_and_gets_the_documented_headers() {
    let service = Service::embedded().await;
    let mut tour = operations(&service).await;
    tour.sort_by_key(|it| {
        it.spec["x-order"].as_u64().unwrap_or_else(|| panic!("tour.toml lacks {}", it.label()))
    });
    // The parameters that an answer's link gives to a later operation, by that one's `operationId`.
    let mut linked = json!({});
    for operation in tour {
        let (label, id) = (operation.label(), operation.spec["operationId"].as_str().unwrap());
        let call = operation.example(&service, |field, value| {
            if let Some(given) = linked[id].get(field) {
                *value = given.clone();
            }
        });
        let reply = call.await;
        assert!(reply.status < 300, "{label}: {reply:?}");

        let documented = &operation.spec["responses"][reply.status.to_string()];
        for name in ["X-Request-Id", "Lock-Token", "Lock-Fence", "ETag", "Location"] {
            let is_documented = documented["headers"].get(name).is_some();
            assert_eq!(is_documented, reply.header(name).is_some(), "{name} of {label}");
        }
        for (target, link) in documented["links"].as_object().into_iter().flatten() {
            for (name, source) in link["parameters"].as_object().unwrap() {
                let field = source.as_str().unwrap().strip_prefix("$response.body#/").unwrap();
                linked[target][name] = reply[field].clone();
            }
        }
    }
}

#[tokio::test]
async fn every_error_has_an_example_and_every_missing_thing_a_remedy() {
    let names_a_route = |text: &Value| {
        ["PUT /", "POST /", "GET /"].iter().any(|route| text.as_str().unwrap().contains(route))
    };
    let service = Service::embedded().await;
    let document = service.get("/openapi.json").await.ok().json;
    let resolve = |value: &Value| match value["$ref"].as_str() {
        Some(reference) => document.pointer(&reference[1..]).unwrap().clone(),
        None => value.clone(),
    };
    for operation in operations(&service).await {
        let responses = operation.spec["responses"].as_object().unwrap();
        for (status, response) in responses.iter().filter(|(status, _)| status.as_str() >= "400") {
            let (label, response) =
                (format!("{status} of {}", operation.label()), resolve(response));
            let examples = response["content"]["application/problem+json"]["examples"].as_object();
            for (code, example) in examples.unwrap_or_else(|| panic!("{label} names no code")) {
                if matches!(status.as_str(), "404" | "410") && code != "not_found" {
                    assert!(names_a_route(&response["description"]), "{label}");
                    assert!(names_a_route(&resolve(example)["value"]["detail"]), "{label}");
                }
            }
        }
    }
}

/// Requests as `METHOD PATH`, each with the code of its refusal, or with none if it prepares a later one.
const REFUSALS: &[(&str, &str)] = &[
    ("POST /locks/deploy?ttl=30", "invalid_request"),
    ("POST /locks/", "not_found"),
    ("POST /locks/deploy/renew?token=job", "not_held"),
    ("POST /locks/deploy?ttl=10m&owner=me&sequence=4812", ""),
    ("POST /locks/deploy", "lock_busy"),
    ("POST /locks/deploy?sequence=4811", "outdated"),
    ("POST /locks/report?mode=shared&token=job", ""),
    ("POST /locks/report?token=job", "upgrade_refused"),
    ("POST /locks/report?slots=2", "slots_mismatch"),
    ("PUT /freezes/release:?reason=Black+Friday&ttl=4d", ""),
    ("POST /locks/release:web", "frozen"),
    ("GET /pools/staging", "unknown_pool"),
    ("PUT /pools/staging?size=1", ""),
    ("POST /pools/staging/acquire?permits=2", "no_such_member"),
    ("GET /latches/shards", "unknown_latch"),
    ("PUT /latches/shards?count=8", ""),
    ("PUT /latches/shards?count=9", "latch_exists"),
    ("GET /latches/shards/wait?timeout=1ms", "latch_closed"),
    ("GET /stock/mug", "unknown_sku"),
    ("PUT /stock/ticket?quantity=10&per_buyer=2", ""),
    ("POST /stock/ticket/decrement?amount=3&buyer=ann", "buyer_limit"),
    ("PUT /stock/mug?quantity=10", ""),
    ("GET /reservations/order", "unknown_reservation"),
    ("PUT /reservations/order", ""),
    ("POST /stock/mug/decrement?amount=9", "insufficient_stock"),
    ("PUT /stock/mug?quantity=1", "below_reserved"),
    ("POST /reservations/order/refund?refund=1", "over_refund"),
    ("POST /reservations/order/commit", ""),
    ("DELETE /reservations/order", "already_settled"),
];

#[tokio::test]
async fn the_examples_of_errors_have_the_members_of_real_ones() {
    let service = Service::embedded().await;
    let components = service.get("/openapi.json").await.ok()["components"].clone();
    for (request, code) in REFUSALS {
        let (method, path) = request.split_once(' ').unwrap();
        let mut call = service.call(method, path);
        if request.starts_with("PUT /reservations") {
            call = call.json(json!({"items": [{"sku": "mug", "amount": 2}]}));
        }
        let reply = call.await;
        if code.is_empty() {
            assert!(reply.status < 300, "{request}: {reply:?}");
            continue;
        }
        let example = &components["examples"][format!("{}_{code}", reply.status)]["value"];
        assert_eq!(
            (&reply["code"], shape(&reply.json)),
            (&json!(code), shape(example)),
            "{request}"
        );
        for member in reply.json.as_object().unwrap().keys() {
            let described = components["schemas"]["Problem"]["properties"].get(member);
            assert!(described.is_some(), "the schema lacks `{member}` of {code}");
        }
    }
}

/// The value with its members' names, and null for all else.
fn shape(value: &Value) -> Value {
    match value {
        Value::Object(members) => members.iter().map(|(name, it)| (name, shape(it))).collect(),
        Value::Array(items) => items.iter().map(shape).collect(),
        _ => Value::Null,
    }
}
