//! The requests that filled the fixtures.

use crate::support::*;

/// Method, path, lock token, idempotency key, body. `ID` is the reservation that was made last.
pub type Request = [&'static str; 5];

/// Every keyed request and every `GET` is repeated on the fixtures, so a `GET` follows the last change that it shows.
const FORMAT_1: &[Request] = &[
    ["POST", "/locks/deploy", "job-1", "", "ttl=1h&owner=job 1"],
    ["POST", "/locks/deploy", "job-1", "reenter", "ttl=1h&owner=job 1&reenter=true"],
    ["POST", "/locks/deploy", "job-2", "", "keep_place=1m&owner=job 2"],
    ["POST", "/locks/%E5%BA%93%2F%7Bsites%7D", "site-0", "", "ttl=1h&slots=3"],
    ["POST", "/locks/%E5%BA%93%2F%7Bsites%7D", "site-1", "", "ttl=1h&slots=3"],
    ["DELETE", "/locks/%E5%BA%93%2F%7Bsites%7D", "site-0", "release", ""],
    ["POST", "/multi-locks", "job-3", "multi", "names=a&names=b&ttl=1h&mode=shared&reenter=true"],
    ["POST", "/multi-locks", "job-4", "", "names=c&names=d"],
    ["POST", "/locks/c/evict", "", "evict", "all=true"],
    ["POST", "/multi-locks/release", "job-4", "multi-release", "names=d"],
    ["PUT", "/stock/mug", "", "put", "quantity=10&per_buyer=3"],
    [
        "PUT",
        "/stock",
        "",
        "bulk",
        r#"{"items":[{"sku":"cup","quantity":999999999999999},{"sku":"pot","quantity":1}]}"#,
    ],
    ["DELETE", "/stock/pot", "", "delete", ""],
    ["POST", "/stock/mug/decrement", "", "sale", "buyer=ann"],
    ["POST", "/reservations", "", "", r#"{"items":[{"sku":"cup","amount":4}]}"#],
    ["POST", "/reservations/ID/commit", "", "commit", ""],
    [
        "POST",
        "/reservations",
        "",
        "basket",
        r#"{"items":[{"sku":"mug","amount":2},{"sku":"cup"}],"buyer":"ann"}"#,
    ],
    ["PUT", "/latches/shards", "", "latch", "count=2"],
    ["POST", "/latches/shards/count-down", "", "count-down", "party=shard-1"],
    ["GET", "/locks", "job-1", "", ""],
    ["GET", "/stock", "", "", ""],
    ["GET", "/reservations/ID", "", "", ""],
    ["GET", "/latches/shards", "", "", ""],
    ["GET", "/events?name=c", "", "", ""],
];

/// The requests of format 1 follow these, and leave their names alone.
const FORMAT_2: &[Request] = &[
    ["POST", "/locks/gate", "pipeline-7", "", "ttl=1h&sequence=7&history=30d&owner=pipeline 7"],
    ["POST", "/locks/gate", "plain", "", "keep_place=1m&owner=plain"],
    ["POST", "/locks/gate", "pipeline-8", "", "keep_place=1m&sequence=8&priority=5"],
    ["PUT", "/pools/sites", "", "", "members=a&members=b"],
    ["POST", "/pools/sites/acquire", "site-b", "", "ttl=1h&member=b&owner=tests"],
    ["PUT", "/freezes/prod:", "", "", "ttl=1h&reason=holidays"],
    ["PUT", "/stock/tea", "", "", "quantity=20&reference=po-1"],
    [
        "POST",
        "/stock-adjustments",
        "",
        "",
        r#"{"items":[{"sku":"tea","change":-1}],"reason":"damp"}"#,
    ],
    [
        "PUT",
        "/reservations/order%201",
        "",
        "",
        r#"{"items":[{"sku":"tea","amount":3}],"buyer":"bo"}"#,
    ],
    ["POST", "/reservations/order%201/commit", "", "", r#"{"items":[{"sku":"tea","amount":2}]}"#],
    [
        "POST",
        "/reservations/order%201/refund",
        "",
        "refund",
        r#"{"refund":"first","items":[{"sku":"tea"}]}"#,
    ],
    ["GET", "/events?name=gate", "", "", ""],
    ["GET", "/pools", "", "", ""],
    ["GET", "/freezes", "", "", ""],
];

/// The requests of format 2 follow these, and leave their names alone.
const FORMAT_3: &[Request] = &[
    ["PUT", "/freezes/eu:", "", "", "ttl=1h&reason=audit"],
    ["PUT", "/freezes/eu:", "", "", "ttl=2h&reason=launch"],
    ["POST", "/locks/eu:web", "hotfix", "", "ttl=1h&override_freeze=true&owner=hotfix"],
    ["PUT", "/stock/jar", "", "", "quantity=1"],
    ["PUT", "/reservations/late", "", "", r#"{"items":[{"sku":"jar"}],"ttl":"1h"}"#],
    ["PUT", "/stock/jar", "", "", "quantity=0&allow_shortfall=true"],
    ["POST", "/reservations/late/commit", "", "", "late=true"],
    ["PUT", "/stock/pan", "", "", "quantity=5"],
    ["PUT", "/reservations/dented", "", "", r#"{"items":[{"sku":"pan","amount":4}]}"#],
    ["POST", "/reservations/dented/commit", "", "", ""],
    [
        "POST",
        "/reservations/dented/refund",
        "",
        "",
        r#"{"refund":"dent","items":[{"sku":"pan"}],"restock":false}"#,
    ],
    ["GET", "/events?name=eu:web", "", "", ""],
    ["GET", "/stock?max_available=0", "", "", ""],
];

const LEDGER: Request = ["GET", "/movements", "", "", ""];

pub fn history(format: u8) -> Vec<Request> {
    match format {
        1 => FORMAT_1.into(),
        2 => [FORMAT_2, FORMAT_1, &[LEDGER]].concat(),
        _ => [FORMAT_3, &history(2)].concat(),
    }
}

pub async fn send(
    client: &Client,
    [method, path, token, key, body]: Request,
    reservation: &str,
) -> Reply {
    let headers = [("lock-token", token), ("idempotency-key", key)]
        .into_iter()
        .filter(|(_, value)| !value.is_empty());
    let call = client.call(method, path.replace("ID", reservation)).body(body);
    headers.fold(call, |call, (name, value)| call.header(name, value)).await
}
