//! Positional arguments and answers, for the scripts that do not use names yet.

use serde::Deserialize;

use super::{Idempotency, Range, Script, Shard, Store, StoreError, Success};

pub struct Call(&'static Script, Shard, Vec<String>);

impl Script {
    pub fn positional(&'static self, shard: Shard) -> Call {
        Call(self, shard, Vec::new())
    }
}

impl Call {
    pub fn text(mut self, argument: &str) -> Self {
        self.2.push(argument.into());
        self
    }

    pub fn number(self, argument: u64) -> Self {
        self.text(&argument.to_string())
    }

    pub fn optional(self, argument: Option<u64>) -> Self {
        self.text(&argument.map(|number| number.to_string()).unwrap_or_default())
    }

    pub fn word(mut self, word: &str) -> Self {
        let last = self.2.pop().unwrap_or_default();
        self.text(&format!("{last} {word}"))
    }

    pub fn numbers(self, numbers: impl IntoIterator<Item = u64>) -> Self {
        numbers.into_iter().fold(self, |call, it| call.word(&it.to_string()))
    }

    pub fn flag(self, argument: bool) -> Self {
        self.number(argument.into())
    }

    pub fn range(self, range: &Range) -> Self {
        let call = self.text(&range.after).number(range.limit as u64);
        range.prefixes.iter().fold(call, |call, prefix| call.text(prefix))
    }
}

#[derive(Clone, Default)]
pub struct Memo(String);

impl Memo {
    pub fn new(key: Option<Idempotency>) -> Self {
        let text = |it: Idempotency| format!("{} {} {}", it.record, it.fingerprint, it.window_ms);
        Self(key.map(text).unwrap_or_default())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Value {
    Number(u64),
    Text(String),
}

pub struct Reply {
    tag: String,
    values: std::vec::IntoIter<Value>,
    pub now_ms: u64,
}

impl Store {
    pub async fn run_positional(&self, call: Call) -> Result<Reply, StoreError> {
        let reply = self.run(call.0.call(call.1, &call.2)).await?;
        let values = reply.value::<Vec<Value>>()?.into_iter();
        Ok(Reply { tag: reply.name().into(), values, now_ms: reply.time.now_ms })
    }
}

impl<T> Success<T> {
    pub fn of(reply: &Reply, value: T) -> Self {
        Self { value, replayed: reply.tag == "replayed" }
    }
}

impl Reply {
    pub fn tag(&self) -> &str {
        &self.tag
    }

    pub fn is_success(&self) -> bool {
        matches!(self.tag(), "ok" | "replayed")
    }

    pub fn text(&mut self) -> Result<String, StoreError> {
        match self.values.next().ok_or_else(Self::malformed)? {
            Value::Text(text) => Ok(text),
            Value::Number(number) => Ok(number.to_string()),
        }
    }

    pub fn number(&mut self) -> Result<u64, StoreError> {
        Self::digits(&self.text()?)
    }

    pub fn rest<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        std::iter::from_fn(|| (self.values.len() > 0).then(|| read(self))).collect()
    }

    pub fn parts<const N: usize>(record: &str, separator: char) -> Result<[&str; N], StoreError> {
        record.splitn(N, separator).collect::<Vec<_>>().try_into().map_err(|_| Self::malformed())
    }

    pub fn digits(part: &str) -> Result<u64, StoreError> {
        part.parse().map_err(|_| Self::malformed())
    }

    pub fn malformed() -> StoreError {
        StoreError::Unknown("it holds data that this release cannot read".into())
    }
}
