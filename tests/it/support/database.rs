//! An empty database on a PostgreSQL server that many tests share, for those that do not break it.

use std::process::{ChildStdin, Command, Stdio};
use std::sync::Mutex;

use tokio::sync::OnceCell;

use super::Postgres;

/// A static is never dropped. So this script ends the server when the tests' end closes its input.
const CLEAN_UP: &str = r#"read -r _; kill -QUIT "$1"; shift
    for _ in $(seq 50); do [ -e "$1/data/postmaster.pid" ] && sleep 0.1; done; rm -rf "$@""#;

static SERVER: OnceCell<(Postgres, ChildStdin)> = OnceCell::const_new();
/// The databases of tests that have ended. Emptying one is much quicker than making one.
static SPARE: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub struct Database {
    server: &'static Postgres,
    name: String,
}

impl Database {
    pub async fn new() -> Self {
        let (server, _) = SERVER.get_or_init(start_server).await;
        let spare = SPARE.lock().unwrap().pop();
        if let Some(name) = spare {
            let database = Self { server, name };
            database.query("DROP TABLE IF EXISTS lockstock_shards, lockstock_entries").await;
            return database;
        }
        let name = format!("test_{}", rand::random::<u32>());
        server.query(&format!("CREATE DATABASE {name} TEMPLATE template1")).await;
        Self { server, name }
    }

    pub fn url(&self) -> String {
        format!("postgres://lockstock@{}/{}", self.server.address(), self.name)
    }

    /// Runs SQL as the superuser, and returns the first column of each row.
    pub async fn query(&self, sql: &str) -> Vec<String> {
        self.server.query_in(&self.name, sql).await
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        SPARE.lock().unwrap().push(std::mem::take(&mut self.name));
    }
}

#[expect(clippy::zombie_processes, reason = "the script outlives this process")]
async fn start_server() -> (Postgres, ChildStdin) {
    let server = Postgres::with_config("max_connections = 500\nshared_buffers = 64MB").await;
    let mut script = Command::new("sh");
    script.args(["-c", CLEAN_UP, "sh", &server.process.pid().to_string()]).arg(server.folder());
    script.args(server.process.output_files());
    script.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut script = script.spawn().unwrap();
    (server, script.stdin.take().unwrap())
}
