//! What a script answered: a word, then values that the caller takes in order.

use redis::Value;

use super::{Identity, StoreError};

#[derive(Debug)]
pub struct Reply {
    tag: String,
    values: std::vec::IntoIter<Value>,
    /// The store's clock when the script ran.
    pub now_ms: u64,
}

fn text(value: Value) -> Option<String> {
    match value {
        Value::BulkString(bytes) => String::from_utf8(bytes).ok(),
        _ => None,
    }
}

impl Reply {
    fn new(values: Vec<Value>, now_ms: u64) -> Result<Self, StoreError> {
        let mut values = values.into_iter();
        let tag = values.next().and_then(text).ok_or_else(Self::malformed)?;
        Ok(Self { tag, values, now_ms })
    }

    pub fn tag(&self) -> &str {
        &self.tag
    }

    pub fn is_replay(&self) -> bool {
        self.tag == "replayed"
    }

    pub fn is_success(&self) -> bool {
        self.tag == "ok" || self.is_replay()
    }

    pub fn text(&mut self) -> Result<String, StoreError> {
        self.values.next().and_then(text).ok_or_else(Self::malformed)
    }

    pub fn number(&mut self) -> Result<u64, StoreError> {
        let number = match self.values.next() {
            Some(Value::Int(number)) => number.try_into().ok(),
            other => other.and_then(text).and_then(|digits| digits.parse().ok()),
        };
        number.ok_or_else(Self::malformed)
    }

    /// Reads all that is left, each item with `read`.
    pub fn rest<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let mut items = Vec::new();
        while self.values.len() > 0 {
            items.push(read(self)?);
        }
        Ok(items)
    }

    /// Splits a record of the scripts into exactly `N` parts; the last takes the rest.
    pub fn parts<const N: usize>(record: &str, separator: char) -> Result<[&str; N], StoreError> {
        let mut parts = record.splitn(N, [separator]);
        let found: [_; N] = std::array::from_fn(|_| parts.next());
        found[N - 1].map(|_| found.map(Option::unwrap_or_default)).ok_or_else(Self::malformed)
    }

    pub fn digits(part: &str) -> Result<u64, StoreError> {
        part.parse().map_err(|_| Self::malformed())
    }

    pub fn malformed() -> StoreError {
        StoreError::Unknown("it holds data that this release cannot read".into())
    }
}

/// The reply to one run of a script, as `lua/lib/batch.lua` writes it.
pub(super) enum Run {
    /// One outcome for each call.
    Ran { now_ms: u64, outcomes: Vec<Result<Reply, StoreError>> },
    /// It arrived after its deadline and did nothing.
    Late { now_ms: u64 },
}

impl Run {
    /// Also delivers the notices that the run had for this instance.
    pub fn read(value: Value, identity: &Identity) -> Result<Self, StoreError> {
        let Value::Array(values) = value else { return Err(Reply::malformed()) };
        let mut run = Reply::new(values, 0)?;
        let now_ms = run.number()?;
        match run.tag() {
            "ran" => {}
            "late" => return Ok(Self::Late { now_ms }),
            _ => {
                return Err(StoreError::Refused(format!(
                    "its data has format version {}, which is newer than this release reads: \
                     upgrade Lockstock",
                    run.text()?
                )));
            }
        }
        identity.notices.deliver(&run.text()?);
        let outcomes = run.rest(|run| {
            let count = run.number()? as usize;
            Ok(Self::outcome(Reply::new(run.values.by_ref().take(count).collect(), now_ms)?))
        })?;
        Ok(Self::Ran { now_ms, outcomes })
    }

    fn outcome(mut reply: Reply) -> Result<Reply, StoreError> {
        let failure = match reply.tag() {
            "failed" => StoreError::Unavailable,
            "failed_midway" => StoreError::Unknown,
            _ => return Ok(reply),
        };
        let why = reply.text()?;
        tracing::error!(error = why, "a script failed: were its keys changed by another program?");
        Err(failure(format!("a script failed: {why}")))
    }
}
