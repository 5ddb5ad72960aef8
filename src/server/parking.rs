//! Takes a connection away from hyper while its request waits for a lock.
//!
//! hyper keeps two buffers for each connection, which would be most of a waiter's memory. It cannot be
//! paused, so it is dropped. Once the answer is ready, a new one reads a stand-in for the request and
//! sends that answer.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use axum::http::header::{CONNECTION, TRANSFER_ENCODING};
use axum::http::{Request, Version};
use futures_util::future::MaybeDone;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use crate::http::notice_wait;
use crate::limits::HEAD_BYTES;

/// The request in progress on one connection. It is kept here, so that it outlives hyper.
pub struct InProgress<F: Future>(Mutex<State<F>>);

struct State<F: Future> {
    answer: Pin<Box<MaybeDone<F>>>,
    /// None for a request that is never parked.
    stand_in: Option<StandIn>,
    is_waiting: bool,
}

/// All that hyper takes from a request into its answer.
#[derive(Clone, Copy)]
struct StandIn {
    version: Version,
    keeps_alive: bool,
}

impl StandIn {
    /// Leaves the less usual ways to frame a request or to end a connection to hyper.
    fn of<B>(request: &Request<B>) -> Option<Self> {
        let (version, mut options) =
            (request.version(), request.headers().get_all(CONNECTION).iter());
        let keeps_alive = match (options.next().map(AsRef::<[u8]>::as_ref), options.next()) {
            _ if request.headers().contains_key(TRANSFER_ENCODING) => return None,
            (None, _) => version == Version::HTTP_11,
            (Some(option), None) if option.eq_ignore_ascii_case(b"keep-alive") => true,
            (Some(option), None) if option.eq_ignore_ascii_case(b"close") => false,
            _ => return None,
        };
        Some(Self { version, keeps_alive })
    }
}

impl<F: Future> InProgress<F> {
    pub fn new() -> Self {
        Self(Mutex::new(State {
            answer: Box::pin(MaybeDone::Gone),
            stand_in: None,
            is_waiting: false,
        }))
    }

    /// Starts on a request that hyper has read, unless that is the stand-in for an answered one.
    pub fn answer<B, Start: FnOnce(Request<B>) -> F>(
        &self,
        request: Request<B>,
        start: Start,
    ) -> impl Future<Output = F::Output> + use<'_, F, B, Start> {
        let mut state = self.0.lock();
        if matches!(*state.answer, MaybeDone::Gone) {
            state.stand_in = StandIn::of(&request);
            state.answer.set(MaybeDone::Future(start(request)));
        }
        poll_fn(|cx| {
            let state = &mut *self.0.lock();
            let (progress, is_waiting) = notice_wait(|| state.answer.as_mut().poll(cx));
            state.is_waiting = is_waiting && progress.is_pending() && state.stand_in.is_some();
            progress.map(|()| state.answer.as_mut().take_output().expect("it is done"))
        })
    }

    /// Ends once hyper may be dropped. It wakes nobody, so poll it right after hyper.
    pub async fn may_park(&self, is_flushed: &AtomicBool) {
        let may_park = || self.0.lock().is_waiting && is_flushed.load(Relaxed);
        poll_fn(|_| if may_park() { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    /// Waits for the answer, and leaves the stand-in for hyper to read. False if the caller hung up.
    ///
    /// `unread` is what hyper has read past the request.
    pub async fn park<Io: AsyncRead + Unpin>(
        &self,
        io: &mut Resumable<'_, Io>,
        mut unread: Vec<u8>,
        is_closing: impl Fn() -> bool,
    ) -> bool {
        unread.append(&mut io.unread);
        loop {
            tokio::select! {
                // A hang-up comes first, so that no lock is granted to a caller who is known to be gone.
                biased;
                read = io.io.read_buf(&mut unread), if unread.len() < HEAD_BYTES => {
                    if !matches!(read, Ok(1..)) {
                        return false;
                    }
                }
                () = poll_fn(|cx| self.0.lock().answer.as_mut().poll(cx)) => break,
            }
        }
        let state = &mut *self.0.lock();
        state.is_waiting = false;
        let StandIn { version, keeps_alive } = state.stand_in.expect("it was parked");
        let option = if keeps_alive && !is_closing() { "keep-alive" } else { "close" };
        io.unread = format!("POST / {version:?}\r\nconnection: {option}\r\n\r\n").into_bytes();
        io.unread.append(&mut unread);
        true
    }
}

/// A connection that gives its reader `unread` first.
pub struct Resumable<'a, Io> {
    pub io: Io,
    unread: Vec<u8>,
    /// False while hyper may still hold a part of an earlier answer.
    is_flushed: &'a AtomicBool,
}

impl<'a, Io> Resumable<'a, Io> {
    pub fn new(io: Io, is_flushed: &'a AtomicBool) -> Self {
        Self { io, unread: Vec::new(), is_flushed }
    }
}

impl<Io: AsyncRead + Unpin> AsyncRead for Resumable<'_, Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            return Pin::new(&mut self.io).poll_read(cx, buffer);
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(self.unread.drain(..length).as_slice());
        Poll::Ready(Ok(()))
    }
}

impl<Io: AsyncWrite + Unpin> AsyncWrite for Resumable<'_, Io> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.is_flushed.store(false, Relaxed);
        Pin::new(&mut self.io).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.io).poll_flush(cx))?;
        self.is_flushed.store(true, Relaxed);
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
