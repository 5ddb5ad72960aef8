//! One connection, from its handshake to its close.
//!
//! Only HTTP/1 is spoken. A connection then carries one request at a time, so a long wait can
//! never hold up a release, and a caller that hangs up is noticed by itself.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::response::IntoResponse;
use futures_util::TryFutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};

use super::idle::Activity;
use super::router::App;
use super::socket::Socket;
use super::tls::Tls;
use super::unreadable::ExplainBadHttp;
use crate::http::{Code, Problem};
use crate::limits::{HANDSHAKE_TIME, HEAD_BYTES, HEAD_TIME};
use crate::metrics;

/// The time that a closing connection gets to send its first request, or to read its last answer.
const GRACE: Duration = Duration::from_secs(1);

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// What all connections share.
pub struct Server {
    app: App,
    tls: Option<Arc<Tls>>,
    http: http1::Builder,
}

impl Server {
    pub fn new(app: App, tls: Option<Arc<Tls>>, idle_timeout: Duration) -> Self {
        let mut http = http1::Builder::new();
        // hyper starts this timer when the last answer ends, so it covers the idle time.
        http.timer(TokioTimer::new())
            .header_read_timeout(idle_timeout)
            .max_header_size(HEAD_BYTES)
            .max_buf_size(HEAD_BYTES);
        Self { app, tls, http }
    }

    /// Answers requests until the peer leaves, or until the connection is told to close.
    pub async fn serve(&self, stream: TcpStream, peer: SocketAddr, activity: Arc<Activity>) {
        let opened = Instant::now();
        let used = AtomicBool::new(false);
        let mut closing = pin!(async {
            let told = activity.close.cancelled();
            let is_told = timeout(HEAD_TIME, told).await.is_ok();
            if !used.load(Relaxed) {
                // The first request of a new connection may be on its way.
                sleep_until(opened + GRACE).await;
            } else if !is_told {
                activity.close.cancelled().await;
            }
        });
        let mut io = tokio::select! {
            io = self.open(stream) => match io {
                Ok(io) => ExplainBadHttp::new(io),
                Err(error) => return tracing::debug!(%peer, "no handshake: {error}"),
            },
            () = &mut closing => return,
        };

        let service = service_fn(|request| {
            used.store(true, Relaxed);
            activity.become_busy();
            self.app.answer(request, peer).map_ok(|response| activity.clone().answer(response))
        });
        // Leaving this block drops an unanswered request, which tells it that its caller is gone.
        let ended = {
            let mut http = pin!(self.http.serve_connection(TokioIo::new(&mut io), service));
            tokio::select! {
                biased;
                ended = &mut http => ended,
                () = &mut closing => {
                    if used.load(Relaxed) {
                        http.as_mut().graceful_shutdown();
                        let _ = http.await;
                    }
                    return;
                }
            }
        };
        if let Err(error) = ended {
            tracing::debug!(%peer, "connection ended: {error}");
            if !error.is_parse() || io.explain(&error).await.is_err() {
                return;
            }
        }
        linger(io).await;
    }

    /// Tells a connection past the limit to come back later.
    pub async fn refuse(&self, stream: TcpStream) {
        metrics::request_refused(Code::Overloaded.as_str());
        let service = service_fn(|_| async {
            let detail = "This instance has as many connections as it allows (--max-connections). Try again shortly.";
            Ok::<_, Infallible>(Problem::new(Code::Overloaded, detail).into_response())
        });
        let _ = timeout(GRACE, async {
            let mut io = self.open(stream).await.ok()?;
            self.http
                .clone()
                .keep_alive(false)
                .serve_connection(TokioIo::new(&mut io), service)
                .await
                .ok()
        })
        .await;
    }

    async fn open(&self, stream: TcpStream) -> std::io::Result<Box<dyn Io>> {
        let socket = Socket::new(stream)?;
        Ok(match &self.tls {
            // Boxed, or every plain connection would carry room for a handshake.
            Some(tls) => Box::pin(handshake(tls, socket)).await?,
            None => Box::new(socket),
        })
    }
}

async fn handshake(tls: &Tls, socket: Socket) -> std::io::Result<Box<dyn Io>> {
    Ok(Box::new(timeout(HANDSHAKE_TIME, tls.acceptor().accept(socket)).await??))
}

/// Closing on unread input resets the connection, which can cost the peer the refusal that it was sent.
async fn linger(mut io: impl Io) {
    let _ = timeout(GRACE, tokio::io::copy(&mut io, &mut tokio::io::sink())).await;
}
