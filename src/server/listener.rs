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
}

/// The connections that are open.
pub struct Connections {
    tasks: TaskTracker,
    /// Asks each to close as soon as it has no request in progress.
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
        Ok(Self { socket, max_connections })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until `stop`, then closes the port and hands over the connections that remain.
    pub async fn accept_until(self, stop: impl Future<Output = ()>, server: Server) -> Connections {
        let connections =
            Connections { tasks: TaskTracker::new(), close: CancellationToken::new() };
        tokio::select! {
            () = self.accept(Arc::new(server), &connections) => {}
            () = stop => {}
        }
        connections
    }

    async fn accept(&self, server: Arc<Server>, connections: &Connections) {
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
                    let activity = idle.track(connections.close.child_token());
                    connections.tasks.spawn(async move {
                        metrics::connections_changed(1);
                        server.serve(stream, peer, activity).await;
                        metrics::connections_changed(-1);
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
}

impl Connections {
    /// Lets every request in progress finish, and closes each connection after it.
    pub async fn close(self) {
        self.close.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
