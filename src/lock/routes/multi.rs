//! `/multi-locks`: several locks under one token.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::acquire_fields::{Plan, acquire_fields};
use super::common::{Fence, ModeField, TokenHeader};
use super::release::ReleaseFields;
use crate::api::{Grant, Grants, Hold, HoldsLeft, MultiHoldsLeft};
use crate::http::{
    Fields, Flag, Input, KeyHeader, Name, NameList, Problem, Text, Ttl, Warned, invalid_field,
};
use crate::limits::MULTI_LOCK_NAMES;
use crate::lock::request::{Options, Renewal};
use crate::lock::service::Locks;
use crate::lock::token::{Target, Token};
use crate::store::Success;

/// Sorted and distinct: callers who all take locks in one order cannot deadlock.
struct Names(Vec<Name>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let list = NameList::<{ crate::limits::FORM_FIELDS }>::deserialize(deserializer);
        let mut names = list.unwrap_or_default().0;
        names.sort();
        names.dedup();
        if (1..=MULTI_LOCK_NAMES).contains(&names.len()) {
            Ok(Self(names))
        } else {
            let rule = crate::written::NAME_RULE;
            Err(D::Error::custom(format!("must be 1 to {MULTI_LOCK_NAMES} names, each {rule}")))
        }
    }
}

/// A JSON object. A form carries it as text.
struct Fences(BTreeMap<String, Fence>);

impl<'de> Deserialize<'de> for Fences {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let text = serde_json::from_str::<String>(json).ok();
        serde_json::from_str(text.as_deref().unwrap_or(json)).map(Self).map_err(|_| {
            D::Error::custom(r#"must be an object with a fence for each name, as {"db":17}"#)
        })
    }
}

impl Names {
    /// Pairs each name with its fence. A fence for any other name is a mistake that would hide one.
    fn with(&self, fences: &Option<Fences>) -> Result<Vec<(&Name, Option<Fence>)>, Problem> {
        let mut given = fences.iter().flat_map(|fences| fences.0.keys());
        if let Some(other) = given.find(|name| !self.0.iter().any(|own| **own == ***name)) {
            let fault = format_args!("has {other:?}, which is not one of `names`");
            return Err(invalid_field("fences", fault));
        }
        let fence = |name: &str| fences.as_ref()?.0.get(name).copied();
        Ok(self.0.iter().map(|name| (name, fence(name))).collect())
    }
}

impl IntoResponse for Grants {
    fn into_response(self) -> Response {
        ([("lock-token", self.token.clone())], Json(self)).into_response()
    }
}

impl Grants {
    fn new(names: &Names, token: Token, holds: impl IntoIterator<Item = Hold>) -> Self {
        let grant = |(name, hold): (&Name, _)| Grant::new(name, &token, hold);
        Self { locks: names.0.iter().zip(holds).map(grant).collect(), token: token.as_str().into() }
    }
}

acquire_fields! {
    #[schema(example = json!({"names": ["database", "cache"], "ttl": "5m"}))]
    struct MultiAcquireRequest {
        /// Up to 64 names; one that is repeated counts once.
        #[schema(value_type = Vec<String>, min_items = 1)]
        names: Names,
    }
}

impl Fields for MultiAcquireRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.names.0.iter()
    }
}

/// Acquire several locks
///
/// All or none, taken in sorted order. Each is then an ordinary hold.
#[utoipa::path(
    post, path = "/multi-locks", tag = "Multi-locks", request_body = MultiAcquireRequest,
    params(TokenHeader, KeyHeader),
    responses(
        (status = 200, description = "All are granted.", body = Grants),
        (status = 409, description = "`lock_busy`, `frozen`, and the others of one lock. None was taken."),
        (status = 410, description = "`not_held`: a hold that this `Idempotency-Key` re-entered has ended."),
        (status = 501, description = "`unsupported`: `priority` or `sequence` under RedLock."),
    )
)]
pub async fn acquire_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<MultiAcquireRequest>,
) -> Result<Warned<Success<Grants>>, Problem> {
    let names = &input.fields.names;
    let Plan { token, acquires, wait } =
        input.fields.shared().plan(&locks, &input, &names.0, Options::default())?;
    let warnings = input.fields.shared().warnings(&input, &token).names("names", &names.0);
    let holds = locks.acquire(acquires, wait, input.caller.clone()).await?;
    let replayed = holds.iter().all(|hold| hold.replayed);
    let value = Grants::new(names, token, holds.into_iter().map(|hold| hold.value));
    Ok(warnings.attach(Success { value, replayed }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"names": ["database", "cache"]}))]
pub struct MultiRenewRequest {
    /// Up to 64 names; one that is repeated counts once.
    #[schema(value_type = Vec<String>, min_items = 1)]
    names: Names,
    /// From now: 100ms to 30d. If omitted, what each acquire asked for.
    #[schema(value_type = Option<String>)]
    ttl: Option<Ttl>,
    /// The fence of each name's hold, so that a late request cannot act on the token's next holds.
    #[schema(value_type = Option<BTreeMap<String, u64>>)]
    fences: Option<Fences>,
    /// In place of the header `Lock-Token`.
    #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
    token: Option<Token>,
}

impl Fields for MultiRenewRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.names.0.iter()
    }
}

/// Renew several locks
#[utoipa::path(
    post, path = "/multi-locks/renew", tag = "Multi-locks", request_body = MultiRenewRequest,
    params(TokenHeader),
    responses(
        (status = 200, description = "All are still held.", body = Grants),
        (status = 410, description = "`not_held`, with their names as `lost`. The rest were renewed."),
    )
)]
pub async fn renew_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<MultiRenewRequest>,
) -> Result<Grants, Problem> {
    let (names, token) = (&input.fields.names, input.required_token(&input.fields.token)?);
    input.caller.admit_ttl(input.fields.ttl)?;
    let renewals = names.with(&input.fields.fences)?.into_iter().map(|(name, fence)| Renewal {
        target: Target::new(name, Some(&token)),
        ttl_ms: input.fields.ttl.map(|ttl| ttl.0),
        fence: fence.map(|fence| fence.0),
    });
    let renewals: Vec<_> = renewals.collect();
    let holds = locks.renew_all(&renewals).await?;
    Ok(Grants::new(names, token, holds))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"names": ["database", "cache"]}))]
pub struct MultiReleaseRequest {
    /// Up to 64 names; one that is repeated counts once.
    #[schema(value_type = Vec<String>, min_items = 1)]
    names: Names,
    /// Which mode to release, where the token holds both: `exclusive` or `shared`.
    #[schema(value_type = Option<String>)]
    mode: Option<ModeField>,
    /// Take off every count, not one.
    #[schema(value_type = Option<bool>)]
    all: Option<Flag>,
    /// The fence of each name's hold, so that a late request cannot act on the token's next holds.
    #[schema(value_type = Option<BTreeMap<String, u64>>)]
    fences: Option<Fences>,
    /// It goes into the event.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    note: Option<Text>,
    /// In place of the header `Lock-Token`.
    #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
    token: Option<Token>,
}

impl Fields for MultiReleaseRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.names.0.iter()
    }
}

/// Release several locks
#[utoipa::path(
    post, path = "/multi-locks/release", tag = "Multi-locks", request_body = MultiReleaseRequest,
    params(TokenHeader, KeyHeader),
    responses(
        (status = 200, description = "All were released.", body = MultiHoldsLeft),
        (status = 410, description = "`not_held`, with their names as `lost`. The rest were released."),
    )
)]
pub async fn release_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<MultiReleaseRequest>,
) -> Result<Success<Json<MultiHoldsLeft>>, Problem> {
    let MultiReleaseRequest { ref names, mode, all, ref fences, ref note, ref token } =
        input.fields;
    let releases = names.with(fences)?.into_iter().map(|(name, fence)| {
        ReleaseFields { mode, all, fence, note: note.clone(), token: token.clone() }
            .read(&locks, &input, name, &names.0)
    });
    let releases = releases.collect::<Result<_, _>>()?;
    let left = locks.release_all(releases).await?;
    let entry = |(name, left): (&Name, &Success<u64>)| HoldsLeft {
        name: name.to_string(),
        count: left.value,
    };
    let value = Json(MultiHoldsLeft { locks: names.0.iter().zip(&left).map(entry).collect() });
    Ok(Success { value, replayed: left.iter().all(|left| left.replayed) })
}
