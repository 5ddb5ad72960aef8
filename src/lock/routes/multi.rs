//! `/multi-locks`: several locks under one token.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures_util::future::{join_all, try_join_all};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Acquisition, DEFAULT_TTL_MS, Grant, HoldsLeft, TokenHeader};
use crate::http::{Code, Fields, Flag, Input, KeyHeader, Name, Problem, Text, Ttl, Wait};
use crate::limits::MULTI_LOCK_NAMES;
use crate::lock::Locks;
use crate::lock::scripts::{Ask, Release, Released, Renewal};
use crate::lock::types::{Hold, Mode, Party, Token};
use crate::store::Success;
use crate::store::{StoreError, read_before_change};

pub fn routes() -> OpenApiRouter<Arc<Locks>> {
    OpenApiRouter::new()
        .routes(routes!(acquire_locks))
        .routes(routes!(renew_locks))
        .routes(routes!(release_locks))
}

/// Sorted and distinct: callers who all take locks in one order cannot deadlock.
struct Names(Vec<Name>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let parsed = match json.starts_with('[') {
            true => serde_json::from_str(json),
            false => serde_json::from_str(json).map(|name| vec![name]),
        };
        let mut names: Vec<Name> = parsed.unwrap_or_default();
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

#[derive(Serialize, ToSchema)]
struct Grants {
    #[schema(value_type = String)]
    token: Token,
    /// Sorted by name.
    locks: Vec<Grant>,
}

impl IntoResponse for Grants {
    fn into_response(self) -> Response {
        ([("lock-token", self.token.as_str().to_owned())], Json(self)).into_response()
    }
}

impl Grants {
    fn new(names: &Names, token: Token, holds: impl IntoIterator<Item = Hold>) -> Self {
        let grant =
            |(name, hold): (&Name, _)| Grant { name: name.to_string(), token: token.clone(), hold };
        Self { locks: names.0.iter().zip(holds).map(grant).collect(), token }
    }
}

/// Every outcome, or the names that have none.
fn unless_lost<T>(names: &Names, outcomes: Vec<Option<T>>, done: &str) -> Result<Vec<T>, Problem> {
    let lost = names.0.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_none());
    let lost: Vec<&str> = lost.map(|(name, _)| &**name).collect();
    outcomes.into_iter().collect::<Option<_>>().ok_or_else(|| {
        let detail = format!(
            "This token does not hold {lost:?}; any others were {done}. Stop the work that the \
             locks guarded."
        );
        Problem::new(Code::NotHeld, detail).with("lost", lost)
    })
}

/// A failure is "certainly not applied" only if that goes for every name.
fn all_answered<T>(outcomes: Vec<Result<T, StoreError>>) -> Result<Vec<T>, StoreError> {
    let none_applied =
        outcomes.iter().all(|it| it.as_ref().is_err_and(|e| !matches!(e, StoreError::Unknown(_))));
    let outcomes: Result<_, _> = outcomes.into_iter().collect();
    outcomes
        .map_err(|error| if none_applied { error } else { StoreError::Unknown(error.to_string()) })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"names": ["database", "cache"], "ttl": "5m"}))]
struct MultiAcquireRequest {
    /// Up to 64 names; one that is repeated counts once.
    #[schema(value_type = Vec<String>, min_items = 1)]
    names: Names,
    /// Each lease, from the grant on: 100ms to 30d, 30s if omitted.
    #[schema(value_type = Option<String>)]
    ttl: Option<Ttl>,
    /// How long to queue, in all: up to 24h. If omitted, it only tries.
    #[schema(value_type = Option<String>)]
    wait: Option<Wait>,
    /// A label for people. It grants nothing.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    owner: Option<Text>,
    /// `exclusive` (the default; also `write`) or `shared` (also `read`).
    #[schema(value_type = Option<String>)]
    mode: Option<Mode>,
    /// Add one to the `count` of those that the token holds already.
    #[schema(value_type = Option<bool>)]
    reenter: Option<Flag>,
    /// In place of the header `Lock-Token`. Without either, one is generated.
    #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
    token: Option<Token>,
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
        (status = 409, description = "As for one lock. None was taken."),
        (status = 410, description = "`not_held`: a hold that this `Idempotency-Key` re-entered has ended."),
        (status = 501, description = "`unsupported`: `reenter` under RedLock."),
    )
)]
async fn acquire_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<MultiAcquireRequest>,
) -> Result<Success<Grants>, Problem> {
    let fields = &input.fields;
    let ask = Ask {
        mode: fields.mode.unwrap_or(Mode::Exclusive),
        slots: 0,
        ttl_ms: Ttl::ms_or(fields.ttl, DEFAULT_TTL_MS),
        keep_place_ms: 0,
        reenter: Flag::is_set(fields.reenter),
        owner: Text::or_empty(&fields.owner).to_owned(),
        actor: input.caller.actor().to_owned(),
    };
    let Acquisition { token, requests, ask, wait } =
        locks.plan(&input, &fields.names.0, &fields.token, ask, Wait::ms_or(fields.wait, 0))?;
    let holds = locks.acquire(requests, ask, wait).await?;
    let replayed = holds.iter().all(|hold| hold.replayed);
    let value = Grants::new(&fields.names, token, holds.into_iter().map(|hold| hold.value));
    Ok(Success { value, replayed })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"names": ["database", "cache"]}))]
struct MultiRenewRequest {
    /// Up to 64 names; one that is repeated counts once.
    #[schema(value_type = Vec<String>, min_items = 1)]
    names: Names,
    /// From now: 100ms to 30d. If omitted, what each acquire asked for.
    #[schema(value_type = Option<String>)]
    ttl: Option<Ttl>,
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
async fn renew_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<MultiRenewRequest>,
) -> Result<Grants, Problem> {
    let (names, token) = (&input.fields.names, input.required_token(&input.fields.token)?);
    let renewal = Renewal::Extend(input.fields.ttl.map(|ttl| ttl.0));
    let parties: Vec<_> = names.0.iter().map(|name| Party::new(name, Some(&token))).collect();
    let holds = join_all(parties.iter().map(|party| locks.renew(party, renewal))).await;
    Ok(Grants::new(names, token, unless_lost(names, all_answered(holds)?, "renewed")?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"names": ["database", "cache"]}))]
struct MultiReleaseRequest {
    /// Up to 64 names; one that is repeated counts once.
    #[schema(value_type = Vec<String>, min_items = 1)]
    names: Names,
    /// Which mode to release, where the token holds both: `exclusive` or `shared`.
    #[schema(value_type = Option<String>)]
    mode: Option<Mode>,
    /// Take off every count, not one.
    #[schema(value_type = Option<bool>)]
    all: Option<Flag>,
    /// In place of the header `Lock-Token`.
    #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
    token: Option<Token>,
}

impl Fields for MultiReleaseRequest {
    fn names(&self) -> impl Iterator<Item = &Name> {
        self.names.0.iter()
    }
}

#[derive(Serialize, ToSchema)]
struct MultiHoldsLeft {
    locks: Vec<HoldsLeft>,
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
async fn release_locks(
    State(locks): State<Arc<Locks>>,
    input: Input<MultiReleaseRequest>,
) -> Result<Success<Json<MultiHoldsLeft>>, Problem> {
    let (names, token) = (&input.fields.names, input.required_token(&input.fields.token)?);
    let what = (input.fields.mode, Flag::is_set(input.fields.all));
    let plans = names.0.iter().map(|it| locks.plan_release(&input, (it, &names.0), &token, what));
    let planned = try_join_all(plans.collect::<Vec<_>>());
    // A rehearsal first, so that a 400 or a 422 for one name releases none of the others.
    let rehearsed = async {
        let releases = planned.await?;
        let rehearsal: Result<_, _> =
            release_each(&locks, &releases, true).await.into_iter().collect();
        let rehearsal = rehearsal.map_err(|error| StoreError::Unavailable(error.to_string()))?;
        refusals_of(names, rehearsal).map(|_| releases)
    };
    let releases = read_before_change(rehearsed).await??;
    let outcomes = refusals_of(names, all_answered(release_each(&locks, &releases, false).await)?)?;
    let left = unless_lost(names, outcomes, "released")?;
    let entry = |(name, left): (&Name, &Success<u64>)| HoldsLeft {
        name: name.to_string(),
        count: left.value,
    };
    let value = Json(MultiHoldsLeft { locks: names.0.iter().zip(&left).map(entry).collect() });
    Ok(Success { value, replayed: left.iter().all(|left| left.replayed) })
}

async fn release_each(
    locks: &Locks,
    releases: &[(Party, Release)],
    is_rehearsal: bool,
) -> Vec<Result<Released, StoreError>> {
    let each = releases.iter().map(|(party, release)| async move {
        locks.release(party, &Release { is_rehearsal, ..release.clone() }).await
    });
    join_all(each.collect::<Vec<_>>()).await
}

fn refusals_of(
    names: &Names,
    outcomes: Vec<Released>,
) -> Result<Vec<Option<Success<u64>>>, Problem> {
    names.0.iter().zip(outcomes).map(|(name, outcome)| outcome.or_refusal(name)).collect()
}
