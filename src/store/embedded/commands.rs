//! The Redis commands that the scripts use, served from SQLite.
//!
//! Only the forms below exist; any other is an error, which the API tests would meet. The scripts
//! never use one key as two types, give only whole scores, and let only strings expire.

use redis::Value;
use rusqlite::{Connection, OptionalExtension, Params, Row};

#[derive(Debug)]
pub enum Error {
    /// The script's own fault, which it may catch.
    Usage,
    /// The file failed; the whole transaction must go.
    Database(rusqlite::Error),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error)
    }
}

type Result<T> = std::result::Result<T, Error>;

pub struct Data {
    pub database: Connection,
    pub now_us: u64,
    /// Messages to deliver once the transaction is on disk.
    pub published: Vec<Vec<u8>>,
}

impl Data {
    pub fn execute(&mut self, command: &[&[u8]]) -> Result<Value> {
        let now_ms = self.now_ms();
        Ok(match *command {
            [b"TIME"] => {
                let parts = [self.now_us / 1_000_000, self.now_us % 1_000_000];
                Value::Array(parts.map(digits).into())
            }
            [b"PUBLISH", _channel, message] => {
                self.published.push(message.into());
                Value::Int(0)
            }
            [b"GET", key] => self.one(
                "SELECT value FROM strings WHERE key = ? AND ifnull(expires_ms >= ?, true)",
                (key, now_ms),
            )?,
            [b"SET", key, value] => self.set(key, value, None)?,
            [b"SET", key, value, b"PXAT", at] => self.set(key, value, Some(integer(at)?))?,
            [b"UNLINK", key] => {
                let removed = self.change(
                    "DELETE FROM strings WHERE key = ? AND ifnull(expires_ms >= ?, true)",
                    (key, now_ms),
                )? + self.change("DELETE FROM hashes WHERE key = ?", [key])?
                    + self.change("DELETE FROM sorted_sets WHERE key = ?", [key])?;
                Value::Int(removed.min(1))
            }
            [b"HGET", key, field] => self.field(key, field)?,
            [b"HMGET", key, ref fields @ ..] if !fields.is_empty() => Value::Array(
                fields.iter().map(|field| self.field(key, field)).collect::<Result<_>>()?,
            ),
            [b"HSET", key, ref pairs @ ..] if !pairs.is_empty() && pairs.len() % 2 == 0 => {
                let upsert = |pair: &[&[u8]]| {
                    self.upsert(
                        "INSERT OR IGNORE INTO hashes VALUES (?1, ?2, ?3)",
                        "UPDATE hashes SET value = ?3 WHERE key = ?1 AND field = ?2",
                        (key, pair[0], pair[1]),
                    )
                };
                Value::Int(pairs.chunks(2).map(upsert).sum::<Result<_>>()?)
            }
            [b"HDEL", key, field] => Value::Int(
                self.change("DELETE FROM hashes WHERE key = ? AND field = ?", (key, field))?,
            ),
            [b"ZADD", key, score, member] => Value::Int(self.upsert(
                "INSERT OR IGNORE INTO sorted_sets VALUES (?1, ?2, ?3)",
                "UPDATE sorted_sets SET score = ?3 WHERE key = ?1 AND member = ?2",
                (key, member, integer(score)?),
            )?),
            [b"ZREM", key, ref members @ ..] if !members.is_empty() => {
                let sql = "DELETE FROM sorted_sets WHERE key = ? AND member = ?";
                let remove = |member| self.change(sql, (key, member));
                Value::Int(members.iter().map(remove).sum::<Result<_>>()?)
            }
            [b"ZSCORE", key, member] => self.one(
                "SELECT CAST(score AS BLOB) FROM sorted_sets WHERE key = ? AND member = ?",
                (key, member),
            )?,
            [b"ZRANGE", key, first, last] => self.by_rank(key, first, last, 1)?,
            [b"ZRANGE", key, first, last, b"WITHSCORES"] => self.by_rank(key, first, last, 2)?,
            [b"ZRANGEBYSCORE", key, min, max, b"LIMIT", b"0", count] => self.rows(
                "SELECT member FROM sorted_sets WHERE key = ? AND score BETWEEN ? AND ?
                 ORDER BY score, member LIMIT ?",
                (key, integer(min)?, integer(max)?, integer(count)?),
                1,
            )?,
            [
                b"ZRANGEBYLEX",
                key,
                [kind @ (b'[' | b'('), min @ ..],
                [b'(', max @ ..],
                b"LIMIT",
                b"0",
                count,
            ] => {
                // Appending a zero byte gives the very next string.
                let min = [min, if *kind == b'(' { b"\0" } else { b"" }].concat();
                self.rows(
                    "SELECT member FROM sorted_sets WHERE key = ? AND member >= ? AND member < ?
                     ORDER BY member LIMIT ?",
                    (key, min, max, integer(count)?),
                    1,
                )?
            }
            _ => return Err(Error::Usage),
        })
    }

    /// Deletes up to `most` strings that have expired.
    pub fn purge(&self, most: usize) -> rusqlite::Result<usize> {
        let sql = "DELETE FROM strings WHERE key IN
                   (SELECT key FROM strings WHERE expires_ms < ? LIMIT ?)";
        self.database.prepare_cached(sql)?.execute((self.now_ms(), most as i64))
    }

    fn now_ms(&self) -> i64 {
        (self.now_us / 1000) as i64
    }

    fn set(&self, key: &[u8], value: &[u8], expires_ms: Option<i64>) -> Result<Value> {
        self.change("REPLACE INTO strings VALUES (?, ?, ?)", (key, value, expires_ms))?;
        Ok(Value::Okay)
    }

    fn field(&self, key: &[u8], field: &[u8]) -> Result<Value> {
        self.one("SELECT value FROM hashes WHERE key = ? AND field = ?", (key, field))
    }

    fn by_rank(&self, key: &[u8], first: &[u8], last: &[u8], columns: usize) -> Result<Value> {
        let (first, last) = (integer(first)?, integer(last)?);
        if first < 0 || last < 0 {
            return Err(Error::Usage);
        }
        self.rows(
            "SELECT member, CAST(score AS BLOB) FROM sorted_sets WHERE key = ?
             ORDER BY score, member LIMIT ? OFFSET ?",
            (key, (last - first + 1).max(0), first),
            columns,
        )
    }

    /// 1 if the row is new, else 0.
    fn upsert(&self, insert: &str, update: &str, row: impl Params + Copy) -> Result<i64> {
        let added = self.change(insert, row)?;
        if added == 0 {
            self.change(update, row)?;
        }
        Ok(added)
    }

    fn change(&self, sql: &str, params: impl Params) -> Result<i64> {
        Ok(self.database.prepare_cached(sql)?.execute(params)? as i64)
    }

    fn one(&self, sql: &str, params: impl Params) -> Result<Value> {
        let found = self.database.prepare_cached(sql)?.query_row(params, |row| bytes(row, 0));
        Ok(found.optional()?.unwrap_or(Value::Nil))
    }

    fn rows(&self, sql: &str, params: impl Params, columns: usize) -> Result<Value> {
        let mut statement = self.database.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        let mut values = Vec::new();
        while let Some(row) = rows.next()? {
            for column in 0..columns {
                values.push(bytes(row, column)?);
            }
        }
        Ok(Value::Array(values))
    }
}

fn bytes(row: &Row, column: usize) -> rusqlite::Result<Value> {
    row.get(column).map(Value::BulkString)
}

fn digits(number: u64) -> Value {
    Value::BulkString(number.to_string().into_bytes())
}

fn integer(text: &[u8]) -> Result<i64> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(Error::Usage)
}
