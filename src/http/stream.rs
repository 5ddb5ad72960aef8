//! Server-sent events.

use std::convert::Infallible;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, RETRY_AFTER};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;

use super::{Code, Input, Lifecycle, Problem, WaitPermit, invalid_field};

/// Streams are never silent for longer, so that proxies leave them open.
const PING_EVERY: Duration = Duration::from_secs(10);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

fn accepts_event_stream(headers: &HeaderMap) -> bool {
    let mut accepted = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    accepted.any(|value| value.to_ascii_lowercase().contains("text/event-stream"))
}

/// A request to go on with a stream that broke off.
pub struct Resumption {
    last_id: String,
}

impl Resumption {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let last_id = headers.get("last-event-id")?.to_str().ok()?.into();
        accepts_event_stream(headers).then_some(Self { last_id })
    }

    /// An `EventSource` stops for good after any status but 200. So a refusal that will pass becomes a
    /// stream that ends at once, after which it connects again.
    pub fn soften(self, response: Response) -> Response {
        use Code::*;
        let Some(code @ (StoreUnavailable | OutcomeUnknown | ShuttingDown | Overloaded)) =
            response.extensions().get::<Code>()
        else {
            return response;
        };
        let again = Event::default().comment(code.as_str()).id(self.last_id).retry(RECONNECT_AFTER);
        let retry_after = [(RETRY_AFTER, RECONNECT_AFTER.as_secs())];
        (retry_after, event_stream(stream::iter([again]))).into_response()
    }
}

impl<T> Input<T> {
    pub fn wants_event_stream(&self) -> bool {
        accepts_event_stream(&self.parts.headers)
    }

    /// Where a stream that broke off resumes. It overrides the URL, which a browser sends unchanged.
    pub fn last_event_id<Id: FromStr>(&self) -> Result<Option<Id>, Problem> {
        const HEADER: &str = "Last-Event-ID";
        // In this protocol an empty id means that none has been seen.
        if self.parts.headers.get(HEADER).is_none_or(|id| id.is_empty()) {
            return Ok(None);
        }
        let id = self.header(HEADER)?.map(str::parse).transpose();
        id.map_err(|_| invalid_field(HEADER, "must be the id of an event from this route"))
    }
}

/// A message whose `id` comes back as `Last-Event-ID`.
pub fn stream_message(id: impl Display, data: &impl Serialize) -> Event {
    Event::default().id(id.to_string()).json_data(data).expect("a message is plain data")
}

/// Answers with `events`, until they end.
pub fn event_stream(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let stream = Sse::new(events.map(Ok::<_, Infallible>));
    // Otherwise nginx holds events back to fill a buffer.
    let unbuffered = [("x-accel-buffering", "no")];
    (unbuffered, stream.keep_alive(KeepAlive::new().interval(PING_EVERY))).into_response()
}

impl Lifecycle {
    /// Answers with the comment `live` and then `events`, until they end or the instance shuts
    /// down. The stream keeps `permit`, from [`admit_wait`](Self::admit_wait), while it is open.
    pub fn live_stream(
        &self,
        permit: WaitPermit,
        events: impl Stream<Item = Event> + Send + 'static,
    ) -> Response {
        let lifecycle = self.clone();
        let closing = async move {
            let _permit = permit;
            lifecycle.closing().await;
        };
        let live = stream::iter([Event::default().comment("live")]);
        event_stream(live.chain(events).take_until(closing))
    }
}
