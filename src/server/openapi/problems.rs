//! What the document says about errors.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{add_sentence, reference};

/// Which operations can give an error.
#[derive(Clone, Copy)]
pub enum Scope {
    All,
    Keyed,
    Stored,
    Named,
    Changes,
    Replayed,
}

pub const SHARED: [(&str, Scope, &str); 11] = [
    (
        "400",
        Scope::Stored,
        "`invalid_request`: `field` says which input is wrong, and `detail` what is accepted.",
    ),
    ("401", Scope::Keyed, "`unauthenticated`: no valid API key. In Swagger UI, press Authorize."),
    (
        "403",
        Scope::All,
        "`forbidden`: the key, the `Origin` or the `Host` is not allowed to do this.",
    ),
    ("404", Scope::Named, "`not_found`: the name is empty, or is not percent-encoded."),
    ("408", Scope::Changes, "`request_timeout`: the body came too slowly."),
    ("413", Scope::Changes, "`too_large`: the body is over 1 MiB."),
    (
        "422",
        Scope::Replayed,
        "`idempotency_mismatch`: this `Idempotency-Key` was used with other fields.",
    ),
    ("429", Scope::All, "`overloaded`: a limit is reached."),
    ("431", Scope::All, "`too_large`: the URL and headers are over 16 KiB."),
    (
        "503",
        Scope::Stored,
        "`store_unavailable`, `shutting_down`, or for a grant or a sale `store_halted`: certainly not applied.",
    ),
    (
        "504",
        Scope::Changes,
        "`outcome_unknown`: may have been applied. Repeat it with the same token or key.",
    ),
];

/// The contents of `problems.toml`: an example for each status and code.
#[derive(Deserialize)]
pub struct Examples(BTreeMap<String, BTreeMap<String, Example>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Example {
    detail: String,
    /// A JSON object, since TOML has no null.
    members: Option<String>,
    remedy: Option<String>,
}

impl Examples {
    pub fn load() -> Self {
        toml::from_str(include_str!("problems.toml")).expect("the examples are well formed")
    }

    /// Gives an error response the example and the remedy of each code that its description names.
    pub fn complete(&self, status: &str, response: &mut Value) {
        let description = response["description"].as_str().unwrap_or_default().to_owned();
        let of_status = self.0.get(status).into_iter().flatten();
        let mut named: Vec<_> = of_status
            .filter_map(|(code, it)| Some((description.find(&format!("`{code}`"))?, code, it)))
            .collect();
        named.sort_by_key(|(position, ..)| *position);

        let mut content = json!({"schema": reference("schemas", "Problem")});
        for (_, code, example) in named {
            content["examples"][code] = reference("examples", &example_name(status, code));
            if let Some(remedy) = &example.remedy {
                add_sentence(response, " ", remedy);
            }
        }
        response["content"] = json!({"application/problem+json": content});
    }

    pub fn components(&self) -> Value {
        let mut components = json!({});
        for (status, examples) in &self.0 {
            for (code, example) in examples {
                components[example_name(status, code)]["value"] = example.body(status, code);
            }
        }
        components
    }
}

/// Two statuses share the code `too_large`, so an example's name has both.
fn example_name(status: &str, code: &str) -> String {
    format!("{status}_{code}")
}

impl Example {
    fn body(&self, status: &str, code: &str) -> Value {
        let status: StatusCode = status.parse().expect("an example is under a status");
        let mut body = json!({
            "type": "about:blank",
            "title": status.canonical_reason(),
            "status": status.as_u16(),
            "code": code,
            "detail": self.detail,
        });
        let members: Map<String, Value> =
            serde_json::from_str(self.members.as_deref().unwrap_or("{}"))
                .expect("an example's members are a JSON object");
        for (name, value) in members {
            body[name] = value;
        }
        body
    }
}

/// The members that some codes add, which `ProblemBody` holds as a plain map.
pub fn describe_members(properties: &mut Value) {
    let (text, count) = (json!({"type": "string"}), json!({"type": "integer", "format": "int64"}));
    let texts = json!({"type": "array", "items": text});
    let instant = json!({"type": "string", "format": "date-time"});
    let shortages = json!({"type": "array", "items": {
        "type": "object",
        "required": ["sku", "available", "requested"],
        "properties": {"sku": text, "available": count, "requested": count},
    }});
    for (name, schema, description) in [
        ("field", &text, "The input at fault, such as `items[2].amount`."),
        (
            "lock",
            &reference("schemas", "LockView"),
            "With `lock_busy`: who holds it and who waits.",
        ),
        ("lost", &texts, "With `not_held` of a multi-lock or of stock: the names not held."),
        ("latest", &count, "With `outdated`: the highest `sequence` that waits or was granted."),
        (
            "latest_owner",
            &json!({"type": ["string", "null"]}),
            "With `outdated`: the `owner` that has `latest`, if known.",
        ),
        (
            "freezes",
            &json!({"type": "array", "items": reference("schemas", "Freeze")}),
            "With `several_freezes`: those of the prefix.",
        ),
        ("prefix", &text, "With `frozen`: the prefix of the freeze."),
        ("reason", &text, "With `frozen`: why it was set."),
        ("expires_at", &instant, "With `frozen`: when it ends."),
        ("sku", &text, "The SKU that the refusal is about; the first, if there are several."),
        ("skus", &texts, "With a refusal of several lines: every SKU with this fault."),
        ("available", &count, "With `insufficient_stock`: the units that can be taken."),
        ("requested", &count, "With `insufficient_stock`: the units that were asked for."),
        ("short", &shortages, "With `insufficient_stock`: every line that cannot be served."),
        ("line", &count, "With a refusal of a request with `items`: the index of `sku`'s line."),
        ("per_buyer", &count, "With `buyer_limit`: the SKU's cap."),
        ("allowance", &count, "With `buyer_limit`: the units that this buyer may still take."),
        ("reserved", &count, "With `below_reserved`: the units that are reserved."),
        ("refundable", &count, "With `over_refund`: the units that are left to refund."),
        ("state", &text, "With `already_settled` and `over_refund`: the reservation's state."),
        ("latch", &reference("schemas", "LatchView"), "With `latch_closed`: the latch."),
    ] {
        properties[name] = schema.clone();
        properties[name]["description"] = description.into();
    }
}
