//! A PostgreSQL primary and two standbys, which Patroni manages over etcd as `deploy/patroni.yml` says.
//!
//! Every way in or out of a machine passes a proxy, so that a test can cut it.

#[path = "quorum.rs"]
mod quorum;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use nix::sys::signal::kill;
use nix::unistd::{Pid, User, geteuid};
use tempfile::TempDir;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_postgres::NoTls;
use yaml_rust2::{Yaml, YamlEmitter, YamlLoader};

use crate::support::*;

pub const MACHINES: usize = 3;
const STREAMING: &str = "FROM pg_stat_replication WHERE state = 'streaming' AND application_name";
const PASSWORD: &str = "chaos";
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// Patroni raises a `ttl` below 20 s, which would leave a short round no time for a second failover.
const RUN_WITH_ANY_TTL: &str = "
from patroni.__main__ import main
from patroni.config import Config
Config._validate_and_adjust_timeouts = lambda *_: None
main()";

#[derive(Clone, Copy)]
pub struct Settings {
    /// Whether a commit waits for one of the standbys.
    pub is_synchronous: bool,
    /// How long a silent primary stays the leader.
    pub leader_seconds: u32,
}

pub struct Patroni {
    pub machines: Vec<Machine>,
    settings: Settings,
    _etcd: (Process, TempDir, [Port; 2]),
    _python: TempDir,
}

pub struct Machine {
    patroni: Process,
    command: Command,
    /// What the service connects to.
    pub for_clients: Proxy,
    /// What the standbys connect to.
    pub for_replication: Proxy,
    /// Patroni's own connections: to its API, and from it to etcd.
    for_patroni: [Proxy; 2],
    folder: TempDir,
    port: Port,
    api_port: Port,
    /// Kept between questions, since a new connection costs the server a process.
    connection: Mutex<Option<tokio_postgres::Client>>,
}

impl Patroni {
    pub async fn start(settings: Settings) -> Self {
        let (folder, [clients, peers]) = (TempDir::new().unwrap(), [Port::claim(), Port::claim()]);
        let url = |port: &Port| format!("http://{}", port.address());
        let etcd = Process::spawn(Command::new("etcd").args([
            format!("--data-dir={}/etcd", folder.path().display()),
            format!("--listen-client-urls={}", url(&clients)),
            format!("--advertise-client-urls={}", url(&clients)),
            format!("--listen-peer-urls={}", url(&peers)),
            format!("--initial-advertise-peer-urls={}", url(&peers)),
            format!("--initial-cluster=default={}", url(&peers)),
        ]));
        let health = Client::new(&url(&clients));
        eventually("etcd answers", async || health.get("/health").try_send().await.is_ok()).await;
        let python = copy_of_python();
        let start = |number| Machine::start(number, &clients, python.path(), settings);
        let machines = join_all((0..MACHINES).map(start)).await;
        let etcd = (etcd, folder, [clients, peers]);
        let mut patroni = Self { machines, settings, _etcd: etcd, _python: python };
        patroni.settle().await;
        patroni
    }

    pub fn url(&self) -> String {
        let hosts: Vec<_> =
            self.machines.iter().map(|it| it.for_clients.address().to_string()).collect();
        format!("postgres://postgres:{PASSWORD}@{}/postgres", hosts.join(","))
    }

    /// Waits until both standbys stream from one primary and are in its quorum, if it has one. Returns that primary.
    pub async fn settle(&mut self) -> usize {
        let condition =
            format!("SELECT count(*) = 2 AND NOT pg_is_in_recovery() {STREAMING} LIKE 'machine%'");
        // Each wait is longer, since a new copy of the database can take long on a busy host.
        for patience in [15, 30, 60, 120].map(Duration::from_secs) {
            let settled = async {
                loop {
                    let primary = self.first_where(&condition, None).await;
                    if !self.settings.is_synchronous || self.has_full_quorum(primary).await {
                        return primary;
                    }
                    sleep_ms(100).await;
                }
            };
            if let Ok(primary) = timeout(patience, settled).await {
                return primary;
            }
            self.replace_stuck_standby().await;
        }
        panic!("the standbys never followed")
    }

    /// Until etcd lists a standby as a voter, Patroni does not promote it.
    async fn has_full_quorum(&self, primary: usize) -> bool {
        let both = "SELECT current_setting('synchronous_standby_names') LIKE '%machine%machine%'";
        let votes = async |machine: &Machine| {
            let api = Client::new(&format!("http://{}", machine.api_port.address()));
            api.get("/quorum").try_send().await.is_ok_and(|reply| reply.status == 200)
        };
        let voters = join_all(self.machines.iter().map(votes)).await;
        (0..MACHINES).all(|number| number == primary || voters[number])
            && self.machines[primary].holds(both).await == Some(true)
    }

    /// On a busy host, Patroni can leave a demoted primary following nobody. An operator would copy it afresh.
    async fn replace_stuck_standby(&mut self) {
        let has_standby =
            format!("SELECT count(*) > 0 AND NOT pg_is_in_recovery() {STREAMING} LIKE 'machine%'");
        let primary = self.first_where(&has_standby, None).await;
        for number in (0..MACHINES).filter(|&number| number != primary) {
            let is_stuck = format!("SELECT count(*) = 0 {STREAMING} = 'machine{number}'");
            if self.machines[primary].holds(&is_stuck).await == Some(true) {
                self.machines[number].restart_empty().await;
            }
        }
    }

    /// Waits until a machine other than `old` is a primary.
    pub async fn promoted(&self, old: usize) -> usize {
        self.first_where("SELECT NOT pg_is_in_recovery()", Some(old)).await
    }

    /// Waits until a machine other than `old` is a primary that has a standby.
    pub async fn followed(&self, old: usize) {
        self.first_where("SELECT count(*) > 0 FROM pg_stat_replication", Some(old)).await;
    }

    /// Asks Patroni for a planned change of the primary.
    pub async fn switch_over(&self, primary: usize) {
        let api = Client::new(&self.machines[primary].for_patroni[0].http_url());
        let order = json!({"leader": format!("machine{primary}")});
        // Patroni refuses while it has not yet heard that a standby is healthy.
        eventually("Patroni switches over", async || {
            api.post("/switchover").json(order.clone()).try_send().await.ok();
            self.machines[primary].holds("SELECT pg_is_in_recovery()").await != Some(false)
        })
        .await;
    }

    async fn first_where(&self, condition: &str, except: Option<usize>) -> usize {
        let search = async {
            loop {
                for (number, machine) in self.machines.iter().enumerate() {
                    if Some(number) != except && machine.holds(condition).await == Some(true) {
                        return number;
                    }
                }
                sleep_ms(100).await;
            }
        };
        // A rewind, or a new copy of the whole database, takes longer than anything else here.
        timeout(4 * PATIENCE, search).await.unwrap_or_else(|_| panic!("never: {condition}"))
    }
}

impl Machine {
    async fn start(number: usize, etcd: &Port, python: &Path, settings: Settings) -> Self {
        let (folder, port, api_port) = (TempDir::new().unwrap(), Port::claim(), Port::claim());
        let (for_clients, for_replication) =
            (Proxy::to(port.address()).await, Proxy::to(port.address()).await);
        let for_patroni = [Proxy::to(api_port.address()).await, Proxy::to(etcd.address()).await];
        // Addresses, paths, and what makes a cluster small and quick.
        let mut overrides = json!({
            "name": format!("machine{number}"),
            "restapi": {"listen": api_port.address(), "connect_address": for_patroni[0].address()},
            "etcd3": {"hosts": [for_patroni[1].address()], "use_proxies": true},
            // A watchdog would reset the machine that runs the tests.
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "initdb": ["data-checksums", {"wal-segsize": "1"}],
                "dcs": {
                    "ttl": settings.leader_seconds,
                    "loop_wait": 1,
                    "retry_timeout": (settings.leader_seconds - 1) / 2,
                },
            },
            "postgresql": {
                "listen": port.address(),
                "connect_address": for_replication.address(),
                "data_dir": folder.path().join("data"),
                "bin_dir": binaries(),
                "pgpass": folder.path().join("pgpass"),
                "basebackup": ["no-sync", {"checkpoint": "fast"}],
                "parameters": {
                    "unix_socket_directories": "",
                    "wal_retrieve_retry_interval": "300ms",
                    // The server would take longer to compile pg_rewind's query than to rewind.
                    "jit": "off",
                },
            },
        });
        if !settings.is_synchronous {
            overrides["bootstrap"]["dcs"]["synchronous_mode"] = false.into();
        }
        let file = folder.path().join("patroni.yml");
        std::fs::write(&file, shipped_configuration_with(&overrides)).unwrap();
        let mut command = Command::new(python.join("bin/python"));
        command.args(["-c", RUN_WITH_ANY_TTL]).arg(file).current_dir(&folder);
        command.env("PATRONI_SUPERUSER_PASSWORD", PASSWORD);
        command.env("PATRONI_REPLICATION_PASSWORD", PASSWORD);
        if geteuid().is_root() {
            // PostgreSQL refuses to run as root.
            let user = User::from_name("postgres").unwrap().expect("the user postgres exists");
            nix::unistd::chown(folder.path(), Some(user.uid), None).unwrap();
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw()).env("HOME", folder.path());
        }
        let patroni = Process::spawn(&mut command);
        Self {
            patroni,
            command,
            for_clients,
            for_replication,
            for_patroni,
            folder,
            port,
            api_port,
            connection: Mutex::default(),
        }
    }

    /// Asks the server directly. None if it does not answer.
    async fn holds(&self, condition: &str) -> Option<bool> {
        let ask = async {
            let mut kept = self.connection.lock().await;
            let client = match kept.take().filter(|client| !client.is_closed()) {
                Some(client) => client,
                None => self.connect().await?,
            };
            let answer = client.query_one(condition, &[]).await.ok()?.get(0);
            *kept = Some(client);
            Some(answer)
        };
        timeout(Duration::from_secs(1), ask).await.ok()?
    }

    async fn connect(&self) -> Option<tokio_postgres::Client> {
        let url = format!("postgres://postgres:{PASSWORD}@{}/postgres", self.port.address());
        let (client, connection) = tokio_postgres::connect(&url, NoTls).await.ok()?;
        tokio::spawn(connection);
        Some(client)
    }

    pub fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        [&self.for_clients, &self.for_replication].into_iter().chain(&self.for_patroni)
    }

    /// Signals Patroni and every process of its PostgreSQL.
    pub fn signal(&mut self, signal: Signal) {
        self.patroni.signal(signal);
        let data = self.folder.path().join("data");
        // Patroni detaches the server. Its processes are known by their folder, which is this test's own.
        let processes = || {
            std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
                let pid = entry.file_name().to_str()?.parse().ok()?;
                (std::fs::read_link(entry.path().join("cwd")).ok()? == data).then_some(pid)
            })
        };
        // The second pass finds a backend that was forked during the first.
        for pid in processes().chain(processes()) {
            kill(Pid::from_raw(pid), signal).ok();
        }
    }

    pub fn restart(&mut self) {
        self.patroni.kill();
        self.patroni = Process::spawn(&mut self.command);
    }

    async fn restart_empty(&mut self) {
        let data = self.folder.path().join("data");
        eventually("its data is gone", async || {
            self.signal(Signal::SIGKILL);
            std::fs::remove_dir_all(&data).is_ok() || !data.exists()
        })
        .await;
        self.restart();
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}

fn shipped_configuration_with(overrides: &Value) -> String {
    let parse = |text: &str| YamlLoader::load_from_str(text).unwrap().remove(0);
    let shipped = std::fs::read_to_string(format!("{REPOSITORY}/deploy/patroni.yml")).unwrap();
    let (mut configuration, mut text) = (parse(&shipped), String::new());
    merge(&mut configuration, parse(&overrides.to_string()));
    YamlEmitter::new(&mut text).dump(&configuration).unwrap();
    text
}

fn merge(base: &mut Yaml, overrides: Yaml) {
    match (base, overrides) {
        (Yaml::Hash(base), Yaml::Hash(overrides)) => {
            for (key, value) in overrides {
                merge(base.entry(key).or_insert(Yaml::Null), value);
            }
        }
        (base, value) => *base = value,
    }
}

/// The virtual environment that has Patroni, in a folder that every user can read.
fn copy_of_python() -> TempDir {
    let (installed, copy) =
        (format!("{REPOSITORY}/target/tools/patroni/."), TempDir::new().unwrap());
    let status = Command::new("cp").args(["-a", &installed]).arg(copy.path()).status().unwrap();
    assert!(status.success(), "`make patroni` installs Patroni");
    copy
}

fn binaries() -> PathBuf {
    let versions =
        std::fs::read_dir("/usr/lib/postgresql").expect("Debian's postgresql is installed");
    versions.flatten().map(|version| version.path().join("bin")).max().unwrap()
}
