//! An answer, with assertions that show all of it when they fail.

use std::fmt;
use std::ops::Index;

use reqwest::header::HeaderMap;

use super::Value;

/// Indexing reads the JSON body: `reply["holders"][0]["owner"]`.
#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// `Null` if the body is not JSON.
    pub json: Value,
}

impl Reply {
    pub(super) async fn read(response: reqwest::Response) -> reqwest::Result<Self> {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text })
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.expect(200)
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert!(self.status == status, "expected {status}, got {self:?}");
        self
    }

    /// Asserts a well-formed problem document with this status and code.
    #[track_caller]
    pub fn problem(self, status: u16, code: &str) -> Self {
        assert!(
            self.status == status && self["code"] == code,
            "expected {status} {code}, got {self:?}"
        );
        assert_eq!(self.header("content-type"), Some("application/problem+json"), "{self:?}");
        assert!(self["status"] == status && !self.str("detail").is_empty(), "{self:?}");
        self
    }

    /// Asserts a 400 whose detail holds each of these words.
    #[track_caller]
    pub fn invalid(self, words: &[&str]) -> Self {
        let reply = self.problem(400, "invalid_request");
        for word in words {
            assert!(
                reply.str("detail").contains(word),
                "the detail does not say {word:?}: {reply:?}"
            );
        }
        reply
    }

    /// Asserts that the body has these fields, at any depth. Arrays must have the same length.
    #[track_caller]
    pub fn has(self, expected: Value) -> Self {
        assert!(contains(&self.json, &expected), "expected {expected}, got {self:?}");
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn str(&self, field: &str) -> &str {
        let Some(text) = self[field].as_str() else { panic!("no text {field} in {self:?}") };
        text
    }

    #[track_caller]
    pub fn int(&self, field: &str) -> i64 {
        let Some(number) = self[field].as_i64() else { panic!("no integer {field} in {self:?}") };
        number
    }

    /// One field of each element of an array: `view.each("waiters", "owner") == ["a", "b"]`.
    #[track_caller]
    pub fn each(&self, array: &str, field: &str) -> Vec<Value> {
        let Some(items) = self[array].as_array() else { panic!("no array {array} in {self:?}") };
        items.iter().map(|item| item[field].clone()).collect()
    }
}

fn contains(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected
            .iter()
            .all(|(name, value)| actual.get(name).is_some_and(|found| contains(found, value))),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(found, value)| contains(found, value))
        }
        _ => actual == expected,
    }
}

impl Index<&str> for Reply {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.json[field]
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:.2000}", self.status, self.text)
    }
}
