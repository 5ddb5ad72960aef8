//! `/pools`: locks with named members to hand out.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use super::acquire_fields::{KeepPlace, Plan, acquire_fields};
use super::common::TokenHeader;
use crate::api::{Grant, Mode, Pool, PoolPage};
use crate::http::{
    Count, Fields, Input, Integer, KeyHeader, Name, NameList, Named, NoFields, Page, PageFields,
    Problem, Warned, invalid_field, path_name,
};
use crate::limits::POOL_MEMBERS;
use crate::lock::request::{Author, Options};
use crate::lock::service::Locks;
use crate::store::{Success, read_in_time};

const MOST: u64 = POOL_MEMBERS as u64;

path_name!(
    PoolPath,
    name = "staging",
    "Also the name of its lock. Any text of up to 256 bytes, without control characters."
);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"members": ["staging-a", "staging-b"]}))]
pub struct SetPoolRequest {
    /// Up to 1,000 names; one that is repeated counts once.
    #[schema(value_type = Option<Vec<String>>, min_items = 1, max_items = 1000)]
    members: Option<NameList<POOL_MEMBERS>>,
    /// In place of `members`: so many, named `0`, `1` and so on.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000)]
    size: Option<Integer<1, MOST>>,
}

impl Fields for SetPoolRequest {}

/// Create or resize a pool
///
/// An added member serves a waiter at once. A removed one stays with its holder and is not given
/// again, and a waiter that can no longer be served gets `no_such_member`.
#[utoipa::path(
    put, path = "/pools/{name}", tag = "Pools", request_body = SetPoolRequest,
    params(PoolPath, KeyHeader),
    responses(
        (status = 200, description = "It has these members now.", body = Pool),
        (status = 201, description = "Created.", body = Pool),
        (status = 501, description = "`unsupported`: under RedLock."),
    )
)]
pub async fn set_pool(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<SetPoolRequest>,
) -> Result<Warned<Success<(StatusCode, Json<Pool>)>>, Problem> {
    let mut seen = HashSet::new();
    let members: Vec<_> = match (&input.fields.members, input.fields.size) {
        (Some(members), None) => members.iter().filter(|it| seen.insert(&***it)).cloned().collect(),
        (None, Some(size)) => (0..size.0).filter_map(|it| Name::new(&it.to_string())).collect(),
        _ => return Err(invalid_field("members", "or `size` is required, and not both")),
    };
    let warnings = input.warnings().name("name", &name).names("members", &members);
    let key = input.idempotency([&name, ""], &members, locks.idempotency_window)?;
    Ok(warnings.attach(
        locks.set_pool(name, members, Author::new(&input.caller, &None), key).await?.map(
            |change| {
                (
                    if change.is_new { StatusCode::CREATED } else { StatusCode::OK },
                    Json(change.pool),
                )
            },
        ),
    ))
}

/// Read a pool
///
/// Its holders and waiters are in the view of the lock of the same name.
#[utoipa::path(
    get, path = "/pools/{name}", tag = "Pools", params(PoolPath),
    responses(
        (status = 200, description = "The pool.", body = Pool),
        (status = 404, description = "`unknown_pool`"),
        (status = 501, description = "`unsupported`: under RedLock."),
    )
)]
pub async fn get_pool(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<NoFields>,
) -> Result<Json<Pool>, Problem> {
    let pool = locks.pacer.look_up(input.caller.actor(), locks.pool(&name), |it| it.members.len());
    Ok(Json(pool.await?))
}

/// Delete a pool
#[utoipa::path(
    delete, path = "/pools/{name}", tag = "Pools", params(PoolPath, KeyHeader),
    responses(
        (status = 204, description = "It is gone, or was already."),
        (status = 409, description = "`lock_busy`: it has a holder or a waiter."),
        (status = 501, description = "`unsupported`: under RedLock."),
    )
)]
pub async fn delete_pool(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<NoFields>,
) -> Result<Success<StatusCode>, Problem> {
    let key = input.idempotency([&name, ""], (), locks.idempotency_window)?;
    Ok(locks
        .delete_pool(&name, Author::new(&input.caller, &None), key)
        .await?
        .map(|()| StatusCode::NO_CONTENT))
}

acquire_fields! {
    #[schema(example = json!({"ttl": "5m", "owner": "me"}))]
    struct PoolAcquireRequest {
        /// Any so many members, all together. 1 if omitted.
        #[serde(default)]
        #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000)]
        permits: Count<1, MOST>,
        /// This one member.
        #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
        member: Option<Name>,
        /// If the wait ends without a grant, keep the place for the token's next acquire: up to 1m.
        #[schema(value_type = Option<String>)]
        keep_place: Option<KeepPlace>,
    }
}

impl Fields for PoolAcquireRequest {}

/// Acquire members of a pool
///
/// The grant is a hold on the lock of the same name: renew and release it there. A waiter is passed
/// only by one that takes members which it does not ask for. `mode=exclusive` takes the whole pool.
#[utoipa::path(
    post, path = "/pools/{name}/acquire", tag = "Pools", request_body = Option<PoolAcquireRequest>,
    params(PoolPath, TokenHeader, KeyHeader),
    responses(
        (status = 200, description = "Granted, with `members`.", body = Grant),
        (status = 404, description = "`unknown_pool`"),
        (status = 409, description = "`lock_busy`, `no_such_member`, and the others of a lock."),
        (status = 410, description = "`not_held`: the hold that this `Idempotency-Key` re-entered has ended."),
        (status = 501, description = "`unsupported`: under RedLock."),
    )
)]
pub async fn acquire_from_pool(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<PoolAcquireRequest>,
) -> Result<Warned<Success<Grant>>, Problem> {
    let (fields, own) = (&input.fields, input.fields.own_options()?);
    let Plan { token, acquires, wait } =
        fields.shared().plan(&locks, &input, std::slice::from_ref(&name), own)?;
    let warnings = fields
        .shared()
        .warnings(&input, &token)
        .name("name", &name)
        .count("permits", fields.permits);
    let hold = locks.acquire(acquires, wait, input.into_caller()).await?.remove(0);
    Ok(warnings.attach(hold.map(|hold| Grant::new(&name, &token, hold))))
}

impl PoolAcquireRequest {
    fn own_options(&self) -> Result<Options, Problem> {
        let own =
            Options { keep_place_ms: KeepPlace::ms_or(self.keep_place, 0), ..Options::default() };
        let mode = self.mode.map_or(Mode::Shared, |mode| mode.0);
        match (mode, self.permits.given(), &self.member) {
            (Mode::Exclusive, None, None) => Ok(Options { whole_pool: true, ..own }),
            (Mode::Exclusive, ..) => Err(invalid_field(
                "mode",
                "exclusive takes the whole pool: leave out `permits` and `member`",
            )),
            (_, None | Some(1), Some(member)) => {
                Ok(Options { mode, member: Some(member.to_string()), ..own })
            }
            (_, permits, None) => Ok(Options { mode, permits: permits.or(Some(1)), ..own }),
            _ => Err(invalid_field("permits", "cannot go with `member`: give one of the two")),
        }
    }
}

/// List the pools
#[utoipa::path(
    get, path = "/pools", tag = "Pools", params(PageFields),
    responses(
        (status = 200, description = "A page, sorted by name.", body = PoolPage),
        (status = 501, description = "`unsupported`: under RedLock."),
    )
)]
pub async fn list_pools(
    State(locks): State<Arc<Locks>>,
    input: Input<PageFields>,
) -> Result<Json<PoolPage>, Problem> {
    let page = Page::new(&input.fields, &input.caller);
    let (items, next_cursor) = read_in_time(locks.pools(page, input.caller.actor())).await??;
    Ok(Json(PoolPage { items, next_cursor }))
}
