//! Stores of every kind, and the two commands on them.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::failure::topology::{Shape, Topology};
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Embedded,
    Postgres,
    Redis,
    Sentinel,
    Cluster,
    RedLock,
}

impl Kind {
    /// The kinds that can be restored into each other.
    pub const ALIKE: [Self; 5] =
        [Self::Embedded, Self::Postgres, Self::Redis, Self::Sentinel, Self::Cluster];
}

/// The servers of one kind. They hold any number of stores, each under its own key prefix.
pub struct Site {
    pub kind: Kind,
    pub topology: Option<Topology>,
    pub database: Option<Database>,
    folder: TempDir,
}

impl Site {
    pub async fn start(kind: Kind) -> Self {
        let shape = match kind {
            Kind::Embedded | Kind::Postgres => None,
            Kind::Redis => Some(Shape::Primary { replicas: 0 }),
            Kind::Sentinel => Some(Shape::Sentinel { replicas: 1 }),
            Kind::Cluster => Some(Shape::Cluster { replicas: 0 }),
            Kind::RedLock => Some(Shape::RedLock { nodes: 3 }),
        };
        let mut site =
            Self { kind, topology: None, database: None, folder: TempDir::new().unwrap() };
        if kind == Kind::Postgres {
            site.database = Some(Database::new().await);
        }
        if let Some(shape) = shape {
            site.topology = Some(Topology::start(shape).await);
        }
        site
    }

    /// The first Redis.
    pub fn redis(&self) -> &Redis {
        &self.topology.as_ref().unwrap().nodes[0]
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn store(&self, key_prefix: &str) -> Store {
        let mut flags = match (&self.topology, &self.database) {
            (Some(topology), _) => topology.flags_by(|node| node.url()),
            (_, Some(database)) => vec![format!("--postgres-url={}", database.url())],
            _ => vec![format!("--data-dir={}", self.file(key_prefix).display())],
        };
        flags.push(format!("--key-prefix={key_prefix}"));
        if self.kind == Kind::Sentinel {
            flags.push("--min-replicas=1".into());
        }
        Store(flags)
    }
}

/// The flags that name a store.
pub struct Store(pub Vec<String>);

impl Store {
    pub fn launch(&self) -> Launch {
        Service::launch().args(&self.0)
    }

    pub async fn serve(&self) -> Service {
        self.launch().start().await
    }

    /// `command` is `backup`, `backup --retire` or `restore`.
    pub fn spawn(&self, command: &str, file: &Path) -> Process {
        Process::spawn(lockstock_command().args(command.split(' ')).arg(file).args(&self.0))
    }

    /// Asserts success with no word on standard error, and returns the output.
    pub async fn run(&self, command: &str, file: &Path) -> String {
        let mut process = self.spawn(command, file);
        let outcome = (process.exit().await.code(), process.stderr());
        assert_eq!(outcome, (Some(0), String::new()), "{command} {:?}", self.0);
        process.stdout()
    }

    /// Asserts exit status 1, and one line that has these words.
    pub async fn refuses(&self, command: &str, file: &Path, words: &str) {
        let mut process = self.spawn(command, file);
        let (status, said) = (process.exit().await, process.stderr());
        let is_clear = said.lines().count() == 1 && said.contains(words);
        assert!(status.code() == Some(1) && is_clear, "{command} {:?}: {status}, {said}", self.0);
    }
}
