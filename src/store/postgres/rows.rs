//! The SQL that reads and writes `lockstock_entries`. Each statement serves any number of keys.

use futures_util::future::try_join_all;
use tokio_postgres::types::Type;

use super::transaction::{Statement, Transaction};
use super::working_set::{Miss, Row, Write};
use crate::store::StoreError;
use crate::store::hosted::{ALL_STRINGS, Bytes, Entry, Span};

/// Expired strings that one statement deletes.
const PURGED_AT_ONCE: i64 = 2000;

/// With a limit of 1, it finds the entry `first` or nothing.
const FETCH_ENTRIES: &str = "
    SELECT miss, found.* FROM unnest($1, $2, $3, $4) AS asked (miss, key, first, most),
    LATERAL (SELECT member, value, score, expires_ms, kind = 'string' FROM lockstock_entries
             WHERE key = asked.key AND member >= first ORDER BY member LIMIT most) AS found
    WHERE most > 1 OR member = first";

const FETCH_STRING_KEYS: &str = "
    SELECT miss, found.* FROM unnest($1, $2, $3, $4, $5, $6, $7) AS asked (miss, a, b, first, c, last, most),
    LATERAL (SELECT key, NULL::bytea, 0::bigint, NULL::bigint, false FROM lockstock_entries
             WHERE key >= first AND key < last AND kind = 'string' ORDER BY key LIMIT most) AS found";

macro_rules! fetch_members {
    ($direction:literal) => {
        concat!(
            "SELECT miss, found.* FROM unnest($1, $2, $3, $4, $5, $6, $7)
                 AS asked (miss, key, start_score, start_member, end_score, end_member, most),
             LATERAL (SELECT member, NULL::bytea, score, NULL::bigint, false FROM lockstock_entries
                      WHERE key = asked.key AND score IS NOT NULL
                          AND score BETWEEN start_score AND end_score
                          AND (score, member) >= (start_score, start_member)
                          AND (score, member) < (end_score, end_member)
                      ORDER BY score ", $direction, ", member ", $direction, " LIMIT most) AS found"
        )
    };
}

const REMOVE_KEYS: &str = "DELETE FROM lockstock_entries WHERE key = ANY($1)";

const REMOVE_ENTRIES: &str = "
    DELETE FROM lockstock_entries AS entries USING unnest($1, $2) AS removed (key, member)
    WHERE entries.key = removed.key AND entries.member = removed.member";

const SET_ENTRIES: &str = "
    INSERT INTO lockstock_entries SELECT * FROM unnest($1, $2, $3, $4, $5, $6)
    ON CONFLICT (key, member) DO UPDATE
    SET value = excluded.value, score = excluded.score, expires_ms = excluded.expires_ms, kind = excluded.kind";

/// It deletes from any shard without its lock, since an expired string already reads as absent.
const PURGE: &str = "
    DELETE FROM lockstock_entries WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM lockstock_entries WHERE expires_ms < $1
        ORDER BY expires_ms LIMIT $2 FOR UPDATE SKIP LOCKED))";

/// Fetches the rows of each miss, in one round trip.
pub async fn fetch(
    transaction: &Transaction,
    misses: &[&(Bytes, Miss)],
) -> Result<Vec<Vec<Row>>, StoreError> {
    let statements = [
        entries(misses),
        members(misses, fetch_members!("ASC"), |key, span| key != ALL_STRINGS && !span.is_reversed),
        members(misses, fetch_members!("DESC"), |_, span| span.is_reversed),
        members(misses, FETCH_STRING_KEYS, |key, _| key == ALL_STRINGS),
    ];
    let client = transaction.client();
    let queries = statements
        .iter()
        .flatten()
        .map(async |statement| client.query_typed(statement.sql, &statement.borrowed()).await);
    let mut found = vec![Vec::new(); misses.len()];
    for row in transaction.server.ask(try_join_all(queries)).await?.iter().flatten() {
        let entry = match (row.get(2), row.get(3), row.get(5)) {
            (Some(value), _, true) => Entry::String { value, expires_ms: row.get(4) },
            (Some(value), _, false) => Entry::Field(value),
            (None, score, _) => Entry::Score(Option::unwrap_or_default(score)),
        };
        found[row.get::<_, i32>(0) as usize].push((row.get(1), entry));
    }
    Ok(found)
}

fn entries<'a>(misses: &[&'a (Bytes, Miss)]) -> Option<Statement<'a>> {
    let asked = misses.iter().zip(0i32..).filter_map(|((key, miss), index)| match miss {
        Miss::Entry(member) => Some((index, key, &member[..], 1)),
        Miss::Start(limit) => Some((index, key, &[][..], *limit as i64)),
        Miss::Members(_) => None,
    });
    let (indexes, keys, firsts, limits): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = asked.collect();
    (!keys.is_empty()).then(|| {
        Statement::new(FETCH_ENTRIES)
            .with(indexes, Type::INT4_ARRAY)
            .with(keys, Type::BYTEA_ARRAY)
            .with(firsts, Type::BYTEA_ARRAY)
            .with(limits, Type::INT8_ARRAY)
    })
}

fn members<'a>(
    misses: &[&'a (Bytes, Miss)],
    sql: &'static str,
    is_for: fn(&[u8], &Span) -> bool,
) -> Option<Statement<'a>> {
    let asked = misses.iter().zip(0i32..).filter_map(|((key, miss), index)| match miss {
        Miss::Members(span @ Span { start, end, limit, .. }) if is_for(key, span) => {
            let limit = i64::try_from(*limit).unwrap_or(i64::MAX);
            Some((index, key, (start.0, &start.1), (end.0, &end.1), limit))
        }
        _ => None,
    });
    type Bounds<'a> = (Vec<i64>, Vec<&'a Bytes>);
    let (indexes, keys, starts, ends, limits): (Vec<_>, Vec<_>, Bounds, Bounds, Vec<_>) =
        asked.collect();
    (!keys.is_empty()).then(|| {
        Statement::new(sql)
            .with(indexes, Type::INT4_ARRAY)
            .with(keys, Type::BYTEA_ARRAY)
            .with(starts.0, Type::INT8_ARRAY)
            .with(starts.1, Type::BYTEA_ARRAY)
            .with(ends.0, Type::INT8_ARRAY)
            .with(ends.1, Type::BYTEA_ARRAY)
            .with(limits, Type::INT8_ARRAY)
    })
}

/// The statements that make these writes, in the order in which they must run.
pub fn store<'a>(writes: impl Iterator<Item = (&'a [u8], Write<'a>)>) -> Vec<Statement<'a>> {
    let (mut removed_keys, mut removed, mut set) = (Vec::new(), Vec::new(), Vec::new());
    for (key, write) in writes {
        match write {
            Write::RemoveKey => removed_keys.push(key),
            Write::Remove(member) => removed.push((key, member)),
            Write::Set(member, Entry::String { value, expires_ms }) => {
                set.push((key, member, Some(value), None, *expires_ms, "string"));
            }
            Write::Set(field, Entry::Field(value)) => {
                set.push((key, field, Some(value), None, None, "hash"));
            }
            Write::Set(member, Entry::Score(score)) => {
                set.push((key, member, None, Some(*score), None, "set"));
            }
        }
    }
    let mut statements = Vec::new();
    if !removed_keys.is_empty() {
        statements.push(Statement::new(REMOVE_KEYS).with(removed_keys, Type::BYTEA_ARRAY));
    }
    if !removed.is_empty() {
        let (keys, members): (Vec<_>, Vec<_>) = removed.into_iter().unzip();
        let statement = Statement::new(REMOVE_ENTRIES);
        statements.push(statement.with(keys, Type::BYTEA_ARRAY).with(members, Type::BYTEA_ARRAY));
    }
    if !set.is_empty() {
        type Columns<A, B, C, D, E> = (Vec<A>, Vec<A>, Vec<B>, Vec<C>, Vec<D>, Vec<E>);
        let (keys, members, values, scores, expiries, kinds): Columns<_, _, _, _, _> =
            set.into_iter().collect();
        let statement = Statement::new(SET_ENTRIES)
            .with(keys, Type::BYTEA_ARRAY)
            .with(members, Type::BYTEA_ARRAY)
            .with(values, Type::BYTEA_ARRAY)
            .with(scores, Type::INT8_ARRAY)
            .with(expiries, Type::INT8_ARRAY)
            .with(kinds, Type::TEXT_ARRAY);
        statements.push(statement);
    }
    statements
}

/// It must be a transaction's last write. It waits for no row, so it cannot be part of a deadlock.
pub fn purge(before_ms: i64) -> Statement<'static> {
    Statement::new(PURGE).with(before_ms, Type::INT8).with(PURGED_AT_ONCE, Type::INT8)
}
