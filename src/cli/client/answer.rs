//! An answer that `--json` may print.

use std::ops::Deref;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A typed answer, which is written back as the service sent it, with any fields that are unknown here.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Answer<T> {
    pub json: Value,
    #[serde(skip)]
    pub value: T,
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Answer<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        Ok(Self { value: T::deserialize(&json).map_err(D::Error::custom)?, json })
    }
}

impl<T> Deref for Answer<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// The elements of a list in an answer's JSON.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
