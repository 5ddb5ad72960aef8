//! Releasing a lock.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::common::{Fence, Meaning, ModeField, NamePath, TokenHeader};
use crate::api::HoldsLeft;
use crate::http::{Fields, Flag, Input, KeyHeader, Name, Named, Problem, Text};
use crate::lock::request::{Author, Release};
use crate::lock::service::Locks;
use crate::lock::token::{Target, Token};
use crate::store::Success;

#[derive(Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[schema(as = ReleaseRequest, example = json!({}))]
pub struct ReleaseFields {
    /// Which mode to release, if the token holds both: `exclusive` or `shared`.
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<String>)]
    pub mode: Option<ModeField>,
    /// Take off every count, not one.
    #[param(value_type = Option<bool>)]
    #[schema(value_type = Option<bool>)]
    pub all: Option<Flag>,
    /// Only the hold with this fence, so that a late request cannot act on the token's next hold.
    #[param(value_type = Option<u64>)]
    #[schema(value_type = Option<u64>)]
    pub fence: Option<Fence>,
    /// It goes into the event.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    pub note: Option<Text>,
    /// In place of the header `Lock-Token`.
    #[param(ignore, value_type = Option<String>)]
    #[schema(value_type = Option<String>, pattern = "^[!-~]{1,255}$")]
    pub token: Option<Token>,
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
pub async fn release_lock(
    State(locks): State<Arc<Locks>>,
    Named(name, input): Named<ReleaseFields>,
) -> Result<Success<Json<HoldsLeft>>, Problem> {
    let left = locks.release(input.fields.read(&locks, &input, &name, &[])?).await?;
    Ok(left.map(|count| Json(HoldsLeft { name: name.to_string(), count })))
}

/// Release a lock, by POST
///
/// The same as `DELETE /locks/{name}`. Use it behind a proxy that resends a DELETE after an error,
/// as nginx does, which would take two off a `count`.
#[utoipa::path(
    post, path = "/locks/{name}/release", tag = "Locks", request_body = Option<ReleaseFields>,
    params(NamePath, TokenHeader, KeyHeader),
    responses(
        (status = 200, description = "Released.", body = HoldsLeft),
        (status = 410, description = "`not_held`"),
    )
)]
pub async fn release_lock_by_post(
    locks: State<Arc<Locks>>,
    input: Named<ReleaseFields>,
) -> Result<Success<Json<HoldsLeft>>, Problem> {
    release_lock(locks, input).await
}

impl ReleaseFields {
    /// Reads the release of `name`. `names` are those of a multi-lock, and empty for one lock.
    pub fn read<T>(
        &self,
        locks: &Locks,
        input: &Input<T>,
        name: &str,
        names: &[Name],
    ) -> Result<Release, Problem> {
        let token = input.required_token(&self.token)?;
        let (mode, all) = (self.mode.map(|mode| mode.0), Flag::is_set(self.all));
        let fence = self.fence.map(|fence| fence.0);
        let (scope, meaning) = ([name, token.as_str()], Meaning((names, mode, all), fence));
        Ok(Release {
            target: Target::new(name, Some(&token)),
            mode,
            all,
            fence,
            author: Author::new(&input.caller, &self.note),
            idempotency: input.idempotency(scope, meaning, locks.idempotency_window)?,
            ..Release::default()
        })
    }
}
