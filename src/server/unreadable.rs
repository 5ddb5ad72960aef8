//! Explains a request that is not valid HTTP.
//!
//! hyper answers those by itself, with no body and no way to supply one. So its answer is held
//! back here, and a problem document goes out in its place.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::response::IntoResponse;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use crate::http::{Code, Problem};
use crate::limits::HEAD_BYTES;
use crate::metrics;

pub struct ExplainBadHttp<Io> {
    io: Io,
    held_back: bool,
}

impl<Io: AsyncWrite + Unpin> ExplainBadHttp<Io> {
    pub fn new(io: Io) -> Self {
        Self { io, held_back: false }
    }

    /// Sends the answer to the request that ended the connection with `error`, if one is owed.
    pub async fn explain(&mut self, error: &hyper::Error) -> io::Result<()> {
        if !self.held_back {
            return Ok(());
        }
        let problem = if error.is_parse_too_large() {
            let limit = HEAD_BYTES >> 10;
            let detail = format!(
                "The URL and headers are over {limit} KiB or 100 lines. Send long fields in the body."
            );
            Problem::new(Code::HeadTooLarge, detail)
        } else {
            Problem::invalid(format!(
                "This is not valid HTTP/1.1 ({error}). Percent-encode names: a space is %20."
            ))
        };
        metrics::request_refused(problem.code.as_str());
        let status = problem.code.status();
        let body = axum::body::to_bytes(problem.into_response().into_body(), usize::MAX)
            .await
            .map_err(io::Error::other)?;
        let head = format!(
            "HTTP/1.1 {status}\r\ncontent-type: application/problem+json\r\n\
             content-length: {}\r\nconnection: close\r\n\r\n",
            body.len()
        );
        self.io.write_all(&[head.as_bytes(), &body].concat()).await?;
        self.io.shutdown().await
    }
}

/// Recognises hyper's own refusal. It is the only 4xx without a body, and no JSON body can hold
/// these bytes, because JSON escapes line ends.
fn is_bare_refusal(bytes: &[u8]) -> bool {
    const NO_BODY: &[u8] = b"\r\ncontent-length: 0\r\n";
    bytes.starts_with(b"HTTP/1.1 4") && bytes.windows(NO_BODY.len()).any(|line| line == NO_BODY)
}

impl<Io: AsyncRead + Unpin> AsyncRead for ExplainBadHttp<Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl<Io: AsyncWrite + Unpin> AsyncWrite for ExplainBadHttp<Io> {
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
        match slices {
            [head] if is_bare_refusal(head) => {
                self.held_back = true;
                Poll::Ready(Ok(head.len()))
            }
            _ => Pin::new(&mut self.io).poll_write_vectored(cx, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.held_back { Poll::Ready(Ok(())) } else { Pin::new(&mut self.io).poll_shutdown(cx) }
    }
}
