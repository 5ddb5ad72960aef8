//! `lockstock keys`.

use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use serde::Serialize;

use super::file::check_entry;
use crate::http::Role;
use crate::written;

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
        /// read may look, write may also lock and sell, admin may also evict and freeze
        #[arg(long, default_value = "write", ignore_case = true)]
        role: Role,
        /// Confine the key to names and SKUs that start so. Repeatable
        #[arg(long)]
        prefix: Option<Vec<String>>,
        /// When it stops working: a date (at 00:00 UTC), an RFC 3339 instant, or a time from now such as 90d
        #[arg(long, value_name = "WHEN")]
        expires: Option<String>,
        /// The longest lease that it may ask for
        #[arg(long, value_name = "DURATION")]
        max_ttl: Option<String>,
        /// The highest priority that it may ask for, from -100 to 100
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        max_priority: Option<i64>,
        /// Keep the events of the locks that it acquires for at least so long
        #[arg(long, value_name = "DURATION")]
        history: Option<String>,
    },
}

/// An entry as the keys file spells it.
#[derive(Serialize)]
struct NewEntry {
    name: String,
    sha256: String,
    role: &'static str,
    prefixes: Option<Vec<String>>,
    expires: Option<String>,
    max_ttl: Option<String>,
    max_priority: Option<i64>,
    history: Option<String>,
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::New { name, role, prefix, expires, max_ttl, max_priority, history } = self;
        // The prefix lets secret scanners, and people, tell a key from its digest.
        let secret = format!("lsk_{}", const_hex::encode(rand::random::<[u8; 24]>()));
        let entry = NewEntry {
            name,
            sha256: const_hex::encode(super::digest(&secret)),
            role: role.as_str(),
            prefixes: prefix,
            expires: expires.map(from_now),
            max_ttl,
            max_priority,
            history,
        };
        let fields = toml::to_string(&entry)?;
        if let Some(past) = check_entry(&fields)?.expires_at.filter(|at| at.time_left().is_none()) {
            eprintln!("lockstock: warning: this key has already expired, at {past}");
        }
        eprintln!("The key, which is shown only now: {secret}");
        // The file that this is appended to may not end with a line break.
        write!(std::io::stdout(), "\n[[keys]]\n{fields}").context("cannot write the entry")
    }
}

/// Turns a duration into the instant at which it ends, and leaves any other text as it is.
fn from_now(when: String) -> String {
    match written::duration(&when, Duration::from_secs(1)..=Duration::MAX) {
        Ok(span) => humantime::format_rfc3339_seconds(SystemTime::now() + span).to_string(),
        Err(_) => when,
    }
}
