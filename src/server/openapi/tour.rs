//! Makes the examples one story, which `tour.toml` tells.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{add_sentence, members};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    tag: Option<String>,
    note: Option<String>,
    #[serde(default)]
    parameters: Map<String, Value>,
    body: Option<Value>,
    gives: Option<Links>,
}

/// What other operations take from this one's answer.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Links {
    /// Their operation ids.
    to: Vec<String>,
    /// Each of their parameters, with the field of the answer that fills it.
    parameters: BTreeMap<String, String>,
}

/// A document groups operations by path, so each one's place in the tour is stated as `x-order`.
pub fn arrange(paths: &mut Value) {
    let tour: Map<String, Value> =
        toml::from_str(include_str!("tour.toml")).expect("the tour is TOML");
    for (place, (label, step)) in tour.into_iter().enumerate() {
        let (method, path) = label.split_once(' ').expect("a step is a method and a path");
        let step: Step = serde_json::from_value(step).expect("a step has only known fields");
        if let Some(operation) =
            paths.get_mut(path).and_then(|it| it.get_mut(method.to_lowercase()))
        {
            operation["x-order"] = place.into();
            step.apply(operation);
        }
    }
}

impl Step {
    fn apply(self, operation: &mut Value) {
        if let Some(tag) = self.tag {
            operation["tags"] = json!([tag]);
        }
        if let Some(note) = self.note {
            add_sentence(operation, "\n\n", &note);
        }
        for (name, example) in self.parameters {
            let all = operation["parameters"].as_array_mut().into_iter().flatten();
            for parameter in all.filter(|parameter| parameter["name"] == *name) {
                parameter["example"] = example.clone();
            }
        }
        if let Some(body) = self.body {
            operation["requestBody"]["content"]["application/json"]["example"] = body;
        }
        if let Some(links) = self.gives {
            let responses = members(&mut operation["responses"]);
            for (_, response) in responses.filter(|(status, _)| status.starts_with('2')) {
                links.add_to(response);
            }
        }
    }
}

impl Links {
    fn add_to(&self, response: &mut Value) {
        for target in &self.to {
            let link = &mut response["links"][target];
            link["operationId"] = json!(target);
            for (name, field) in &self.parameters {
                link["parameters"][name] = format!("$response.body#/{field}").into();
            }
        }
    }
}
