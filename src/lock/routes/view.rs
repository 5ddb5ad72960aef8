//! Reading a lock, and waiting for one without taking it.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::common::{NamePath, TokenHeader, keywords};
use crate::api::LockView;
use crate::http::{Fields, Named, Problem, Wait};
use crate::limits::DEFAULT_TIMEOUT_MS;
use crate::lock::service::Locks;
use crate::lock::token::{Target, Token};
use crate::lock::watch::Until;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ViewFields {
    token: Option<Token>,
}

impl Fields for ViewFields {}

/// Read a lock
#[utoipa::path(
    get, path = "/locks/{name}", tag = "Locks", params(NamePath, TokenHeader),
    responses((status = 200, description = "Its view, also when it is free.", body = LockView))
)]
pub async fn get_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<ViewFields>,
) -> Result<Json<LockView>, Problem> {
    let target = Target::new(&name, input.token(&input.fields.token)?.as_ref());
    let read = locks.backend.inspect(&target, false);
    if target.id.is_some() {
        // A caller that lost its acquire's answer asks like this, while its lease runs.
        return Ok(Json(read.await?));
    }
    let shown = |view: &LockView| view.holders.len() + view.waiters.len();
    Ok(Json(locks.pacer.look_up(input.caller.actor(), read, shown).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WatchFields {
    /// Up to 24h; 30s if omitted.
    #[param(value_type = Option<String>)]
    timeout: Option<Wait>,
    /// `free` (the default), or `released`: every hold that existed on arrival has ended.
    #[param(value_type = Option<String>)]
    until: Option<Until>,
    #[param(ignore, value_type = Option<String>)]
    token: Option<Token>,
}

impl Fields for WatchFields {}

keywords!(Until, "free or released", "free" => Self::Free, "released" => Self::Released);

/// Wait for a lock to be let go
///
/// Takes nothing, and joins no queue.
#[utoipa::path(
    get, path = "/locks/{name}/wait", tag = "Locks", params(NamePath, WatchFields, TokenHeader),
    responses(
        (status = 200, description = "The view that ended the wait.", body = LockView),
        (status = 409, description = "`lock_busy`: the time ran out."),
    )
)]
pub async fn wait_for_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<WatchFields>,
) -> Result<Json<LockView>, Problem> {
    let target = Target::new(&name, input.token(&input.fields.token)?.as_ref());
    let until = input.fields.until.unwrap_or_default();
    let wait = Duration::from_millis(Wait::ms_or(input.fields.timeout, DEFAULT_TIMEOUT_MS));
    let caller = input.into_caller();
    Ok(Json(locks.lifecycle.as_wait(&caller, locks.watch(target, until, wait)).await??))
}
