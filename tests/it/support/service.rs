//! The real `lockstock serve`.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::Path;
use std::process::{Command, ExitStatus};

use tempfile::TempDir;

use super::{Client, Port, Process, Redis, Signal, eventually, eventually_some};

pub const BINARY: &str = env!("CARGO_BIN_EXE_lockstock");

/// The binary, deaf to the `LOCKSTOCK_*`, `PG*` and proxy variables of whoever runs the tests.
pub fn lockstock_command() -> Command {
    command_for(BINARY.as_ref())
}

fn command_for(binary: &Path) -> Command {
    let mut command = Command::new(binary);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("LOCKSTOCK_") || upper.starts_with("PG") || upper.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    command
}

/// How to start a service: `Service::launch().args(["--api-key", "k"]).start().await`.
pub struct Launch {
    command: Command,
    home: TempDir,
    wait_until_ready: bool,
}

impl Launch {
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (&'static str, impl AsRef<std::ffi::OsStr>)>,
    ) -> Self {
        self.command.envs(variables);
        self
    }

    /// Leaves the service the safety flags that it has for a user who gives none.
    pub fn with_defaults(mut self) -> Self {
        self.command.env_remove("LOCKSTOCK_ALLOW_VOLATILE").env_remove("LOCKSTOCK_LOSS_CHECK_TIME");
        self
    }

    pub fn redis(self, url: &str) -> Self {
        self.args(["--redis-url", url])
    }

    pub fn postgres(self, url: &str) -> Self {
        self.args(["--postgres-url", url])
    }

    /// Waits only until the service listens: for a store that is down, or a listener that speaks TLS.
    pub fn unready(mut self) -> Self {
        self.wait_until_ready = false;
        self
    }

    pub async fn start(mut self) -> Service {
        let port = self.listen();
        let mut process = Process::spawn(&mut self.command);
        let client = announced(&mut process, self.wait_until_ready).await;
        Service { process, client, launch: self, _port: port }
    }

    /// For a start that must fail: its exit status and stderr.
    pub async fn refused(mut self) -> (ExitStatus, String) {
        let _port = self.listen();
        let mut process = Process::spawn(&mut self.command);
        (process.exit().await, process.stderr())
    }

    /// Through the variable, so that a test's own `--listen` wins.
    fn listen(&mut self) -> Port {
        let port = Port::claim();
        if !self
            .command
            .get_envs()
            .any(|(name, value)| name == "LOCKSTOCK_LISTEN" && value.is_some())
        {
            self.command.env("LOCKSTOCK_LISTEN", port.address().to_string());
        }
        port
    }
}

/// A running service. It is its own client: `service.post("/locks/a").await`.
pub struct Service {
    pub process: Process,
    client: Client,
    launch: Launch,
    _port: Port,
}

impl Service {
    /// With no store flag, the service uses the embedded store in a home folder of its own.
    pub fn launch() -> Launch {
        Self::launch_binary(BINARY.as_ref())
    }

    pub fn launch_binary(binary: &Path) -> Launch {
        let home = TempDir::new().unwrap();
        let mut command = command_for(binary);
        command.arg("serve").env("HOME", home.path()).env_remove("XDG_DATA_HOME");
        // The tests' servers do not flush, and a start need not wait for instances that are not there.
        command.env("LOCKSTOCK_ALLOW_VOLATILE", "1").env("LOCKSTOCK_LOSS_CHECK_TIME", "0s");
        Launch { command, home, wait_until_ready: true }
    }

    pub async fn embedded() -> Self {
        Self::launch().start().await
    }

    pub async fn on(redis: &Redis) -> Self {
        Self::launch().redis(&redis.url()).start().await
    }

    /// A client that can move into a task, and that stays good across restarts.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn address(&self) -> SocketAddr {
        self.url().split_once("://").unwrap().1.parse().unwrap()
    }

    pub fn home(&self) -> &Path {
        self.launch.home.path()
    }

    /// What the present process has logged.
    pub fn logs(&self) -> String {
        self.process.stderr()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the service if it runs, and starts it with the same port, folder and flags.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.launch.command);
        self.client = announced(&mut self.process, self.launch.wait_until_ready).await;
    }
}

impl Deref for Service {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// A client for the address that the process prints.
async fn announced(process: &mut Process, wait_until_ready: bool) -> Client {
    let url = eventually_some("the service listens", async || {
        assert!(process.status().is_none(), "the service exited at start");
        let stdout = process.stdout();
        Some(stdout.split_once("listens on ")?.1.split_once(',')?.0.replace("0.0.0.0", "127.0.0.1"))
    })
    .await;
    let client = Client::new(&url);
    if wait_until_ready {
        eventually("the service is ready", async || client.get("/readyz").await.status == 200)
            .await;
    }
    client
}
