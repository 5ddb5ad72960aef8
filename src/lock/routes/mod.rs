//! The lock routes, and what their inputs and answers share.

mod events;
mod holding;
mod looking;
mod multi;

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::{HeaderName, HeaderValue};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{Stream, StreamExt};
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;

use super::Locks;
use super::scripts::{Ask, Release, Released, Request};
use super::types::{Hold, Mode, Party, Token};
use crate::http::{Code, Input, Name, Problem, invalid_field};
use crate::store::Success;
use crate::store::positional::Memo;

const DEFAULT_TTL_MS: u64 = 30_000;
/// Streams are never silent for longer, so that proxies leave them open.
const STREAM_PING: Duration = Duration::from_secs(10);

pub fn routes() -> OpenApiRouter<Arc<Locks>> {
    holding::routes().merge(looking::routes()).merge(multi::routes()).merge(events::routes())
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[allow(dead_code, reason = "only its description is used")]
struct NamePath {
    /// Any text of up to 256 bytes, without control characters. Write `/` as `%2F`.
    #[param(example = "deploy", min_length = 1, max_length = 256)]
    name: String,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[allow(dead_code, reason = "only its description is used")]
struct TokenHeader {
    /// Identifies the holder; also taken as the field `token`. Unique to one job.
    #[param(
        rename = "Lock-Token",
        nullable = false,
        example = "my-job-1",
        pattern = "^[!-~]{1,255}$"
    )]
    token: Option<String>,
}

impl<T> Input<T> {
    fn token(&self, field: &Option<Token>) -> Result<Option<Token>, Problem> {
        let Some(header) = self.header("Lock-Token")? else { return Ok(field.clone()) };
        let token = Token::new(header)
            .ok_or_else(|| invalid_field("Lock-Token", format_args!("must be {}", Token::RULE)))?;
        if field.as_ref().is_some_and(|field| *field != token) {
            return Err(invalid_field("token", "is given twice, once as Lock-Token: give it once"));
        }
        Ok(Some(token))
    }

    fn required_token(&self, field: &Option<Token>) -> Result<Token, Problem> {
        let fault = "is required: send the grant's token as the header Lock-Token or as this field";
        self.token(field)?.ok_or_else(|| invalid_field("token", fault))
    }
}

/// A hold, as its holder sees it.
#[derive(Serialize, ToSchema)]
struct Grant {
    name: String,
    /// Keep it secret: it renews and releases the lock.
    #[schema(value_type = String)]
    token: Token,
    #[serde(flatten)]
    hold: Hold,
}

impl IntoResponse for Grant {
    fn into_response(self) -> Response {
        let token = HeaderValue::from_str(self.token.as_str()).expect("tokens are visible ASCII");
        let headers = [
            (const { HeaderName::from_static("lock-token") }, token),
            (const { HeaderName::from_static("lock-fence") }, self.hold.fence.into()),
        ];
        (headers, Json(self)).into_response()
    }
}

#[derive(Serialize, ToSchema)]
struct HoldsLeft {
    name: String,
    /// How many holds the token has left.
    count: u64,
}

/// The checked input of an acquire, for one name or several.
struct Acquisition {
    token: Token,
    requests: Vec<Request>,
    ask: Ask,
    wait: Duration,
}

impl Locks {
    /// `names` are sorted and distinct.
    fn plan<T>(
        &self,
        input: &Input<T>,
        names: &[Name],
        token: &Option<Token>,
        ask: Ask,
        wait_ms: u64,
    ) -> Result<Acquisition, Problem> {
        let beyond_redlock = [
            ("keep_place", ask.keep_place_ms > 0),
            ("reenter", ask.reenter),
            ("slots", ask.slots > 0),
        ];
        if let (None, Some((field, _))) = (self.single(), beyond_redlock.iter().find(|it| it.1)) {
            let detail = format!("RedLock's majority cannot keep `{field}`: leave it out.");
            return Err(Problem::new(Code::Unsupported, detail));
        }
        let bring =
            "needs a token of your own: bring one as the header Lock-Token or the field token";
        let token = match (input.token(token)?, input.idempotency_key()?) {
            (Some(token), _) => token,
            (None, Some(_)) => return Err(invalid_field("Idempotency-Key", bring)),
            (None, _) if ask.keep_place_ms > 0 => return Err(invalid_field("keep_place", bring)),
            (None, _) => Token::random(),
        };
        let meaning =
            (names, ask.mode, ask.slots, ask.ttl_ms, wait_ms, ask.keep_place_ms, &ask.owner);
        let request = |name: &Name| {
            // Any other acquire is safe to repeat, and so runs afresh.
            let memo = match ask.reenter {
                true => input.memo([name, token.as_str()], meaning, self.replay_window)?,
                false => Memo::default(),
            };
            Ok(Request::new(Party::new(name, Some(&token)), memo))
        };
        let requests = names.iter().map(request).collect::<Result<_, Problem>>()?;
        Ok(Acquisition { token, requests, ask, wait: Duration::from_millis(wait_ms) })
    }

    /// The release of `name`, one of `names`.
    async fn plan_release<T>(
        &self,
        input: &Input<T>,
        (name, names): (&str, &[Name]),
        token: &Token,
        (mode, all): (Option<Mode>, bool),
    ) -> Result<(Party, Release), Problem> {
        let memo = input.memo([name, token.as_str()], (names, mode, all), self.replay_window)?;
        let actor = input.caller.actor().to_owned();
        let party = Party::new(name, Some(token));
        let up_to_fence = self.fence_bound(&party).await?;
        Ok((party, Release { mode, all, actor, memo, is_rehearsal: false, up_to_fence }))
    }
}

impl Released {
    /// The counts that are left, or None where nothing was released.
    fn or_refusal(self, name: &str) -> Result<Option<Success<u64>>, Problem> {
        match self {
            Self::Done(left) => Ok(Some(left)),
            Self::NotHeld | Self::Possible => Ok(None),
            Self::IdempotencyMismatch => Err(crate::http::idempotency_mismatch()),
            Self::ModeNeeded => Err(invalid_field(
                "mode",
                format!("or all=true is required, since this token holds {name:?} in both modes"),
            )),
        }
    }
}

fn event_stream(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let stream = Sse::new(events.map(Ok::<_, std::convert::Infallible>));
    // Otherwise nginx holds events back to fill a buffer.
    let unbuffered = [("x-accel-buffering", "no")];
    (unbuffered, stream.keep_alive(KeepAlive::new().interval(STREAM_PING))).into_response()
}
