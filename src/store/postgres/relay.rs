//! Carries notifications to the other instances, by NOTIFY and LISTEN.
//!
//! NOTIFY holds one lock for the whole server until its commit ends, so it is sent after the batch's
//! commit, in a transaction that waits for no disk. Through a pooler the instance does not
//! listen. It then counts as deaf, and its watchers poll more often.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_postgres::AsyncMessage;
use tokio_postgres::types::Type;
use tokio_util::task::AbortOnDropHandle;

use super::server::{Server, connect};
use crate::store::hosted::Bytes;
use crate::store::{Identity, StoreError};

/// Lets the notifications of a busy instance share one NOTIFY.
const SEND_PAUSE: Duration = Duration::from_millis(2);
/// More are dropped while the server is slow. They are only hints.
const MOST_UNSENT: usize = 1024;
/// NOTIFY takes less than 8,000 bytes.
const PIECE_BYTES: usize = 7000;
const ECHO_EVERY: Duration = Duration::from_secs(10);
const ECHO_TIME: Duration = Duration::from_secs(2);

/// Whether this session was started by our own connection. A pooler lends sessions that it started
/// itself, and gives them the client's name with SET.
const IS_DIRECT: &str = "SELECT source = 'client' FROM pg_settings WHERE name = 'application_name'";

/// The sending instance, and each notification's channel and message.
type Packet = (String, Vec<(Bytes, Bytes)>);

pub struct Relay {
    identity: Arc<Identity>,
    unsent: Mutex<Vec<(Bytes, Bytes)>>,
    has_unsent: Notify,
}

impl Relay {
    pub fn new(identity: Arc<Identity>) -> Self {
        Self { identity, unsent: Mutex::default(), has_unsent: Notify::new() }
    }

    pub fn send(&self, notifications: Vec<(Bytes, Bytes)>) {
        let mut unsent = self.unsent.lock();
        if !notifications.is_empty() && unsent.len() < MOST_UNSENT {
            unsent.extend(notifications);
            self.has_unsent.notify_one();
        }
    }

    pub async fn run(&self, server: &Server) {
        let send = async {
            loop {
                self.has_unsent.notified().await;
                let mut unsent = std::mem::take(&mut *self.unsent.lock());
                unsent.dedup();
                if !unsent.is_empty() {
                    let _ = self.notify(server, unsent).await;
                }
                sleep(SEND_PAUSE).await;
            }
        };
        let listen = async {
            loop {
                self.identity.listeners.set_deaf(true);
                if self.listen(server).await.is_ok() {
                    tracing::info!(
                        "notifications cannot arrive, as through PgBouncer: polling instead"
                    );
                    return std::future::pending::<()>().await;
                }
                sleep(ECHO_TIME).await;
            }
        };
        tokio::join!(send, listen);
    }

    /// Listens until the connection fails. Returns `Ok` if it works and yet can hear nothing.
    async fn listen(&self, server: &Server) -> Result<(), StoreError> {
        let (identity, echo) = (self.identity.clone(), Arc::new(Notify::new()));
        let (heard, mut pieces) = (echo.clone(), String::new());
        let on_message = move |message| {
            if let AsyncMessage::Notification(notification) = message
                && let Some(packet) = assemble(&mut pieces, notification.payload())
            {
                deliver(&identity, packet, &heard);
            }
        };
        let (client, task) = server.ask(connect(&server.endpoint, on_message)).await?;
        let mut task = AbortOnDropHandle::new(task);
        // A LISTEN would stay on the pooler's session, since an UNLISTEN may go to another.
        if !server.ask(client.query_typed_one(IS_DIRECT, &[])).await?.get::<_, bool>(0) {
            return Ok(());
        }
        server.ask(client.batch_execute(&format!("LISTEN {}", channel(server)))).await?;
        let hears_itself = async || -> Result<bool, StoreError> {
            self.notify(server, Vec::new()).await?;
            Ok(timeout(ECHO_TIME, echo.notified()).await.is_ok())
        };
        if !hears_itself().await? && !hears_itself().await? {
            return server.ask(client.batch_execute("UNLISTEN *")).await;
        }
        self.identity.listeners.set_deaf(false);
        while timeout(ECHO_EVERY, &mut task).await.is_err() && hears_itself().await? {}
        Err(server.unavailable("sends no more notifications"))
    }

    /// The pieces of one transaction arrive together and in order. Each starts with how many follow.
    async fn notify(&self, server: &Server, unsent: Vec<(Bytes, Bytes)>) -> Result<(), StoreError> {
        let packet: Packet = (self.identity.instance.clone(), unsent);
        let text = BASE64_STANDARD.encode(rmp_serde::to_vec(&packet).expect("it is plain data"));
        let count = text.len().div_ceil(PIECE_BYTES);
        let piece =
            |(index, piece)| format!("{} {}", count - 1 - index, String::from_utf8_lossy(piece));
        let pieces: Vec<_> = text.as_bytes().chunks(PIECE_BYTES).enumerate().map(piece).collect();
        let sql = "SELECT count(pg_notify($1, piece)) FROM unnest($2) AS piece";
        let channel = channel(server);
        server
            .query_one(sql, &[(&channel, Type::TEXT), (&pieces, Type::TEXT_ARRAY)])
            .await
            .map(drop)
    }
}

fn channel(server: &Server) -> String {
    format!("lockstock_{}", server.store_id)
}

fn assemble(pieces: &mut String, payload: &str) -> Option<Packet> {
    let (following, piece) = payload.split_once(' ')?;
    pieces.push_str(piece);
    let text = (following == "0").then(|| std::mem::take(pieces))?;
    rmp_serde::from_slice(&BASE64_STANDARD.decode(text).ok()?).ok()
}

fn deliver(identity: &Identity, (sender, notifications): Packet, echo: &Notify) {
    if sender != identity.instance {
        let own = notifications.iter().filter(|(channel, _)| identity.listens_to(channel));
        own.for_each(|(_, message)| identity.listeners.deliver(message));
    } else if notifications.is_empty() {
        echo.notify_one();
    }
}
