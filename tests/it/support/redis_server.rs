//! A real Redis or Valkey server.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, FromRedisValue};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{PATIENCE, Port, Process, Signal, eventually};

/// The log is written before each reply, so `kill` loses nothing, and no test waits for the disk.
const DEFAULTS: &str =
    "bind 127.0.0.1\nsave \"\"\nappendonly yes\nappendfsync no\nrepl-diskless-sync-delay 0\n";

pub struct Redis {
    pub process: Process,
    command: Command,
    port: Port,
    folder: TempDir,
}

impl Redis {
    pub async fn start() -> Self {
        Self::with_args(&[]).await
    }

    /// `args` override the defaults: `&["--maxmemory", "2mb"]`.
    pub async fn with_args(args: &[&str]) -> Self {
        Self::with_config("", args).await
    }

    /// For Sentinel, which needs a file: `with_config("sentinel monitor …", &["--sentinel"])`.
    pub async fn with_config(config: &str, args: &[&str]) -> Self {
        let (port, folder) = (Port::claim(), TempDir::new().unwrap());
        let file = folder.path().join("redis.conf");
        std::fs::write(&file, format!("{DEFAULTS}port {}\n{config}\n", port.number())).unwrap();
        let mut command = Command::new(server_binary());
        command.current_dir(&folder).arg(file).args(args);
        let mut redis = Self { process: Process::spawn(&mut command), command, port, folder };
        redis.wait_until_up().await;
        redis
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn connection(&self) -> MultiplexedConnection {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE));
        let client = redis::Client::open(self.url()).unwrap();
        client.get_multiplexed_async_connection_with_config(&config).await.unwrap()
    }

    /// One command on a new connection: `redis.query::<u64>(&["DBSIZE"]).await`.
    pub async fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let reply =
            redis::cmd(words[0]).arg(&words[1..]).query_async(&mut self.connection().await).await;
        reply.unwrap_or_else(|error| panic!("{words:?}: {error}"))
    }

    /// One command whose reply does not matter.
    pub async fn run(&self, words: &[&str]) {
        self.query::<()>(words).await;
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    pub fn freeze(&mut self) {
        self.process.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&mut self) {
        self.process.signal(Signal::SIGCONT);
    }

    /// Kills the server if it runs, and starts it on the same port with its data.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command);
        self.wait_until_up().await;
    }

    /// Like `restart`, with these variables from now on.
    pub async fn restart_with_env(&mut self, variables: &[(&str, &str)]) {
        self.command.envs(variables.iter().copied());
        self.restart().await;
    }

    /// Like `restart`, but the data is lost. Configuration, a Cluster node's included, stays.
    pub async fn restart_empty(&mut self) {
        self.kill();
        let (log, snapshot) = (self.folder().join("appendonlydir"), self.folder().join("dump.rdb"));
        if log.exists() {
            std::fs::remove_dir_all(log).unwrap();
        }
        if snapshot.exists() {
            std::fs::remove_file(snapshot).unwrap();
        }
        self.restart().await;
    }

    async fn wait_until_up(&mut self) {
        let address = self.address();
        eventually("Redis answers", async || {
            assert!(self.process.status().is_none(), "Redis exited at start");
            // Any other answer will do: a server with a password says NOAUTH.
            ping(address).await.is_ok_and(|line| !line.is_empty() && !line.starts_with("-LOADING"))
        })
        .await;
    }
}

async fn ping(address: SocketAddr) -> std::io::Result<String> {
    let mut stream = BufReader::new(TcpStream::connect(address).await?);
    stream.write_all(b"PING\r\n").await?;
    let mut line = String::new();
    stream.read_line(&mut line).await?;
    Ok(line)
}

fn server_binary() -> PathBuf {
    if let Some(chosen) = std::env::var_os("LOCKSTOCK_TEST_REDIS") {
        return chosen.into();
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    ["redis-server", "valkey-server"]
        .iter()
        .flat_map(|name| std::env::split_paths(&path).map(move |folder| folder.join(name)))
        .find(|candidate| candidate.is_file())
        .expect("no redis-server or valkey-server on PATH: `make test` installs one, or set LOCKSTOCK_TEST_REDIS")
}
