//! Accepts connections while there is room, and refuses the rest quickly.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::Server;
use super::idle::IdleConnections;
use crate::metrics;

/// Connections past the limit that are being told so. Further ones wait in the kernel's backlog.
pub const MAX_REFUSALS: usize = 64;
/// The kernel lowers this to its own maximum.
const BACKLOG: u32 = 65_535;
/// Accepting fails when the system is out of descriptors or memory; trying again at once would spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);
/// How long a new connection waits for an idle one that was told to close.
const CLOSING_TIME: Duration = Duration::from_millis(100);
/// A flood of connections must not become a flood of log lines.
const WARN_EVERY: Duration = Duration::from_secs(10);

pub struct Listener {
    socket: TcpListener,
    max_connections: usize,
    connections: TaskTracker,
    /// Asks each connection to close as soon as it has no request in progress.
    close: CancellationToken,
}

impl Listener {
    pub fn bind(address: SocketAddr, max_connections: usize) -> anyhow::Result<Self> {
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        let socket = listen().with_context(|| {
            format!("cannot listen on {address} (choose another with --listen)")
        })?;
        let (connections, close) = (TaskTracker::new(), CancellationToken::new());
        Ok(Self { socket, max_connections, connections, close })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until this future is dropped.
    pub async fn accept(&self, server: Server) {
        let server = Arc::new(server);
        let room = Arc::new(Semaphore::new(self.max_connections));
        let refusals = Arc::new(Semaphore::new(MAX_REFUSALS));
        let idle = Arc::new(IdleConnections::default());
        let mut warned_at: Option<Instant> = None;
        loop {
            let (stream, peer) = match self.socket.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                    continue;
                }
            };
            if room.available_permits() == 0 {
                let closes_idle = idle.close_one();
                if warned_at.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
                    warned_at = Some(Instant::now());
                    let remedy =
                        if closes_idle { "closing the longest idle" } else { "refusing new ones" };
                    let limit = self.max_connections;
                    tracing::warn!(
                        "at the limit of {limit} connections (--max-connections): {remedy}"
                    );
                }
                if closes_idle {
                    let _ = timeout(CLOSING_TIME, room.acquire()).await;
                }
            }
            let server = server.clone();
            tokio::select! {
                biased;
                Ok(permit) = room.clone().acquire_owned() => {
                    let activity = idle.track(self.close.child_token());
                    self.connections.spawn(async move {
                        metrics::CONNECTIONS.inc();
                        server.serve(stream, peer, activity).await;
                        metrics::CONNECTIONS.dec();
                        drop(permit);
                    });
                }
                Ok(permit) = refusals.clone().acquire_owned() => {
                    tokio::spawn(async move {
                        server.refuse(stream).await;
                        drop(permit);
                    });
                }
            }
        }
    }

    /// Closes the port at once, and each connection after its request in progress. The result waits for that.
    pub fn close(self) -> impl Future<Output = ()> {
        drop(self.socket);
        self.close.cancel();
        self.connections.close();
        async move { self.connections.wait().await }
    }
}
