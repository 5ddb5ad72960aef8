//! A folder, and a shell in it that has `lockstock` on its path.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::Pid;
use tempfile::TempDir;

use crate::support::*;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// `./job NAME` records its pid in `NAME.pid`, and ends when the file `NAME.go` appears.
const JOB: &str = "#!/bin/sh\necho $$ > $1.pid\nuntil [ -e $1.go ]; do sleep 0.05; done\n";

/// Makes a test for each store from `async fn NAME(start)`, where `start()` gives a fresh deployment.
macro_rules! ignored_on_every_store {
    ($name:ident) => {
        mod $name {
            super::ignored_on_every_store!($name: embedded, redis, postgres);
        }
    };
    ($name:ident: $($store:ident),+) => {$(
        #[tokio::test]
        #[ignore = "needs curl and jq"]
        async fn $store() {
            super::$name(async || $crate::support::Deployment::$store(&[]).await).await;
        }
    )+};
}
pub(super) use ignored_on_every_store;

pub struct Shell {
    folder: TempDir,
    url: String,
}

impl Shell {
    pub fn new(url: &str) -> Self {
        let shell = Self { folder: TempDir::new().unwrap(), url: url.into() };
        shell.script("job", JOB);
        shell
    }

    /// With a service of its own.
    pub async fn start() -> (Self, Service) {
        let service = Service::embedded().await;
        (Self::new(service.url()), service)
    }

    /// With a service of its own, which the shell reaches through the proxy.
    pub async fn behind_proxy() -> (Self, Service, Proxy) {
        let service = Service::embedded().await;
        let proxy = Proxy::to(service.address()).await;
        (Self::new(&proxy.http_url()), service, proxy)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (removed, _) in lockstock_command().get_envs() {
            command.env_remove(removed);
        }
        let binaries = Path::new(BINARY).parent().unwrap().display();
        command
            .current_dir(&self.folder)
            .process_group(0)
            .env("PATH", format!("{binaries}:{ROOT}/examples:{}", std::env::var("PATH").unwrap()))
            .env("LOCKSTOCK_URL", &self.url)
            .env_remove("GITHUB_RUN_ID")
            .env_remove("CI_JOB_URL");
        command
    }

    /// Starts one command, with no shell left in between.
    pub fn spawn(&self, line: &str) -> Process {
        Process::spawn(self.command("bash").args(["-c", &format!("exec {line}")]))
    }

    pub async fn run(&self, script: &str) -> Ended {
        ended(Process::spawn(self.command("bash").args(["-c", script]))).await
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Written by another process: a file that this one had open could be inherited by a child that
    /// another test is starting, and be "busy" when it is run.
    pub fn script(&self, name: &str, text: &str) {
        self.write("script.txt", text);
        assert!(self.command("cp").args(["script.txt", name]).status().unwrap().success());
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Waits until `./job NAME` runs.
    pub async fn started(&self, name: &str) -> Pid {
        let pid = async || self.read(&format!("{name}.pid")).trim().parse().ok();
        Pid::from_raw(eventually_some(&format!("{name} has started"), pid).await)
    }

    /// Lets `./job NAME` end.
    pub fn finish(&self, name: &str) {
        self.write(&format!("{name}.go"), "");
    }
}

#[derive(Debug)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub async fn ended(mut process: Process) -> Ended {
    let status = process.exit().await.code();
    Ended { status, stdout: process.stdout(), stderr: process.stderr() }
}

impl Ended {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == Some(status), "expected status {status}, got {self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "expected {words:?} on stderr, got {self:#?}");
        self
    }

    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}

fn process_state(pid: Pid) -> Option<u8> {
    let ps = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    ps.stdout.trim_ascii().first().copied()
}

pub fn is_running(pid: Pid) -> bool {
    // A zombie takes signals too, so ask for the state.
    !matches!(process_state(pid), None | Some(b'Z'))
}

pub fn is_suspended(pid: Pid) -> bool {
    process_state(pid) == Some(b'T')
}

pub async fn view(client: &Client, name: &str) -> Reply {
    client.get(format!("/locks/{}", encode(name))).await.ok()
}

pub async fn is_locked(client: &Client, name: &str) -> bool {
    view(client, name).await["locked"] == true
}

/// Holds the lock as "other", with that token.
pub async fn occupy(client: &Client, name: &str) {
    client
        .post(format!("/locks/{}", encode(name)))
        .form("ttl=10m&owner=other")
        .token("other")
        .await
        .ok();
}

pub async fn vacate(client: &Client, name: &str) {
    client.delete(format!("/locks/{}", encode(name))).token("other").await.ok();
}

pub async fn evict(client: &Client, name: &str) {
    client.post(format!("/locks/{}/evict", encode(name))).form("all=true").await.ok();
}

pub async fn until_waiting(client: &Client, name: &str, count: usize) {
    eventually("they wait", async || view(client, name).await["waiter_count"] == count).await;
}

/// The words of each line, which is what matters of a table.
pub fn rows(table: &str) -> Vec<Vec<&str>> {
    table.lines().map(|line| line.split_whitespace().collect()).collect()
}
