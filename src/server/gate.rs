//! The one middleware. It checks a request's size and access before its route runs, and logs its answer.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{MatchedPath, Request};
use axum::http::HeaderValue;
use axum::http::header::{CONNECTION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::Route;
use futures_util::StreamExt;
use tower::Service;

use super::access::{self, Access};
use super::keys::Key;
use super::request_log::RequestLog;
use crate::http::{Code, Problem, Resumption, Role, Timestamp};
use crate::limits::HEAD_BYTES;
use crate::store::Pacer;

/// A request's key, and when a stream that it opens must end.
type KeyUntil = (Arc<Key>, Option<Timestamp>);

pub struct Gate {
    access: Arc<Access>,
    pacer: Arc<Pacer>,
    /// The documented routes. All others share one label in the metrics.
    routes: HashSet<Arc<str>>,
    other_route: Arc<str>,
}

impl Gate {
    pub fn new<'a>(
        access: Arc<Access>,
        pacer: Arc<Pacer>,
        routes: impl Iterator<Item = &'a str>,
    ) -> Self {
        Self { access, pacer, routes: routes.map(Arc::from).collect(), other_route: "other".into() }
    }

    pub fn pass(
        &self,
        mut request: Request,
        next: &mut Route,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
        let needed = route.and_then(|route| access::role_needed(request.method(), route));
        let label = route.and_then(|route| self.routes.get(route)).unwrap_or(&self.other_route);
        let log = RequestLog::start(&request, label.clone(), needed == Some(Role::Admin));
        let has_body = !request.body().is_end_stream();
        let resumption = Resumption::of(request.headers()).filter(|_| needed == Some(Role::Read));
        let mut key = None;
        let admitted = self.admit(&mut request, needed, &mut key).map(|()| next.call(request));
        async move {
            let mut response = match admitted {
                Ok(answer) => answer.await?,
                Err(problem) => problem.into_response(),
            };
            log.finish(&mut response, key.as_ref().map(|(key, _)| key.caller().actor()));
            let code = response.extensions().get().copied();
            if let Some(resumption) = resumption {
                response = resumption.soften(response);
            }
            if code.is_some_and(|code| ends_connection(code, has_body)) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok(end_stream_with_key(response, key))
        }
    }

    /// Sets `key` as soon as it is known, so that the log names it even if its role is too low.
    fn admit(
        &self,
        request: &mut Request,
        needed: Option<Role>,
        key: &mut Option<KeyUntil>,
    ) -> Result<(), Problem> {
        check_head_size(request)?;
        self.access.check_origin_and_host(request.headers())?;
        let Some(needed) = needed else { return Ok(()) };
        let (caller, found) = self.access.identify(request.headers())?;
        *key = found.map(|key| {
            // A keepalive stream outlasts its ID token, or a long job would lose its lock.
            let expires_at = if needed == Role::Read { &caller } else { key.caller() }.expires_at;
            (key, expires_at)
        });
        caller.admit_role(needed)?;
        if needed > Role::Read {
            self.pacer.note_change();
        }
        request.extensions_mut().insert(caller);
        Ok(())
    }
}

fn check_head_size(request: &Request) -> Result<(), Problem> {
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    let headers = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len());
    if target + headers.sum::<usize>() <= HEAD_BYTES {
        return Ok(());
    }
    let detail = "The URL and headers are over 16 KiB. Send long fields in the body.";
    Err(Problem::new(Code::HeadTooLarge, detail))
}

/// Whether the connection closes after this refusal.
fn ends_connection(refusal: Code, has_body: bool) -> bool {
    use Code::*;
    match refusal {
        // Refused waiters that stayed connected would use up the connections that releases need.
        Overloaded => true,
        // The connection would keep the large buffer that this head needed.
        HeadTooLarge => true,
        // These can leave the body unread, and then the connection cannot carry another request.
        Unauthenticated | Forbidden | NotFound | MethodNotAllowed | RequestTimeout | TooLarge => {
            has_body
        }
        _ => false,
    }
}

/// A stream can stay open for days, and must not outlive the key that opened it.
fn end_stream_with_key(response: Response, key: Option<KeyUntil>) -> Response {
    let is_stream =
        || response.headers().get(CONTENT_TYPE).is_some_and(|it| it == "text/event-stream");
    let Some((key, expires_at)) = key.filter(|_| is_stream()) else { return response };
    let ended = async move { key.ended(expires_at).await };
    response.map(|body| Body::from_stream(body.into_data_stream().take_until(ended)))
}
