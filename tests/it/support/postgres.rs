//! A real PostgreSQL server, and standbys of it.

use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use nix::unistd::{Pid, Uid, User};
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::{Port, Process, Signal, eventually};

/// Small and quick to start. A killed server loses nothing without fsync, and no test waits for the disk.
const DEFAULTS: &str = "listen_addresses = '127.0.0.1'
    unix_socket_directories = ''
    dynamic_shared_memory_type = mmap
    shared_buffers = 16MB
    wal_keep_size = 1GB
    wal_retrieve_retry_interval = 100ms
    fsync = off";

/// The service's role may do nothing but create tables. Dropping `template0` makes the copy smaller.
const SET_UP: &str = "CREATE ROLE lockstock LOGIN
    GRANT CREATE ON SCHEMA public TO lockstock
    UPDATE pg_database SET datistemplate = false WHERE datname = 'template0'
    DROP DATABASE template0
    DROP DATABASE postgres
    CREATE DATABASE postgres
";

/// A fresh data folder, made once for all tests and runs. Every server starts from a copy.
static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
    let version = run(postgres_command("postgres").arg("--version"));
    let name = format!("postgres-{}", version.split_whitespace().nth(2).unwrap());
    // Cargo names no such folder for the tests of the library.
    let kept = Path::new(option_env!("CARGO_TARGET_TMPDIR").unwrap_or("target/tmp"));
    let made = TempDir::new().unwrap();
    if !kept.join(&name).exists() {
        let (data, script) = (made.path().join("data"), made.path().join("set-up.sql"));
        std::fs::write(&script, SET_UP).unwrap();
        give_to_postgres(made.path());
        let flags = "--username=postgres --auth=trust --no-locale -EUTF8 --no-sync --wal-segsize=1";
        run(postgres_command("initdb").args(flags.split(' ')).arg(&data));
        let mut single_user = postgres_command("postgres");
        single_user.args(["--single", "-F", "-D"]).arg(&data).arg("template1");
        run(single_user.stdin(std::fs::File::open(script).unwrap()));
        std::fs::create_dir_all(kept).unwrap();
        let copy = TempDir::new_in(kept).unwrap();
        run(Command::new("cp").arg("-R").arg(&data).arg(copy.path()));
        // This fails if another test process was quicker.
        let _ = std::fs::rename(copy.path().join("data"), kept.join(&name));
    }
    kept.join(name)
});

pub struct Postgres {
    pub process: Process,
    command: Command,
    port: Port,
    folder: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        Self::with_config("").await
    }

    /// `config` is lines of postgresql.conf, which override the defaults.
    pub async fn with_config(config: &str) -> Self {
        Self::with_files(config, &[]).await
    }

    /// `files` are put in the data folder, each with its name and content.
    pub async fn with_files(config: &str, files: &[(&str, &str)]) -> Self {
        let (port, folder) = (Port::claim(), TempDir::new().unwrap());
        let data = folder.path().join("data");
        run(Command::new("cp").arg("-R").arg(&*TEMPLATE).arg(&data));
        let config = format!("{DEFAULTS}\nport = {}\n{config}\n", port.number());
        for (name, content) in [("postgresql.conf", &*config)].iter().chain(files) {
            std::fs::write(data.join(name), content).unwrap();
        }
        give_to_postgres(folder.path());
        let mut command = postgres_command("postgres");
        command.arg("-D").arg(data);
        let mut postgres = Self { process: Process::spawn(&mut command), command, port, folder };
        postgres.wait_until_up().await;
        postgres
    }

    /// A primary and two standbys, of which either must have a commit. All have `config`.
    pub async fn replicated(config: &str) -> [Self; 3] {
        let config = format!("synchronous_standby_names = 'ANY 1 (*)'\n{config}");
        let primary = Self::with_config(&config).await;
        let (first, second) = tokio::join!(primary.standby(&config), primary.standby(&config));
        [primary, first, second]
    }

    /// Starts a standby of this server, and waits until it streams.
    pub async fn standby(&self, config: &str) -> Self {
        let config = format!("primary_conninfo = '{}'\n{config}", self.admin_url());
        let standby = Self::with_files(&config, &[("standby.signal", "")]).await;
        let streams = "SELECT 1 FROM pg_stat_wal_receiver WHERE status = 'streaming'";
        eventually("the standby streams", async || !standby.query(streams).await.is_empty()).await;
        standby
    }

    /// Makes this standby follow another primary.
    pub async fn follow(&self, primary: &Self) {
        self.set("primary_conninfo", &primary.admin_url()).await;
    }

    pub async fn promote(&self) {
        assert_eq!(self.query("SELECT pg_promote()").await, ["t"]);
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// For the service.
    pub fn url(&self) -> String {
        Self::url_of([self.address()])
    }

    /// For a service that may use any of these servers, or the proxies in front of them.
    pub fn url_of(addresses: impl IntoIterator<Item = SocketAddr>) -> String {
        let hosts: Vec<_> = addresses.into_iter().map(|address| address.to_string()).collect();
        format!("postgres://lockstock@{}/postgres", hosts.join(","))
    }

    fn admin_url(&self) -> String {
        format!("postgres://postgres@{}/postgres", self.address())
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A new connection, as the superuser.
    pub async fn connection(&self) -> Result<Client, tokio_postgres::Error> {
        self.connection_to("postgres").await
    }

    async fn connection_to(&self, database: &str) -> Result<Client, tokio_postgres::Error> {
        let mut config: tokio_postgres::Config = self.admin_url().parse()?;
        let (client, connection) = config.dbname(database).connect(NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// Runs SQL as the superuser, and returns the first column of each row.
    pub async fn query(&self, sql: &str) -> Vec<String> {
        self.query_in("postgres", sql).await
    }

    pub(super) async fn query_in(&self, database: &str, sql: &str) -> Vec<String> {
        let messages = self.connection_to(database).await.unwrap().simple_query(sql).await;
        let first_column = |message| match message {
            SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
            _ => None,
        };
        let messages = messages.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
        messages.into_iter().filter_map(first_column).collect()
    }

    pub async fn number(&self, sql: &str) -> i64 {
        self.query(sql).await[0].parse().unwrap()
    }

    /// Changes a setting of the running server.
    pub async fn set(&self, name: &str, value: &str) {
        self.query(&format!("ALTER SYSTEM SET {name} = '{value}'")).await;
        self.query("SELECT pg_reload_conf()").await;
    }

    /// `kill -9` of all its processes, as when the machine is lost.
    pub fn kill(&mut self) {
        self.freeze();
        self.signal_children(Signal::SIGKILL);
        self.process.kill();
        // The server would have freed this segment of shared memory, of which a system has few.
        let pid_file = std::fs::read_to_string(self.folder().join("data/postmaster.pid"));
        let line = pid_file.unwrap_or_default().lines().nth(6).map(str::to_owned);
        if let Some(segment) = line.as_deref().and_then(|line| line.split_whitespace().nth(1)) {
            let _ = std::fs::remove_file(self.folder().join("data/postmaster.pid"));
            let _ = Command::new("ipcrm").args(["-m", segment]).output();
        }
    }

    pub fn freeze(&mut self) {
        self.process.signal(Signal::SIGSTOP);
        self.signal_children(Signal::SIGSTOP);
    }

    pub fn thaw(&mut self) {
        self.signal_children(Signal::SIGCONT);
        self.process.signal(Signal::SIGCONT);
    }

    /// Kills the server if it runs, and starts it on the same port with its data.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command);
        self.wait_until_up().await;
    }

    /// Each child has a process group of its own, so they are found by their parent.
    fn signal_children(&mut self, signal: Signal) {
        if self.process.status().is_none() {
            let children = Command::new("pgrep").arg(format!("-P{}", self.process.pid())).output();
            for pid in String::from_utf8_lossy(&children.expect("pgrep runs").stdout).lines() {
                // It may have ended meanwhile.
                let _ = nix::sys::signal::kill(Pid::from_raw(pid.parse().unwrap()), signal);
            }
        }
    }

    async fn wait_until_up(&mut self) {
        eventually("PostgreSQL answers", async || {
            assert!(self.process.status().is_none(), "PostgreSQL exited at start");
            self.connection().await.is_ok()
        })
        .await;
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}

/// PostgreSQL refuses to run as root, so root's tests run it as this user.
fn server_user() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().expect("a user nobody"))
}

/// Makes a folder the private property of the user who runs PostgreSQL.
pub fn give_to_postgres(folder: &Path) {
    run(Command::new("chmod").args(["-R", "go-rwx"]).arg(folder));
    if let Some(user) = server_user() {
        run(Command::new("chown").arg("-R").arg(user.uid.to_string()).arg(folder));
    }
}

/// One of PostgreSQL's programs, or one on PATH such as `pgbouncer`, run as a user that it accepts.
pub fn postgres_command(program: &str) -> Command {
    let installed = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = installed.map(|version| version.path().join("bin")).max();
    let chosen = std::env::var_os("LOCKSTOCK_TEST_POSTGRES").map(PathBuf::from);
    let mut folders = chosen.into_iter().chain(newest).chain(["/usr/sbin".into()]);
    let found = folders.find_map(|folder| Some(folder.join(program)).filter(|it| it.is_file()));
    let mut command = Command::new(found.unwrap_or(program.into()));
    command.current_dir("/");
    if let Some(user) = server_user() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

fn run(command: &mut Command) -> String {
    let advice =
        "`make test` installs PostgreSQL, or set LOCKSTOCK_TEST_POSTGRES to its bin folder";
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}. {advice}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
