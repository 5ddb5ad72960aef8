//! `lockstock backup` and `lockstock restore`, which work on a store directly, with or without its service.

mod file;
#[cfg(test)]
#[path = "../../tests/model/backup.rs"]
mod model;
mod restore;
mod save;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use crate::store;

const BACKUP_EXAMPLES: &str = "\
Examples:
  lockstock backup nightly.backup --data-dir /var/lib/lockstock
  lockstock backup move.backup --retire --redis-url redis://old.internal";

const RESTORE_EXAMPLES: &str = "\
Examples:
  lockstock restore move.backup --redis-url redis://new.internal";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write all that a store holds to one file, while its service runs
    #[command(after_help = BACKUP_EXAMPLES)]
    Backup {
        /// The file to write. An earlier backup of that name is replaced
        file: PathBuf,
        /// Make the store refuse all work from then on, for a move to another
        #[arg(long)]
        retire: bool,
        #[command(flatten)]
        store: store::Options,
    },
    /// Fill an empty store of any kind from a backup
    #[command(after_help = RESTORE_EXAMPLES)]
    Restore {
        /// A file that `lockstock backup` wrote
        file: PathBuf,
        #[command(flatten)]
        store: store::Options,
    },
}

impl Command {
    pub fn run(self) -> ExitCode {
        match self.run_on_runtime() {
            Ok(report) => {
                // The work is done, whether or not anybody reads this.
                let _ = writeln!(std::io::stdout(), "{report}");
                ExitCode::SUCCESS
            }
            Err(error) => {
                eprintln!("lockstock: {error:#}");
                ExitCode::FAILURE
            }
        }
    }

    fn run_on_runtime(&self) -> anyhow::Result<String> {
        // This thread blocks on the file, so another must keep the connections and pauses alive.
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let report = runtime.block_on(self.work());
        // Dropping the runtime would wait for a name look-up that hangs.
        runtime.shutdown_background();
        report
    }

    async fn work(&self) -> anyhow::Result<String> {
        match self {
            Self::Backup { file, retire, store } => {
                let entries = save::save(store, file, *retire).await?.entries;
                let retired = if *retire { " The store is retired." } else { "" };
                Ok(format!("Backed up {entries} entries to {}.{retired}", file.display()))
            }
            Self::Restore { file, store } => {
                let summary = restore::restore(store, file).await?;
                let taken_at = UNIX_EPOCH + Duration::from_millis(summary.taken_at_ms);
                let taken_at = humantime::format_rfc3339_seconds(taken_at);
                Ok(format!("Restored {} entries, as of {taken_at}.", summary.entries))
            }
        }
    }
}
