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

/// Makes all that the examples refer to, but for what this operation makes itself or waits to see gone.
async fn furnish(service: &Service, label: &str) -> Value {
    let mut names = vec!["database", "cache"];
    names.extend((label != "GET /locks/{name}/wait").then_some("deploy"));
    service.post("/multi-locks").json(json!({"names": names, "token": "my-job-1"})).await.ok();
    if label != "PUT /latches/{name}" {
        service.put("/latches/shards").form("count=1").await.expect(201);
        service.post("/latches/shards/count-down").await.ok();
    }
    for sku in ["mug", "spare"] {
        service.put(format!("/stock/{sku}")).form("quantity=10").await.expect(201);
    }
    let basket = json!({"items": [{"sku": "spare"}]});
    service.post("/reservations").json(basket).await.expect(201)["id"].clone()
}

#[tokio::test]
async fn every_example_works_as_it_stands_and_gets_the_documented_headers() {
    for operation in operations(&*Service::embedded().await).await {
        let (label, service) = (operation.label(), Service::embedded().await);
        let reservation = furnish(&service, &label).await;
        let call = operation.example(&service, |field, value| {
            if field == "id" {
                *value = reservation.clone();
            }
        });
        let reply = call.await;
        assert!(reply.status < 300, "{label}: {reply:?}");

        let documented = &operation.spec["responses"][reply.status.to_string()]["headers"];
        for name in ["X-Request-Id", "Lock-Token", "Lock-Fence", "ETag", "Location"] {
            assert_eq!(
                documented.get(name).is_some(),
                reply.header(name).is_some(),
                "{name} of {label}"
            );
        }
    }
}
