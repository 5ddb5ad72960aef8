//! Acquiring a lock.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::{Grant, ModeField, NamePath, TokenHeader};
use crate::http::{
    Fields, Flag, Input, Integer, KeyHeader, Millis, Name, Named, Problem, Text, Ttl, Wait, Warned,
    invalid_field, refuse_missing_value,
};
use crate::limits::{MAX_KEEP_PLACE_MS, MAX_SLOTS};
use crate::lock::request::{Acquire, Options};
use crate::lock::service::Locks;
use crate::lock::token::{Target, Token};
use crate::lock::view::Mode;
use crate::store::Success;

const DEFAULT_TTL_MS: u64 = 30_000;

pub fn routes() -> OpenApiRouter<Arc<Locks>> {
    OpenApiRouter::new().routes(routes!(acquire_lock))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"ttl": "5m", "owner": "me"}))]
pub struct AcquireRequest {
    /// The lease, from the grant on: 100ms to 30d, 30s if omitted.
    #[schema(value_type = Option<String>)]
    pub ttl: Option<Ttl>,
    /// How long to queue: up to 24h. If omitted, it only tries.
    #[schema(value_type = Option<String>)]
    pub wait: Option<Wait>,
    /// A label for people. It grants nothing.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    pub owner: Option<Text>,
    /// `exclusive` (the default; also `write`) or `shared` (also `read`).
    #[schema(value_type = Option<String>)]
    pub mode: Option<ModeField>,
    /// Admit this many shared holders, and give each a `slot` number.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 10000)]
    pub slots: Option<Integer<1, MAX_SLOTS>>,
    /// If the token holds the lock already, add one to `count`.
    #[schema(value_type = Option<bool>)]
    pub reenter: Option<Flag>,
    /// If the wait ends without a grant, keep the place for the token's next acquire: up to 1m.
    #[schema(value_type = Option<String>)]
    pub keep_place: Option<Millis<0, MAX_KEEP_PLACE_MS>>,
    /// In place of the header `Lock-Token`. Without either, one is generated.
    #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
    pub token: Option<Token>,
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
) -> Result<Warned<Success<Grant>>, Problem> {
    let (token, acquires, wait) = input.fields.read(&locks, &input, std::slice::from_ref(&name))?;
    let warnings = input.warnings().name("name", &name).secret("token", Some(token.as_str()));
    // A waiter should not keep its request's buffers while it sleeps.
    drop(input);
    let hold = locks.acquire(acquires, wait).await?.remove(0);
    Ok(warnings.attach(hold.map(|hold| Grant { name: name.to_string(), token, hold })))
}

impl AcquireRequest {
    /// Gives the token, the acquire of each name, and how long to wait. `names` are sorted.
    pub fn read<T>(
        &self,
        locks: &Locks,
        input: &Input<T>,
        names: &[Name],
    ) -> Result<(Token, Vec<Acquire>, Duration), Problem> {
        let options = Arc::new(self.options(input)?);
        let (token, wait_ms) = (self.token(input, &options)?, Wait::ms_or(self.wait, 0));
        let Options { mode, slots, ttl_ms, keep_place_ms, reenter, .. } = *options;
        let owner = Text::or_empty(&self.owner);
        let meaning = (names, mode, slots, ttl_ms, wait_ms, keep_place_ms, owner);
        let acquire = |name: &Name| {
            // Only a re-entry needs a record. Any other acquire is safe to repeat.
            let scope = [name, token.as_str()];
            let key = reenter.then(|| input.idempotency(scope, meaning, locks.idempotency_window));
            let target = Target::new(name, Some(&token));
            Ok(Acquire::new(target, options.clone(), key.transpose()?.flatten()))
        };
        let acquires = names.iter().map(acquire).collect::<Result<_, Problem>>()?;
        Ok((token, acquires, Duration::from_millis(wait_ms)))
    }

    fn options<T>(&self, input: &Input<T>) -> Result<Options, Problem> {
        let mode = match (self.mode.map(|mode| mode.0), self.slots) {
            (Some(Mode::Exclusive), Some(_)) => {
                return Err(invalid_field(
                    "slots",
                    "implies mode=shared: leave out one of the two",
                ));
            }
            (_, Some(_)) => Mode::Shared,
            (mode, None) => mode.unwrap_or_default(),
        };
        Ok(Options {
            mode,
            slots: self.slots.map_or(0, |slots| slots.0),
            ttl_ms: input.caller.lease_ms(self.ttl, DEFAULT_TTL_MS)?,
            keep_place_ms: Millis::ms_or(self.keep_place, 0),
            reenter: Flag::is_set(self.reenter),
            owner: self.owner.clone().map(|owner| owner.0),
            actor: input.caller.name.clone(),
        })
    }

    /// The caller's token, or a new one where the request needs none of its own.
    fn token<T>(&self, input: &Input<T>, options: &Options) -> Result<Token, Problem> {
        let bring =
            "needs a token of your own: bring one as the header Lock-Token or the field token";
        match (input.token(&self.token)?, input.idempotency_key()?) {
            (Some(token), _) => refuse_missing_value("token", token.as_str()).map(|()| token),
            (None, Some(_)) => Err(invalid_field("Idempotency-Key", bring)),
            (None, _) if options.keep_place_ms > 0 => Err(invalid_field("keep_place", bring)),
            (None, _) => Ok(Token::random()),
        }
    }
}
