//! Renewing a lease, once or for as long as a stream is open.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use axum::response::sse::Event;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::common::{Fence, NamePath, TokenHeader};
use crate::api::Grant;
use crate::http::{Fields, Millis, Named, Problem, Ttl, event_stream};
use crate::limits::MAX_WAIT_MS;
use crate::lock::keepalive::Update;
use crate::lock::request::Renewal;
use crate::lock::service::Locks;
use crate::lock::token::{Target, Token};

const DEFAULT_KEEPALIVE_MS: u64 = 60 * 60 * 1000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"ttl": "5m"}))]
pub struct RenewRequest {
    /// From now: 100ms to 30d. If omitted, what the acquire asked for.
    #[schema(value_type = Option<String>)]
    ttl: Option<Ttl>,
    /// Only the hold with this fence, so that a late request cannot act on the token's next hold.
    #[schema(value_type = Option<u64>)]
    fence: Option<Fence>,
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
pub async fn renew_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<RenewRequest>,
) -> Result<Grant, Problem> {
    let token = input.required_token(&input.fields.token)?;
    input.caller.admit_ttl(input.fields.ttl)?;
    let (ttl_ms, fence) = (input.fields.ttl.map(|it| it.0), input.fields.fence.map(|it| it.0));
    let hold =
        locks.renew(&Renewal { target: Target::new(&name, Some(&token)), ttl_ms, fence }).await?;
    Ok(Grant::new(&name, &token, hold))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"max": "1s"}))]
pub struct KeepaliveRequest {
    /// When to stop renewing, even if the stream is open: up to 24h, 1h if omitted.
    #[schema(value_type = Option<String>)]
    max: Option<Millis<0, MAX_WAIT_MS>>,
    /// Only the hold with this fence, so that a late request cannot act on the token's next hold.
    #[schema(value_type = Option<u64>)]
    fence: Option<Fence>,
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
pub async fn keep_lock_alive(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<KeepaliveRequest>,
) -> Result<Response, Problem> {
    let target = Target::new(&name, Some(&input.required_token(&input.fields.token)?));
    let max = Duration::from_millis(Millis::ms_or(input.fields.max, DEFAULT_KEEPALIVE_MS));
    let fence = input.fields.fence.map(|fence| fence.0);
    let mut updates =
        locks.keep_alive(Renewal { target, ttl_ms: None, fence }, max, &input.caller).await?;
    // The token is left out, since these lines tend to end up in a job's log.
    let event = move |update| {
        let (kind, data) = match update {
            Update::Renewed(hold) => ("renewed", json!(hold)),
            Update::Ended(reason) => ("ended", json!({ "reason": reason })),
        };
        Event::default().event(kind).data(data.to_string())
    };
    let updates = stream::poll_fn(move |context| updates.poll_recv(context));
    Ok(event_stream(updates.map(event)))
}
