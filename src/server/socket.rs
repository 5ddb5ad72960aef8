//! A client's socket, set up so that a peer that vanishes or stops reading is noticed.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Sleep;

use crate::limits::STALLED_WRITE_TIME;

/// A waiter whose host vanished sends nothing; probes find that out within 30 s.
const PROBES: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(15))
    .with_interval(Duration::from_secs(5))
    .with_retries(3);

pub struct Socket {
    stream: TcpStream,
    /// Runs while a write is blocked.
    stall: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let options = SockRef::from(&stream);
        options.set_tcp_keepalive(&PROBES)?;
        #[cfg(target_os = "linux")]
        {
            // The kernel sends no probes while data is unacknowledged, so a stream needs the timeout
            // too. The low-water mark stops it from buffering megabytes for each slow reader.
            // Errors are ignored, because some sandboxes lack these options.
            let _ = options.set_tcp_user_timeout(Some(Duration::from_secs(30)));
            let _ = options.set_tcp_notsent_lowat(32 << 10);
        }
        Ok(Self { stream, stall: None })
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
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
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write_vectored(cx, slices) {
            self.stall = None;
            return Poll::Ready(written);
        }
        ready!(
            self.stall
                .get_or_insert_with(|| Box::pin(tokio::time::sleep(STALLED_WRITE_TIME)))
                .as_mut()
                .poll(cx)
        );
        // A reset frees what the kernel still holds for this peer.
        SockRef::from(&self.stream).set_linger(Some(Duration::ZERO))?;
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the peer stopped reading")))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
