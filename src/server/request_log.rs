//! Gives each request an id, a line in the log and a count in the metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Method, StatusCode};
use axum::response::Response;
use tracing::Level;

use crate::http::Code;
use crate::metrics::{self, Endpoint};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_REQUEST_ID_BYTES: usize = 128;

/// The address that a request came from.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

/// What is remembered of a request until it is answered.
///
/// The id and path are copies, because a slice would keep each waiter's 8 KiB read buffer alive.
pub struct RequestLog {
    started: Instant,
    id: HeaderValue,
    peer: Option<Peer>,
    path: Box<str>,
    endpoint: Endpoint,
    /// What admins do is logged even when it succeeds.
    needs_admin: bool,
}

impl RequestLog {
    pub fn start(request: &Request, route: Arc<str>, needs_admin: bool) -> Self {
        Self {
            started: Instant::now(),
            id: request_id(request),
            peer: request.extensions().get().copied(),
            path: request.uri().path().into(),
            endpoint: Endpoint { method: method_label(request.method()), route },
            needs_admin,
        }
    }

    /// `key` is the name of the caller's API key.
    pub fn finish(self, response: &mut Response, key: Option<&str>) {
        let status = response.status();
        let code = response.extensions().get::<Code>().map(|code| code.as_str());
        self.write_line(status, code, key);
        metrics::request_answered(self.endpoint, status.as_u16(), self.started.elapsed());
        if let Some(code) = code {
            metrics::request_refused(code);
        }
        response.headers_mut().insert(REQUEST_ID, self.id);
    }

    /// The query, the headers and the problem's detail stay out, since each can hold a token.
    fn write_line(&self, status: StatusCode, code: Option<&str>, key: Option<&str>) {
        macro_rules! log {
            ($level:expr) => {
                tracing::event!(
                    $level,
                    request_id = self.id.to_str().ok(),
                    method = self.endpoint.method,
                    path = &*self.path,
                    status = status.as_u16(),
                    code,
                    key,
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
        } else if is_ordinary && !self.needs_admin {
            log!(Level::DEBUG);
        } else {
            log!(Level::INFO);
        }
    }
}

/// Keeps an id that a proxy or the caller gave, so that their logs and ours can be joined.
fn request_id(request: &Request) -> HeaderValue {
    let is_usable = |id: &&[u8]| {
        (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()) && id.iter().all(u8::is_ascii_graphic)
    };
    let given = request.headers().get(REQUEST_ID).map(HeaderValue::as_bytes).filter(is_usable);
    let random = const_hex::const_encode::<8, false>(&rand::random());
    HeaderValue::from_bytes(given.unwrap_or(random.as_bytes()))
        .expect("visible ASCII fits a header")
}

/// Unknown methods share one label, so that callers cannot add series to the metrics.
fn method_label(method: &Method) -> &'static str {
    ["POST", "GET", "DELETE", "PUT", "HEAD", "OPTIONS"]
        .into_iter()
        .find(|known| method == known)
        .unwrap_or("other")
}
