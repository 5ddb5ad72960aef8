//! What a request is about, so that an answer about anything else is not believed.
//!
//! A faulty proxy or cache can hand one caller the answer that was meant for another.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use reqwest::{Method, Request};
use serde_json::Value;
use url::Url;

use super::items;

pub enum Subject {
    /// The answer's `field` is `name`. Some deletions are answered without a body.
    One { field: &'static str, name: String, may_be_empty: bool },
    /// The answer's `list` has these `names` in `field`, and no others.
    Several { list: &'static str, field: &'static str, names: BTreeSet<String> },
    /// Every event of the answer is of this lock, or of a freeze on a prefix of it.
    EventsOf(String),
    /// Every item of the answer that has a SKU has one of these, if there are any.
    Skus(BTreeSet<String>),
}

impl Subject {
    pub fn of(request: &Request, base: &Url) -> Self {
        let path = request.url().path().strip_prefix(base.path().trim_end_matches('/'));
        let segments: Vec<&str> = path.unwrap_or_default().split('/').skip(1).collect();
        let method = request.method();
        let one = |field, name| Self::One {
            field,
            name: percent_decode_str(name).decode_utf8_lossy().into(),
            may_be_empty: method == Method::DELETE && field != "id",
        };
        let body = || -> Value {
            let bytes = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
            serde_json::from_slice(bytes).unwrap_or_default()
        };
        match segments[..] {
            ["locks", _, "waiters"] => Self::Skus(BTreeSet::new()),
            ["locks" | "pools" | "latches", name, ..] => one("name", name),
            ["stock", sku, ..] => one("sku", sku),
            ["reservations", id, ..] => one("id", id),
            ["freezes", prefix] => one("prefix", prefix),
            ["multi-locks", ..] => {
                Self::Several { list: "locks", field: "name", names: names(&body()["names"], "") }
            }
            ["stock" | "stock-adjustments"] if method != Method::GET => {
                Self::Several { list: "items", field: "sku", names: names(&body()["items"], "sku") }
            }
            ["events"] => match request.url().query_pairs().find(|(key, _)| key == "name") {
                Some((_, name)) => Self::EventsOf(name.into()),
                None => Self::Skus(BTreeSet::new()),
            },
            _ => {
                let query = request.url().query_pairs().into_owned();
                Self::Skus(query.filter(|(key, _)| key == "sku").map(|(_, sku)| sku).collect())
            }
        }
    }

    /// Whether a success is about this subject. One without a body is given as `{}`.
    pub fn fits(&self, answer: &Value) -> bool {
        match self {
            Self::One { field, name, may_be_empty } => {
                answer[field] == *name
                    || *may_be_empty && answer.as_object().is_some_and(|it| it.is_empty())
            }
            Self::Several { list, field, names: asked } => names(&answer[list], field) == *asked,
            Self::EventsOf(name) => items(&answer["items"]).iter().all(|event| {
                let is_freeze = event["type"] == "frozen" || event["type"] == "lifted";
                event["name"]
                    .as_str()
                    .is_some_and(|its| its == name || is_freeze && name.starts_with(its))
            }),
            Self::Skus(asked) => {
                asked.is_empty() || names(&answer["items"], "sku").is_subset(asked)
            }
        }
    }

    /// Whether a refusal with these members may be about this subject. Many refusals name nothing.
    pub fn fits_refusal(&self, problem: &Value) -> bool {
        let named = |field: &str| match field {
            "name" => problem["lock"]["name"].as_str().or(problem["latch"]["name"].as_str()),
            "sku" => problem["sku"].as_str(),
            _ => None,
        };
        match self {
            Self::One { field, name, .. } => {
                let frozen = problem["prefix"].as_str().unwrap_or_default();
                named(field).is_none_or(|it| it == name) && name.starts_with(frozen)
            }
            Self::Several { field, names, .. } => named(field).is_none_or(|it| names.contains(it)),
            Self::EventsOf(_) | Self::Skus(_) => true,
        }
    }
}

/// The strings in `list`, or those in the `field` of its objects.
fn names(list: &Value, field: &str) -> BTreeSet<String> {
    let texts = items(list).iter().filter_map(|item| item.get(field).unwrap_or(item).as_str());
    texts.map(String::from).collect()
}
