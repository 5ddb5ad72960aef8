//! Acquiring a lock.

use std::sync::Arc;

use axum::extract::State;

use super::acquire_fields::{KeepPlace, Plan, acquire_fields};
use super::common::{NamePath, TokenHeader};
use crate::api::{Grant, Mode};
use crate::http::{Count, Fields, KeyHeader, Named, Problem, Warned, invalid_field};
use crate::limits::MAX_SLOTS;
use crate::lock::request::Options;
use crate::lock::service::Locks;
use crate::store::Success;

acquire_fields! {
    #[schema(example = json!({"ttl": "5m", "owner": "me"}))]
    struct AcquireRequest {
        /// Admit this many shared holders, and give each a `slot` number.
        #[schema(value_type = Option<u32>, minimum = 1, maximum = 10000)]
        #[serde(default)]
        slots: Count<1, MAX_SLOTS>,
        /// If the wait ends without a grant, keep the place for the token's next acquire: up to 1m.
        #[schema(value_type = Option<String>)]
        keep_place: Option<KeepPlace>,
    }
}

impl Fields for AcquireRequest {}

/// Acquire a lock
///
/// Waiters are served by `priority`, and then in order of arrival. With a token of your own it is safe to repeat: a token that holds the
/// lock gets it again at once, with the same fence and a renewed lease.
#[utoipa::path(
    post, path = "/locks/{name}", tag = "Locks", request_body = Option<AcquireRequest>,
    params(NamePath, TokenHeader, KeyHeader),
    responses(
        (status = 200, description = "Granted.", body = Grant),
        (status = 409, description = "`lock_busy`, with the view as `lock`; `frozen`, with `reason` and `expires_at`; `outdated`, with `latest`; `upgrade_refused`, `slots_mismatch`, `superseded` or `evicted`"),
        (status = 410, description = "`not_held`: the hold that this `Idempotency-Key` re-entered has ended."),
        (status = 501, description = "`unsupported`: `keep_place`, `slots`, `priority` or `sequence` under RedLock."),
    )
)]
pub async fn acquire_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<AcquireRequest>,
) -> Result<Warned<Success<Grant>>, Problem> {
    let fields = &input.fields;
    let mut own =
        Options { keep_place_ms: KeepPlace::ms_or(fields.keep_place, 0), ..Options::default() };
    if let Some(slots) = fields.slots.given() {
        if fields.mode.is_some_and(|mode| mode.0 == Mode::Exclusive) {
            return Err(invalid_field("slots", "implies mode=shared: leave out one of the two"));
        }
        (own.mode, own.slots) = (Mode::Shared, slots);
    }
    let Plan { token, acquires, wait } =
        fields.shared().plan(&locks, &input, std::slice::from_ref(&name), own)?;
    let warnings =
        fields.shared().warnings(&input, &token).name("name", &name).count("slots", fields.slots);
    let hold = locks.acquire(acquires, wait, input.into_caller()).await?.remove(0);
    Ok(warnings.attach(hold.map(|hold| Grant::new(&name, &token, hold))))
}
