//! The OpenAPI document.
//!
//! A handler declares what is particular to it. What follows from the gate and from the shared input
//! handling is added here, by the same rules that they apply, so that no operation can leave it out.

use axum::http::Method;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::access::role_needed;
use crate::http::ProblemBody;

#[derive(OpenApi)]
#[openapi(
    info(title = "Lockstock", description = include_str!("api.md"), license(name = "MIT OR Apache-2.0", identifier = "MIT OR Apache-2.0")),
    // Relative to the document, so that Swagger UI also works under a proxy's sub-path.
    servers((url = ".", description = "This service")),
    tags(
        (name = "Locks", description = "Fair, fenced and reentrant; exclusive, shared, or with slots."),
        (name = "Multi-locks", description = "Several locks under one token: all or none."),
        (name = "Stock", description = "Counts that never oversell."),
        (name = "Reservations", description = "A basket that is held while its buyer pays."),
        (name = "Latches", description = "Countdowns that open at zero."),
        (name = "Events", description = "What happened to locks."),
        (name = "Service", description = "Health, metrics and identity."),
    ),
    components(schemas(ProblemBody)),
)]
struct Outline;

pub fn outline() -> utoipa::openapi::OpenApi {
    Outline::openapi()
}

/// Which operations can give an error.
#[derive(Clone, Copy)]
enum Scope {
    All,
    Keyed,
    Stored,
    Named,
    Changes,
    Replayed,
}

const SHARED_ERRORS: [(&str, Scope, &str); 11] = [
    (
        "400",
        Scope::Stored,
        "`invalid_request`: `field` says which input is wrong, and `detail` what is accepted.",
    ),
    ("401", Scope::Keyed, "`unauthenticated`: no valid API key."),
    (
        "403",
        Scope::All,
        "`forbidden`: the key, the `Origin` or the `Host` is not allowed to do this.",
    ),
    (
        "404",
        Scope::Named,
        "`not_found`: the name is empty, or has a `/` that is not written `%2F`.",
    ),
    ("408", Scope::Changes, "`request_timeout`: the body came too slowly."),
    ("413", Scope::Changes, "`too_large`: the body is over 1 MiB."),
    (
        "422",
        Scope::Replayed,
        "`idempotency_mismatch`: this `Idempotency-Key` was used with other fields.",
    ),
    ("429", Scope::All, "`overloaded`: a limit is reached."),
    ("431", Scope::All, "`too_large`: the URL and headers are over 16 KiB."),
    ("503", Scope::Stored, "`store_unavailable` or `shutting_down`: certainly not applied."),
    (
        "504",
        Scope::Changes,
        "`outcome_unknown`: may have been applied. Repeat it with the same token or key.",
    ),
];

/// Each response header, with its type and meaning.
const HEADERS: [(&str, &str, &str); 8] = [
    ("X-Request-Id", "string", "Names this request in the service's log."),
    ("Lock-Token", "string", "The holder's token, as in the body."),
    ("Lock-Fence", "integer", "The grant's fence, as in the body."),
    ("ETag", "string", "The SKU's version in quotes, for `If-Match`."),
    ("Location", "string", "The path of the new reservation."),
    ("Idempotent-Replayed", "boolean", "Present if this answers a repeat, which changed nothing."),
    ("Retry-After", "integer", "Seconds to wait before trying again."),
    ("WWW-Authenticate", "string", "`Bearer`."),
];

/// The finished document, as it is served and committed.
pub fn publish(declared: &utoipa::openapi::OpenApi) -> String {
    let mut document = json!(declared);
    let components = &mut document["components"];
    components["securitySchemes"]["apiKey"] = json!({"type": "http", "scheme": "bearer", "description": "Needed once the service has any key."});
    for (name, kind, description) in HEADERS {
        components["headers"][name] = json!({"description": description, "schema": {"type": kind}});
    }
    for (status, _, description) in SHARED_ERRORS {
        let mut response = json!({"description": description});
        complete_response(status, &mut response, false);
        components["responses"][format!("Error{status}")] = response;
    }
    describe_problem_members(&mut components["schemas"]["Problem"]["properties"]);
    let schemas = components["schemas"].clone();

    document["security"] = json!([{"apiKey": []}]);
    for (path, operations) in members(&mut document["paths"]) {
        for (method, operation) in members(operations) {
            let method: Method =
                method.to_uppercase().parse().expect("a path holds only operations");
            complete_responses(&method, path, operation);
            if let Some(body) = operation.get_mut("requestBody") {
                complete_body(&mut body["content"]["application/json"], &schemas);
            }
        }
    }
    format!("{document:#}\n")
}

fn complete_responses(method: &Method, path: &str, operation: &mut Value) {
    let is_keyed = role_needed(method, path).is_some();
    let mut parameters =
        operation.get("parameters").and_then(Value::as_array).into_iter().flatten();
    let is_replayed = parameters.any(|parameter| parameter["name"] == "Idempotency-Key");
    let is_stored = operation["tags"][0] != "Service";
    if !is_keyed {
        operation["security"] = json!([]);
    }

    let responses = &mut operation["responses"];
    for (status, response) in members(responses) {
        complete_response(status, response, is_replayed);
    }
    for (status, scope, _) in SHARED_ERRORS {
        let applies = match scope {
            Scope::All => true,
            Scope::Keyed => is_keyed,
            Scope::Stored => is_stored,
            Scope::Named => path.contains('{'),
            Scope::Changes => !method.is_safe(),
            Scope::Replayed => is_replayed,
        };
        if applies && responses.get(status).is_none() {
            responses[status] = reference("responses", &format!("Error{status}"));
        }
    }
    if let Value::Object(responses) = responses {
        responses.sort_keys();
    }
}

fn complete_response(status: &str, response: &mut Value, is_replayed: bool) {
    let is_success = status.starts_with('2');
    if !is_success {
        response["content"] =
            json!({"application/problem+json": {"schema": reference("schemas", "Problem")}});
    }
    let body = response.pointer("/content/application~1json/schema").and_then(schema_name);
    let own: &[&str] = match (status, body) {
        (_, Some("Grant")) => &["Lock-Token", "Lock-Fence"],
        (_, Some("Grants")) => &["Lock-Token"],
        (_, Some("StockView")) => &["ETag"],
        ("201", Some("Reservation")) => &["Location"],
        ("401", _) => &["WWW-Authenticate"],
        ("429" | "503", _) => &["Retry-After"],
        _ => &[],
    };
    let replayed = (is_success && is_replayed).then_some("Idempotent-Replayed");
    for name in own.iter().copied().chain(replayed).chain(["X-Request-Id"]) {
        response["headers"][name] = reference("headers", name);
    }
}

/// Shows the schema's example where tools look for one. An optional body is left out, not `null`.
fn complete_body(body: &mut Value, schemas: &Value) {
    let schema = &body["schema"];
    let choices = schema["oneOf"].as_array().into_iter().flatten();
    let name = choices.chain([schema]).find_map(schema_name).map(str::to_owned);
    if let Some(name) = name {
        *body =
            json!({"schema": reference("schemas", &name), "example": schemas[&name]["example"]});
    }
}

fn describe_problem_members(properties: &mut Value) {
    let (text, count) = (json!({"type": "string"}), json!({"type": "integer", "format": "int64"}));
    for (name, mut schema, description) in [
        ("field", text.clone(), "The input at fault, such as `items[2].amount`."),
        ("lock", reference("schemas", "LockView"), "With `lock_busy`: who holds it and who waits."),
        (
            "lost",
            json!({"type": "array", "items": text}),
            "With a multi-lock's `not_held`: the names not held.",
        ),
        ("sku", text, "The SKU that the refusal is about."),
        ("available", count.clone(), "With `insufficient_stock`: the units that can be taken."),
        ("requested", count, "With `insufficient_stock`: the units that were asked for."),
    ] {
        schema["description"] = description.into();
        properties[name] = schema;
    }
}

fn members(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn reference(kind: &str, name: &str) -> Value {
    json!({"$ref": format!("#/components/{kind}/{name}")})
}

fn schema_name(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix("#/components/schemas/")
}
