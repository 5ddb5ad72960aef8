//! One connection, from its handshake to its close.
//!
//! Only HTTP/1 is spoken. A connection then carries one request at a time, so a long wait can
//! never hold up a release, and a caller that hangs up is noticed by itself.

use std::convert::Infallible;
use std::error::Error;
use std::io;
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
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::idle::Activity;
use super::router::App;
use super::tls::Tls;
use crate::http::{Code, Problem};
use crate::limits::{HANDSHAKE_TIME, HEAD_BUFFER_BYTES, HEAD_TIME, STALLED_WRITE_TIME};
use crate::metrics;

/// The time that a closing connection gets to send its first request, or to read its last answer.
const GRACE: Duration = Duration::from_secs(1);

/// A waiter whose host vanished sends nothing; probes find that out within 30 s.
const PROBES: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(15))
    .with_interval(Duration::from_secs(5))
    .with_retries(3);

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
            .max_header_size(HEAD_BUFFER_BYTES)
            .max_buf_size(HEAD_BUFFER_BYTES);
        Self { app, tls, http }
    }

    /// Answers requests until the peer leaves, or until the connection is told to close.
    pub async fn serve(&self, mut stream: TcpStream, peer: SocketAddr, activity: Arc<Activity>) {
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
        let io = tokio::select! {
            io = self.open(&mut stream) => match io {
                Ok(io) => io,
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
            let mut http = pin!(self.http.serve_connection(TokioIo::new(io), service));
            tokio::select! {
                biased;
                ended = &mut http => ended,
                () = &mut closing => {
                    if !used.load(Relaxed) {
                        return;
                    }
                    http.as_mut().graceful_shutdown();
                    let Err(error) = http.await else { return };
                    Err(error)
                }
            }
        };
        if let Err(error) = ended {
            tracing::debug!(%peer, "connection ended: {error}");
            let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
            if cause.is_some_and(|cause| cause.kind() == io::ErrorKind::TimedOut) {
                // The peer has stopped reading. A reset frees what the kernel still holds for it.
                let _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO));
            }
            if !error.is_parse() {
                return;
            }
        }
        // Closing on unread input resets the connection, which can cost the peer the refusal that it was sent.
        let _ = timeout(GRACE, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }

    /// Tells a connection past the limit to come back later.
    pub async fn refuse(&self, mut stream: TcpStream) {
        metrics::request_refused(Code::Overloaded.as_str());
        let service = service_fn(|_| async {
            let detail = "This instance has as many connections as it allows (--max-connections). Try again shortly.";
            Ok::<_, Infallible>(Problem::new(Code::Overloaded, detail).into_response())
        });
        let _ = timeout(GRACE, async {
            let io = TokioIo::new(self.open(&mut stream).await.ok()?);
            self.http.clone().keep_alive(false).serve_connection(io, service).await.ok()
        })
        .await;
    }

    async fn open<'a>(&self, stream: &'a mut TcpStream) -> io::Result<Box<dyn Io + 'a>> {
        set_options(stream)?;
        let mut socket = TimeoutWriter::new(stream);
        socket.set_timeout(Some(STALLED_WRITE_TIME));
        let socket = Box::pin(socket);
        let Some(tls) = &self.tls else { return Ok(Box::new(socket)) };
        // Boxed, or every plain connection would carry room for a handshake.
        let handshake = Box::pin(tls.acceptor().accept(socket));
        Ok(Box::new(timeout(HANDSHAKE_TIME, handshake).await??))
    }
}

/// Sets a socket up so that a peer that vanishes is noticed.
fn set_options(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let options = SockRef::from(stream);
    options.set_tcp_keepalive(&PROBES)?;
    #[cfg(target_os = "linux")]
    {
        // The kernel sends no probes while data is unacknowledged, so a stream needs the timeout
        // too. The low-water mark stops it from buffering megabytes for each slow reader.
        // Errors are ignored, because some sandboxes lack these options.
        let _ = options.set_tcp_user_timeout(Some(Duration::from_secs(30)));
        let _ = options.set_tcp_notsent_lowat(32 << 10);
    }
    Ok(())
}
