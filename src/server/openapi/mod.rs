//! The OpenAPI document.
//!
//! A handler declares what is particular to it. What follows from the gate and from the shared input
//! handling is added here, by the same rules that they apply, so that no operation can leave it out.

mod problems;
mod tour;

use axum::http::Method;
use serde_json::{Value, json};
use utoipa::OpenApi;

use self::problems::{Examples, Scope};
use super::access::role_needed;
use crate::api::ProblemBody;

#[derive(OpenApi)]
#[openapi(
    info(title = "Lockstock", description = include_str!("introduction.md"), license(name = "MIT OR Apache-2.0", identifier = "MIT OR Apache-2.0")),
    // Relative to the document, so that Swagger UI also works under a proxy's sub-path.
    servers((url = ".", description = "This service")),
    tags(
        (name = "Locks", description = "Fair, fenced and reentrant; exclusive, shared, or with slots."),
        (name = "Multi-locks", description = "Several locks under one token: all or none."),
        (name = "Pools", description = "A lock with named members to hand out, such as staging servers."),
        (name = "Freezes", description = "For a time, no new holder for the locks under a prefix."),
        (name = "Events", description = "What happened to locks."),
        (name = "Stock", description = "Counts that never oversell."),
        (name = "Reservations", description = "Units that are set aside while their buyer pays."),
        (name = "Movements", description = "The ledger: every change to a SKU, in order."),
        (name = "Latches", description = "Countdowns that open at zero."),
        (name = "Service", description = "Health, metrics and identity."),
    ),
    components(schemas(ProblemBody)),
)]
struct Outline;

pub fn outline() -> utoipa::openapi::OpenApi {
    Outline::openapi()
}

/// Each response header, with its type and meaning.
const HEADERS: [(&str, &str, &str); 7] = [
    ("X-Request-Id", "string", "Names this request in the service's log."),
    ("Lock-Token", "string", "The holder's token, as in the body."),
    ("Lock-Fence", "integer", "The grant's fence, as in the body."),
    ("ETag", "string", "The version of the SKU or reservation, in quotes, for `If-Match`."),
    ("Idempotent-Replayed", "boolean", "Present if this answers a repeat, which changed nothing."),
    ("Retry-After", "integer", "Seconds to wait before trying again."),
    ("WWW-Authenticate", "string", "`Bearer`."),
];

/// The answers that may carry `warnings`.
const WARNED: [&str; 8] =
    ["Grant", "Grants", "Pool", "Freeze", "StockView", "StockViews", "Reservation", "LatchView"];

/// The finished document, as it is served and committed.
pub fn publish(declared: &utoipa::openapi::OpenApi) -> String {
    let (mut document, examples) = (json!(declared), Examples::load());
    complete_components(&mut document["components"], &examples);
    let schemas = document["components"]["schemas"].clone();

    document["security"] = json!([{"apiKey": []}]);
    for (path, operations) in members(&mut document["paths"]) {
        for (method, operation) in members(operations) {
            let method: Method =
                method.to_uppercase().parse().expect("a path holds only operations");
            complete_responses(&method, path, operation, &examples);
            if let Some(body) = operation.get_mut("requestBody") {
                complete_body(&mut body["content"]["application/json"], &schemas);
            }
        }
    }
    tour::arrange(&mut document["paths"]);
    format!("{document:#}\n")
}

fn complete_components(components: &mut Value, examples: &Examples) {
    components["securitySchemes"]["apiKey"] = json!({
        "type": "http",
        "scheme": "bearer",
        "description": "Enter the key alone, without `Bearer`. A service that has no keys needs none.",
    });
    for (name, kind, description) in HEADERS {
        components["headers"][name] = json!({"description": description, "schema": {"type": kind}});
    }
    for (status, _, description) in problems::SHARED {
        let mut response = json!({"description": description});
        complete_response(status, &mut response, false, examples);
        components["responses"][format!("Error{status}")] = response;
    }
    components["examples"] = examples.components();
    problems::describe_members(&mut components["schemas"]["Problem"]["properties"]);
    for (name, schema) in members(&mut components["schemas"]) {
        if WARNED.contains(&name.as_str()) {
            describe_warnings(schema);
        }
    }
}

fn complete_responses(method: &Method, path: &str, operation: &mut Value, examples: &Examples) {
    let is_keyed = role_needed(method, path).is_some();
    let mut parameters =
        operation.get("parameters").and_then(Value::as_array).into_iter().flatten();
    let is_replayed = parameters.any(|parameter| parameter["name"] == "Idempotency-Key");
    let is_stored = operation["tags"][0] != "Service" || matches!(path, "/halt" | "/resume");
    if !is_keyed {
        operation["security"] = json!([]);
    }

    let responses = &mut operation["responses"];
    for (status, response) in members(responses) {
        complete_response(status, response, is_replayed, examples);
    }
    for (status, scope, _) in problems::SHARED {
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

fn complete_response(status: &str, response: &mut Value, is_replayed: bool, examples: &Examples) {
    let is_success = status.starts_with('2');
    if !is_success {
        examples.complete(status, response);
    }
    let body = response.pointer("/content/application~1json/schema").and_then(schema_name);
    let own: &[&str] = match (status, body) {
        (_, Some("Grant")) => &["Lock-Token", "Lock-Fence"],
        (_, Some("Grants")) => &["Lock-Token"],
        (_, Some("StockView")) => &["ETag"],
        (_, Some("Reservation")) => &["ETag"],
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

/// `Warned` adds this member to any answer, so the answers' own types do not declare it.
fn describe_warnings(schema: &mut Value) {
    let object = match schema.get_mut("allOf") {
        Some(Value::Array(parts)) => parts.iter_mut().find(|part| part.get("$ref").is_none()),
        _ => Some(schema),
    };
    if let Some(properties) = object.and_then(|object| object.get_mut("properties")) {
        properties["warnings"] = json!({
            "type": "array",
            "items": {"type": "string"},
            "description": "Only in the answer to a change whose input was legal, but is probably a mistake.",
        });
    }
}

fn add_sentence(described: &mut Value, separator: &str, sentence: &str) {
    described["description"] = match described["description"].as_str() {
        Some(text) => format!("{}.{separator}{sentence}", text.trim_end_matches('.')).into(),
        None => sentence.into(),
    };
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
