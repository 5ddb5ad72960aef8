//! The one middleware. It admits a request, and gives its answer an id, a count and a line in the log.

use std::collections::HashSet;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::{Body, HttpBody};
use axum::extract::{MatchedPath, Request};
use axum::http::header::{CONNECTION, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::Route;
use futures_util::StreamExt;
use tower::Service;
use tracing::Level;

use super::access::{self, Access};
use super::keys::Key;
use crate::http::{Code, Problem, Role};
use crate::metrics::{self, Endpoint};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_REQUEST_ID_BYTES: usize = 128;

/// The address that a request came from.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

pub struct Gate {
    access: Arc<Access>,
    /// The documented routes. All others share one label in the metrics.
    routes: HashSet<Arc<str>>,
    other_route: Arc<str>,
}

impl Gate {
    pub fn new<'a>(access: Arc<Access>, routes: impl Iterator<Item = &'a str>) -> Self {
        Self { access, routes: routes.map(Arc::from).collect(), other_route: "other".into() }
    }

    pub fn pass(
        &self,
        mut request: Request,
        next: &mut Route,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
        let mut exchange = Exchange {
            started: Instant::now(),
            id: request_id(&request),
            peer: request.extensions().get().copied(),
            path: request.uri().path().into(),
            endpoint: Endpoint {
                method: method_label(request.method()),
                route: route
                    .and_then(|route| self.routes.get(route))
                    .unwrap_or(&self.other_route)
                    .clone(),
            },
            needed: route.and_then(|route| access::role_needed(request.method(), route)),
            key: None,
            has_body: !request.body().is_end_stream(),
        };
        let admitted = self.admit(&mut request, &mut exchange).map(|()| next.call(request));
        async move {
            let response = match admitted {
                Ok(answer) => answer.await?,
                Err(problem) => problem.into_response(),
            };
            Ok(exchange.finish(response))
        }
    }

    fn admit(&self, request: &mut Request, exchange: &mut Exchange) -> Result<(), Problem> {
        self.access.check_site(request.headers())?;
        if let Some(needed) = exchange.needed {
            let (caller, key) = self.access.identify(request.headers())?;
            exchange.key = key;
            caller.admit_role(needed)?;
            request.extensions_mut().insert(caller);
        }
        Ok(())
    }
}

/// What is remembered of a request until it is answered.
///
/// The id and path are copies: a slice would keep each waiter's 8 KiB read buffer alive.
struct Exchange {
    started: Instant,
    id: HeaderValue,
    peer: Option<Peer>,
    path: Box<str>,
    endpoint: Endpoint,
    needed: Option<Role>,
    key: Option<Arc<Key>>,
    has_body: bool,
}

impl Exchange {
    fn finish(self, mut response: Response) -> Response {
        let status = response.status();
        let refusal = response.extensions().get::<Code>().copied();
        let code = refusal.map(Code::as_str);
        self.log(status, code);
        metrics::request_answered(self.endpoint, status.as_u16(), self.started.elapsed());
        if let Some(code) = code {
            metrics::request_refused(code);
        }

        let headers = response.headers_mut();
        headers.insert(REQUEST_ID, self.id);
        // Refused waiters that stayed connected would fill the room that is kept for releases. And an
        // unread body can end the connection, which the caller must know before it sends on it again.
        if refusal == Some(Code::Overloaded) || self.has_body && refusal.is_some_and(precedes_body)
        {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        match self.key {
            // A stream can stay open for days, and must not outlive the key that opened it.
            Some(key)
                if headers.get(CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream") =>
            {
                let revoked = key.revoked.clone().cancelled_owned();
                response.map(|body| Body::from_stream(body.into_data_stream().take_until(revoked)))
            }
            _ => response,
        }
    }

    /// The query, the headers and the problem's detail stay out, since each can hold a token.
    fn log(&self, status: StatusCode, code: Option<&str>) {
        macro_rules! log {
            ($level:expr) => {
                tracing::event!(
                    $level,
                    request_id = self.id.to_str().ok(),
                    method = self.endpoint.method,
                    path = &*self.path,
                    status = status.as_u16(),
                    code,
                    key = self.key.as_ref().map(|key| key.caller.actor()),
                    peer = self.peer.map(|peer| tracing::field::display(peer.0)),
                    took_ms = self.started.elapsed().as_micros() as f64 / 1000.0,
                    "request"
                )
            };
        }
        // "Busy", "sold out" and the like are ordinary answers, and come by the thousand.
        let is_ordinary =
            !status.is_client_error() || matches!(status.as_u16(), 404 | 409 | 410 | 412);
        if status.is_server_error() {
            log!(Level::WARN);
        } else if is_ordinary && self.needed != Some(Role::Admin) {
            log!(Level::DEBUG);
        } else {
            log!(Level::INFO);
        }
    }
}

/// Whether this refusal can come before the body has been read.
fn precedes_body(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        Unauthenticated | Forbidden | NotFound | MethodNotAllowed | RequestTimeout | TooLarge
    )
}

/// The id that a proxy or the caller gave, so that their logs and ours can be joined; else a new one.
fn request_id(request: &Request) -> HeaderValue {
    let is_usable = |id: &&[u8]| {
        (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()) && id.iter().all(u8::is_ascii_graphic)
    };
    let mut digits = [0; 16];
    let id = request
        .headers()
        .get(REQUEST_ID)
        .map(HeaderValue::as_bytes)
        .filter(is_usable)
        .unwrap_or_else(|| {
            const_hex::encode_to_slice(rand::random::<[u8; 8]>(), &mut digits)
                .expect("two digits for each byte");
            &digits
        });
    HeaderValue::from_bytes(id).expect("visible ASCII fits a header")
}

/// A caller can invent methods, and must not invent metrics by it.
fn method_label(method: &Method) -> &'static str {
    ["POST", "GET", "DELETE", "PUT", "HEAD", "OPTIONS"]
        .into_iter()
        .find(|known| method == known)
        .unwrap_or("other")
}
