//! The Redis commands that the scripts may use. Any other form is an error.
//!
//! They answer as Redis does, which `tests/model/commands.rs` checks, with these limits:
//! - A write answers only `OK`. Counting what it changed would cost PostgreSQL a read.
//! - Scores are whole numbers, and are all 0 in a set that is read by name.
//! - Ranks are not negative.
//! - `SCAN` finds the strings that have a prefix, some of which may have expired.

use redis::Value;

use super::{ALL_STRINGS, Bytes, Change, Data, Scored, Span};
use crate::store::StoreError;

#[derive(Debug)]
pub enum Error {
    /// The script's own fault, which it may catch.
    Usage,
    Store(StoreError),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

type Result<T> = std::result::Result<T, Error>;

pub fn execute(data: &mut impl Data, now_us: u64, command: &[&[u8]]) -> Result<Value> {
    let now_ms = (now_us / 1000) as i64;
    Ok(match *command {
        [b"TIME"] => Value::Array([now_us / 1_000_000, now_us % 1_000_000].map(digits).into()),
        [b"GET", key] => string(data, key, now_ms)?,
        [b"MGET", ref keys @ ..] if !keys.is_empty() => {
            Value::Array(keys.iter().map(|key| string(data, key, now_ms)).collect::<Result<_>>()?)
        }
        [b"HGET", key, field] => text(data.field(key, field)?),
        [b"HMGET", key, ref fields @ ..] if !fields.is_empty() => {
            let values = fields.iter().map(|field| Ok(text(data.field(key, field)?)));
            Value::Array(values.collect::<Result<_>>()?)
        }
        [b"ZSCORE", key, member] => data.score(key, member)?.map_or(Value::Nil, digits),
        [b"ZRANGE", key, first, last, ref options @ ..] => {
            let (first, limit) = (number(first)?, number::<usize>(last)?.saturating_add(1));
            let (start, end) = ((i64::MIN, Bytes::new()), (i64::MAX, Bytes::new()));
            let members = data.members(key, &Span { start, end, is_reversed: false, limit })?;
            list(members.into_iter().skip(first), options)?
        }
        [b"ZRANGEBYSCORE", key, min, max, ref options @ ..] => {
            range(data, key, by_score(min, max)?, false, options)?
        }
        [b"ZREVRANGEBYSCORE", key, max, min, ref options @ ..] => {
            range(data, key, by_score(min, max)?, true, options)?
        }
        [b"ZRANGEBYLEX", key, min, max, ref options @ ..] => {
            range(data, key, by_name(min, max)?, false, options)?
        }
        [b"ZREVRANGEBYLEX", key, max, min, ref options @ ..] => {
            range(data, key, by_name(min, max)?, true, options)?
        }
        [b"SCAN", cursor, b"MATCH", pattern, b"COUNT", count, b"TYPE", b"string"] => {
            scan(data, cursor, pattern, number(count)?)?
        }
        _ => write(data, now_ms, command).map(|()| Value::Okay)?,
    })
}

fn write(data: &mut impl Data, now_ms: i64, command: &[&[u8]]) -> Result<()> {
    let are_pairs = |words: &[&[u8]]| !words.is_empty() && words.len().is_multiple_of(2);
    match *command {
        [b"SET", key, value] => data.write(key, Change::SetString { value, expires_ms: None })?,
        [b"SET", key, value, b"PXAT", at] => {
            data.write(key, Change::SetString { value, expires_ms: Some(number(at)?) })?;
        }
        [b"SET", key, value, b"KEEPTTL"] => {
            let expires_ms = data.string(key)?.and_then(|(_, at)| at).filter(|at| *at >= now_ms);
            data.write(key, Change::SetString { value, expires_ms })?;
        }
        [b"UNLINK", ref keys @ ..] if !keys.is_empty() => {
            keys.iter().try_for_each(|key| data.write(key, Change::RemoveKey))?;
        }
        [b"HSET", key, ref pairs @ ..] if are_pairs(pairs) => {
            for pair in pairs.chunks(2) {
                data.write(key, Change::SetField { field: pair[0], value: pair[1] })?;
            }
        }
        [b"HDEL", key, ref fields @ ..] if !fields.is_empty() => {
            fields.iter().try_for_each(|field| data.write(key, Change::RemoveField(field)))?;
        }
        [b"ZADD", key, ref pairs @ ..] if are_pairs(pairs) => {
            for pair in pairs.chunks(2) {
                data.write(key, Change::SetScore { score: number(pair[0])?, member: pair[1] })?;
            }
        }
        [b"ZREM", key, ref members @ ..] if !members.is_empty() => {
            members.iter().try_for_each(|member| data.write(key, Change::RemoveMember(member)))?;
        }
        _ => return Err(Error::Usage),
    }
    Ok(())
}

fn string(data: &mut impl Data, key: &[u8], now_ms: i64) -> Result<Value> {
    let alive =
        data.string(key)?.filter(|(_, expires_ms)| expires_ms.is_none_or(|at| at >= now_ms));
    Ok(text(alive.map(|(value, _)| value)))
}

/// The pattern has a backslash before each byte of the prefix, and then `*`. The cursor is the last key.
fn scan(data: &mut impl Data, cursor: &[u8], pattern: &[u8], limit: usize) -> Result<Value> {
    let prefix: Bytes = pattern.iter().skip(1).step_by(2).copied().collect();
    let start = if cursor == b"0" { prefix.clone() } else { [cursor, b"\0"].concat() };
    let span = Span {
        start: (0, start),
        end: (0, [&prefix[..], b"\xff"].concat()),
        is_reversed: false,
        limit,
    };
    let keys = data.members(ALL_STRINGS, &span)?;
    let cursor =
        keys.last().filter(|_| keys.len() == limit).map_or(b"0".into(), |(_, key)| key.clone());
    Ok(Value::Array(vec![Value::BulkString(cursor), list(keys, &[])?]))
}

fn range(
    data: &mut impl Data,
    key: &[u8],
    (start, end): (Scored, Scored),
    is_reversed: bool,
    options: &[&[u8]],
) -> Result<Value> {
    let ([options @ .., b"LIMIT", skipped, limit] | [b"LIMIT", skipped, limit, options @ ..]) =
        options
    else {
        return Err(Error::Usage);
    };
    let skipped: usize = number(skipped)?;
    let span = Span { start, end, is_reversed, limit: skipped + number::<usize>(limit)? };
    let is_empty = span.start >= span.end || span.limit == 0;
    let members = if is_empty { Vec::new() } else { data.members(key, &span)? };
    list(members.into_iter().skip(skipped), options)
}

fn by_score(min: &[u8], max: &[u8]) -> Result<(Scored, Scored)> {
    let bound = |word: &[u8], is_end: bool| -> Result<Scored> {
        let score = match word {
            b"-inf" => i64::MIN,
            b"+inf" => i64::MAX,
            [b'(', score @ ..] => number::<i64>(score)?.saturating_add((!is_end).into()),
            score => number::<i64>(score)?.saturating_add(is_end.into()),
        };
        Ok((score, Bytes::new()))
    };
    Ok((bound(min, false)?, bound(max, true)?))
}

fn by_name(min: &[u8], max: &[u8]) -> Result<(Scored, Scored)> {
    let bound = |word: &[u8], is_end: bool| match (word, is_end) {
        (b"-", _) => Ok((0, Bytes::new())),
        (b"+", _) => Ok((1, Bytes::new())),
        ([b'[', name @ ..], false) | ([b'(', name @ ..], true) => Ok((0, name.into())),
        // Appending a zero byte gives the very next name.
        ([b'(', name @ ..], false) | ([b'[', name @ ..], true) => Ok((0, [name, b"\0"].concat())),
        _ => Err(Error::Usage),
    };
    Ok((bound(min, false)?, bound(max, true)?))
}

fn list(members: impl IntoIterator<Item = Scored>, options: &[&[u8]]) -> Result<Value> {
    let members = members.into_iter();
    Ok(Value::Array(match options {
        [] => members.map(|(_, member)| Value::BulkString(member)).collect(),
        [b"WITHSCORES"] => {
            members.flat_map(|(score, member)| [Value::BulkString(member), digits(score)]).collect()
        }
        _ => return Err(Error::Usage),
    }))
}

fn text(value: Option<Bytes>) -> Value {
    value.map_or(Value::Nil, Value::BulkString)
}

fn digits(number: impl itoa::Integer) -> Value {
    Value::BulkString(itoa::Buffer::new().format(number).into())
}

fn number<T: std::str::FromStr>(word: &[u8]) -> Result<T> {
    str::from_utf8(word).ok().and_then(|text| text.parse().ok()).ok_or(Error::Usage)
}
