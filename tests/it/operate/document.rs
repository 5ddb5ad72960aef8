//! The served OpenAPI document, as a list of requests to make.

use crate::support::*;

pub struct Operation {
    pub method: String,
    pub path: String,
    pub spec: Value,
}

pub async fn operations(client: &Client) -> Vec<Operation> {
    let document = client.get("/openapi.json").await.ok();
    let mut all = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, spec) in methods.as_object().unwrap() {
            all.push(Operation {
                method: method.to_uppercase(),
                path: path.clone(),
                spec: spec.clone(),
            });
        }
    }
    assert!(all.len() > 30, "only {} operations are documented", all.len());
    all
}

impl Operation {
    pub fn label(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// The request that Swagger UI pre-fills, after `change` has seen each example with its name.
    pub fn example(&self, client: &Client, change: impl Fn(&str, &mut Value)) -> Call {
        let (mut path, mut query, mut headers) = (self.path.clone(), Vec::new(), Vec::new());
        for parameter in self.spec["parameters"].as_array().into_iter().flatten() {
            let Some(mut example) = parameter.get("example").cloned() else { continue };
            let name = parameter["name"].as_str().unwrap();
            change(name, &mut example);
            let text = example.as_str().map_or_else(|| example.to_string(), str::to_owned);
            match parameter["in"].as_str().unwrap() {
                "path" => path = path.replace(&format!("{{{name}}}"), &encode(&text)),
                "query" => query.push(format!("{name}={}", encode(&text))),
                _ => headers.push((name, text)),
            }
        }
        assert!(!path.contains('{'), "{} lacks an example for its path", self.label());
        let call = client.call(&self.method, format!("{path}?{}", query.join("&")));
        let call = headers.iter().fold(call, |call, (name, text)| call.header(name, text));
        let Some(body) = self.spec.get("requestBody") else { return call };
        let mut example = body["content"]["application/json"]["example"].clone();
        assert!(example.is_object(), "{} lacks an example for its body", self.label());
        visit("", &mut example, &change);
        call.json(example)
    }
}

fn visit(name: &str, value: &mut Value, change: &impl Fn(&str, &mut Value)) {
    match value {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| visit(name, field, change))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| visit(name, item, change)),
        _ => change(name, value),
    }
}
