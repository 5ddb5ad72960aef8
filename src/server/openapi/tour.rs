//! Makes the examples one story, which `tour.toml` tells.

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
    /// The operation whose `id` is the one in this operation's answer.
    gives_id_to: Option<String>,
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
        if let Some(target) = self.gives_id_to {
            let link = json!({"operationId": target, "parameters": {"id": "$response.body#/id"}});
            let responses = members(&mut operation["responses"]);
            for (_, response) in responses.filter(|(status, _)| status.starts_with('2')) {
                response["links"][&target] = link.clone();
            }
        }
    }
}
