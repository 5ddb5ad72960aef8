//! A TCP proxy that breaks on demand, in front of Redis or of the service.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::Port;

#[derive(Clone, Copy, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    Refuse,
    BlackHole,
    DropReplies,
}

#[derive(Clone, Copy, Default)]
struct Rules {
    fault: Fault,
    idle_limit: Option<Duration>,
    /// A connection ends when this changes.
    cuts: u64,
}

pub struct Proxy {
    rules: watch::Sender<Rules>,
    task: JoinHandle<()>,
    port: Port,
}

impl Proxy {
    pub async fn to(target: SocketAddr) -> Self {
        let port = Port::claim();
        let listener = TcpListener::bind(port.address()).await.unwrap();
        let (rules, watched) = watch::channel(Rules::default());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((caller, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                if watched.borrow().fault != Fault::Refuse {
                    let cuts = watched.borrow().cuts;
                    connections.spawn(relay(caller, target, watched.clone(), cuts));
                }
            }
        });
        Self { rules, task, port }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn redis_url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn http_url(&self) -> String {
        format!("http://{}", self.address())
    }

    /// Closes the open connections. New ones are treated as before.
    pub fn cut(&self) {
        self.rules.send_modify(|rules| rules.cuts += 1);
    }

    /// Closes the open connections, and each new one at once.
    pub fn refuse(&self) {
        self.set(Fault::Refuse);
        self.cut();
    }

    /// Passes nothing either way and closes nothing, as a broken network does. What was sent arrives after `heal`,
    /// unless `cut` comes first.
    pub fn black_hole(&self) {
        self.set(Fault::BlackHole);
    }

    /// Passes requests and loses replies. A connection that lost some is closed by `heal`.
    pub fn drop_replies(&self) {
        self.set(Fault::DropReplies);
    }

    /// Closes any connection that is silent for this long, as load balancers do.
    pub fn cut_idle_after(&self, limit: Duration) {
        self.rules.send_modify(|rules| rules.idle_limit = Some(limit));
    }

    /// Ends `refuse`, `black_hole` or `drop_replies`.
    pub fn heal(&self) {
        self.set(Fault::None);
    }

    fn set(&self, fault: Fault) {
        self.rules.send_modify(|rules| rules.fault = fault);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(
    mut caller: TcpStream,
    target: SocketAddr,
    mut watched: watch::Receiver<Rules>,
    cuts: u64,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    caller.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 16 * 1024], vec![0; 16 * 1024]);
    let mut lost_replies = false;
    loop {
        let rules = *watched.borrow_and_update();
        if rules.cuts != cuts || (lost_replies && rules.fault == Fault::None) {
            return Ok(());
        }
        let open = rules.fault != Fault::BlackHole;
        tokio::select! {
            // A new rule comes first, so that no byte slips through after the call that set it.
            biased;
            changed = watched.changed() => changed.map_err(std::io::Error::other)?,
            read = server.read(&mut reply), if open => match read? {
                0 => return Ok(()),
                _ if rules.fault == Fault::DropReplies => lost_replies = true,
                length => caller.write_all(&reply[..length]).await?,
            },
            read = caller.read(&mut request), if open => match read? {
                0 => return Ok(()),
                length => server.write_all(&request[..length]).await?,
            },
            () = tokio::time::sleep(rules.idle_limit.unwrap_or_default()), if rules.idle_limit.is_some() => return Ok(()),
        }
    }
}
