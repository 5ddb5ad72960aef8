//! `lockstock keys`.

use std::io::Write;

use anyhow::Context;
use serde::Serialize;

use super::file::check_entry;
use crate::http::Role;

const EXAMPLES: &str = "\
The entry goes to standard output and the key to standard error, so this adds the entry and shows the key:
  lockstock keys new ci --prefix ci: >> keys.toml";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new API key and its entry for the keys file
    #[command(after_help = EXAMPLES)]
    New {
        /// What logs and events call this key
        #[arg(default_value = "default")]
        name: String,
        /// read may look, write may also lock and sell, admin may also evict
        #[arg(long, default_value = "write", ignore_case = true)]
        role: Role,
        /// Confine the key to names and SKUs that start so. Repeatable
        #[arg(long)]
        prefix: Option<Vec<String>>,
    },
}

/// An entry as the keys file spells it.
#[derive(Serialize)]
struct NewEntry {
    name: String,
    sha256: String,
    role: &'static str,
    prefixes: Option<Vec<String>>,
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::New { name, role, prefix } = self;
        // The prefix lets secret scanners, and people, tell a key from its digest.
        let secret = format!("lsk_{}", const_hex::encode(rand::random::<[u8; 24]>()));
        let entry = NewEntry {
            name,
            sha256: const_hex::encode(super::digest(&secret)),
            role: role.as_str(),
            prefixes: prefix,
        };
        let fields = toml::to_string(&entry)?;
        check_entry(&fields)?;
        eprintln!("The key, which is shown only now: {secret}");
        // The file that this is appended to may not end with a line break.
        write!(std::io::stdout(), "\n[[keys]]\n{fields}").context("cannot write the entry")
    }
}
