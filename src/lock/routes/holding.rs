//! Taking, keeping and ending one lock.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use axum::response::sse::Event;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Acquisition, DEFAULT_TTL_MS, Grant, HoldsLeft, NamePath, TokenHeader, event_stream};
use crate::http::{
    Fields, Flag, Integer, KeyHeader, Millis, Named, Problem, Text, Ttl, Wait, invalid_field,
};
use crate::limits::{MAX_KEEP_PLACE_MS, MAX_SLOTS, MAX_WAIT_MS};
use crate::lock::Locks;
use crate::lock::keepalive::Beat;
use crate::lock::refusals::not_held;
use crate::lock::scripts::{Ask, Renewal};
use crate::lock::types::{Mode, Party, Token};
use crate::store::Success;
use crate::store::read_before_change;

const DEFAULT_KEEPALIVE_MS: u64 = 60 * 60 * 1000;

pub fn routes() -> OpenApiRouter<Arc<Locks>> {
    OpenApiRouter::new()
        .routes(routes!(acquire_lock, release_lock))
        .routes(routes!(renew_lock))
        .routes(routes!(keep_lock_alive))
        .routes(routes!(evict_from_lock))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"ttl": "5m", "owner": "me"}))]
struct AcquireRequest {
    /// The lease, from the grant on: 100ms to 30d, 30s if omitted.
    #[schema(value_type = Option<String>)]
    ttl: Option<Ttl>,
    /// How long to queue: up to 24h. If omitted, it only tries.
    #[schema(value_type = Option<String>)]
    wait: Option<Wait>,
    /// A label for people. It grants nothing.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    owner: Option<Text>,
    /// `exclusive` (the default; also `write`) or `shared` (also `read`).
    #[schema(value_type = Option<String>)]
    mode: Option<Mode>,
    /// Admit this many shared holders, and give each a `slot` number.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 10000)]
    slots: Option<Integer<1, MAX_SLOTS>>,
    /// If the token holds the lock already, add one to `count`.
    #[schema(value_type = Option<bool>)]
    reenter: Option<Flag>,
    /// If the wait ends without a grant, keep the place for the token's next acquire: up to 1m.
    #[schema(value_type = Option<String>)]
    keep_place: Option<Millis<0, MAX_KEEP_PLACE_MS>>,
    /// In place of the header `Lock-Token`. Without either, one is generated.
    #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
    token: Option<Token>,
}

impl Fields for AcquireRequest {}

/// Acquire a lock
///
/// First come, first served. With a token of your own it is safe to repeat: a token that holds the
/// lock gets it again at once, with the same fence and a renewed lease.
#[utoipa::path(
    post, path = "/locks/{name}", tag = "Locks", request_body = Option<AcquireRequest>,
    params(NamePath, TokenHeader, KeyHeader),
    responses(
        (status = 200, description = "Granted.", body = Grant),
        (status = 409, description = "`lock_busy`, with the view as `lock`; `upgrade_refused`, `slots_mismatch`, `superseded` or `evicted`"),
        (status = 410, description = "`not_held`: the hold that this `Idempotency-Key` re-entered has ended."),
        (status = 501, description = "`unsupported`: `keep_place`, `reenter` or `slots` under RedLock."),
    )
)]
async fn acquire_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<AcquireRequest>,
) -> Result<Success<Grant>, Problem> {
    let fields = &input.fields;
    let mode = match (fields.mode, fields.slots) {
        (Some(Mode::Exclusive), Some(_)) => {
            return Err(invalid_field("slots", "implies mode=shared: leave out one of the two"));
        }
        (_, Some(_)) => Mode::Shared,
        (mode, None) => mode.unwrap_or(Mode::Exclusive),
    };
    let ask = Ask {
        mode,
        slots: fields.slots.map_or(0, |slots| slots.0),
        ttl_ms: Ttl::ms_or(fields.ttl, DEFAULT_TTL_MS),
        keep_place_ms: Millis::ms_or(fields.keep_place, 0),
        reenter: Flag::is_set(fields.reenter),
        owner: Text::or_empty(&fields.owner).to_owned(),
        actor: input.caller.actor().to_owned(),
    };
    let (names, wait_ms) = (std::slice::from_ref(&name), Wait::ms_or(fields.wait, 0));
    let Acquisition { token, requests, ask, wait } =
        locks.plan(&input, names, &fields.token, ask, wait_ms)?;
    // A parked waiter should not keep its request's buffers.
    drop(input);
    let hold = locks.acquire(requests, ask, wait).await?.remove(0);
    Ok(hold.map(|hold| Grant { name: name.to_string(), token, hold }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"ttl": "5m"}))]
struct RenewRequest {
    /// From now: 100ms to 30d. If omitted, what the acquire asked for.
    #[schema(value_type = Option<String>)]
    ttl: Option<Ttl>,
    /// In place of the header `Lock-Token`.
    #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
    token: Option<Token>,
}

impl Fields for RenewRequest {}

/// Renew a lease
///
/// Moves its end to `ttl` from now, if that is later. A hold that has ended stays ended.
#[utoipa::path(
    post, path = "/locks/{name}/renew", tag = "Locks", request_body = Option<RenewRequest>,
    params(NamePath, TokenHeader),
    responses(
        (status = 200, description = "Still held.", body = Grant),
        (status = 410, description = "`not_held`: stop working."),
    )
)]
async fn renew_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<RenewRequest>,
) -> Result<Grant, Problem> {
    let token = input.required_token(&input.fields.token)?;
    let renewal = Renewal::Extend(input.fields.ttl.map(|ttl| ttl.0));
    let hold = locks.renew(&Party::new(&name, Some(&token)), renewal).await?;
    Ok(Grant { hold: hold.ok_or_else(|| not_held(&name))?, name: name.to_string(), token })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"max": "1s"}))]
struct KeepaliveRequest {
    /// When to stop renewing, even if the stream is open: up to 24h, 1h if omitted.
    #[schema(value_type = Option<String>)]
    max: Option<Millis<0, MAX_WAIT_MS>>,
    /// In place of the header `Lock-Token`.
    #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
    token: Option<Token>,
}

impl Fields for KeepaliveRequest {}

/// Keep a lock alive
///
/// While this stream is open, the service renews the hold every third of its `ttl` and sends the
/// event `renewed`. The last event is `ended`, whose `reason` is `not_held`, `store_unavailable`,
/// `max` or `shutting_down`. Closing the stream does not release: the lease runs out.
#[utoipa::path(
    post, path = "/locks/{name}/keepalive", tag = "Locks", request_body = Option<KeepaliveRequest>,
    params(NamePath, TokenHeader),
    responses(
        (status = 200, description = "Server-sent events.", content_type = "text/event-stream", body = String),
        (status = 410, description = "`not_held`: stop working."),
    )
)]
async fn keep_lock_alive(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<KeepaliveRequest>,
) -> Result<Response, Problem> {
    let party = Party::new(&name, Some(&input.required_token(&input.fields.token)?));
    let max = Duration::from_millis(Millis::ms_or(input.fields.max, DEFAULT_KEEPALIVE_MS));
    let mut beats = locks.keep_alive(party, max).await?;
    // Without the token, since these lines tend to end up in a job's log.
    let event = move |beat| {
        let (kind, data) = match beat {
            Beat::Renewed(hold) => ("renewed", json!(hold)),
            Beat::Ended(reason) => ("ended", json!({ "reason": reason })),
        };
        Event::default().event(kind).data(data.to_string())
    };
    let beats = futures_util::stream::poll_fn(move |context| beats.poll_recv(context));
    Ok(event_stream(futures_util::StreamExt::map(beats, event)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ReleaseFields {
    /// Which mode to release, if the token holds both: `exclusive` or `shared`.
    #[param(value_type = Option<String>)]
    mode: Option<Mode>,
    /// Take off every count, not one.
    #[param(value_type = Option<bool>)]
    all: Option<Flag>,
    #[param(ignore, value_type = Option<String>)]
    token: Option<Token>,
}

impl Fields for ReleaseFields {}

/// Release a lock
///
/// Takes one off the token's `count`, and frees the lock at zero. A token that only waits gives up
/// its place.
#[utoipa::path(
    delete, path = "/locks/{name}", tag = "Locks",
    params(NamePath, TokenHeader, KeyHeader, ReleaseFields),
    responses(
        (status = 200, description = "Released.", body = HoldsLeft),
        (status = 410, description = "`not_held`"),
    )
)]
async fn release_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<ReleaseFields>,
) -> Result<Success<Json<HoldsLeft>>, Problem> {
    let token = input.required_token(&input.fields.token)?;
    let what = (input.fields.mode, Flag::is_set(input.fields.all));
    let (party, release) =
        read_before_change(locks.plan_release(&input, (&name, &[]), &token, what)).await??;
    let left = locks.release(&party, &release).await?.or_refusal(&name)?;
    Ok(left
        .ok_or_else(|| not_held(&name))?
        .map(|count| Json(HoldsLeft { name: party.name, count })))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"all": true}))]
struct EvictRequest {
    /// The `id` of one holder or waiter, from the lock's view.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    id: Option<Text>,
    /// Every holder.
    #[schema(value_type = Option<bool>)]
    all: Option<Flag>,
}

impl Fields for EvictRequest {}

#[derive(Serialize, ToSchema)]
struct Eviction {
    name: String,
    /// How many; 0 if already gone.
    evicted: u64,
}

/// Evict a holder or waiter
///
/// For admins. The evicted job is not stopped: it finds out at its next renewal.
#[utoipa::path(
    post, path = "/locks/{name}/evict", tag = "Locks", request_body = EvictRequest,
    params(NamePath, KeyHeader),
    responses((status = 200, description = "Done.", body = Eviction))
)]
async fn evict_from_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<EvictRequest>,
) -> Result<Success<Json<Eviction>>, Problem> {
    let id = match (&input.fields.id, Flag::is_set(input.fields.all)) {
        (None, true) => "all",
        (Some(id), false) if id.0.bytes().all(|byte| byte.is_ascii_hexdigit()) => &id.0,
        // Nobody has such an id, and the script must not read it as "all".
        (Some(_), false) => "-",
        _ => return Err(invalid_field("id", "or all=true is required, and not both")),
    };
    let memo = input.memo([&name, ""], id, locks.replay_window)?;
    let party = Party { name: name.to_string(), id: id.to_owned() };
    let evicted = locks.evict(&party, input.caller.actor(), &memo).await?;
    Ok(evicted.map(|evicted| Json(Eviction { name: party.name, evicted })))
}
