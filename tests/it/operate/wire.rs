//! A bare connection, for requests that an HTTP client would not send.

use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

pub struct Wire(pub TcpStream);

impl Wire {
    pub async fn send(address: SocketAddr, bytes: impl AsRef<[u8]>) -> Self {
        let mut wire = Self(TcpStream::connect(address).await.unwrap());
        wire.more(bytes).await;
        wire
    }

    /// The start of a request, such as `GET /healthz`, with no body.
    pub async fn request(address: SocketAddr, line: &str) -> Self {
        Self::send(address, format!("{line} HTTP/1.1\r\nHost: localhost\r\n\r\n")).await
    }

    /// The service may have refused and closed already; `answer` then tells.
    pub async fn more(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.0.write_all(bytes.as_ref()).await;
    }

    /// The status and JSON body of the next answer, or `None` if the connection closes first.
    pub async fn answer(&mut self) -> Option<(u16, Value)> {
        let mut bytes = Vec::new();
        loop {
            if within("the service answers", self.0.read_buf(&mut bytes)).await.ok()? == 0 {
                return None;
            }
            let text = String::from_utf8_lossy(&bytes);
            if let Some((head, body)) = text.split_once("\r\n\r\n")
                && let Ok(json) = serde_json::from_str(body)
            {
                return Some((head[9..12].parse().unwrap(), json));
            }
        }
    }

    /// All that arrives until the connection closes.
    pub async fn rest(&mut self) -> String {
        let mut text = String::new();
        within("the connection closes", self.0.read_to_string(&mut text)).await.unwrap();
        text
    }

    /// Asserts the next answer's status and code, and returns its detail.
    pub async fn problem(&mut self, status: u16, code: &str) -> String {
        let (found, body) = self.answer().await.expect("closed without an answer");
        assert!(found == status && body["code"] == code, "expected {status} {code}, got {body}");
        body["detail"].as_str().unwrap().to_owned()
    }
}
