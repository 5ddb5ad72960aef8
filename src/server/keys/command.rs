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
    New(NewEntry),
}

/// The flags, which are also the fields of the entry in the keys file.
#[derive(clap::Args, Serialize)]
pub struct NewEntry {
    /// What logs and events call this key
    #[arg(default_value = "default")]
    name: String,
    #[arg(skip)]
    sha256: String,
    /// read may look, write may also lock and sell, admin may also evict and freeze
    #[arg(long, default_value = "write", ignore_case = true)]
    role: Role,
    /// Confine the key to names and SKUs that start so. Repeatable
    #[arg(long = "prefix", value_name = "PREFIX")]
    prefixes: Option<Vec<String>>,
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
    /// Let a write key take locks despite a freeze
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    may_override: bool,
    /// The most waits and streams that it may have open on one instance
    #[arg(long, value_name = "N")]
    max_waits: Option<u32>,
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::New(mut entry) = self;
        // The prefix lets secret scanners, and people, tell a key from its digest.
        let secret = format!("lsk_{}", const_hex::encode(rand::random::<[u8; 24]>()));
        entry.sha256 = const_hex::encode(super::digest(&secret));
        entry.expires = entry.expires.map(from_now);
        let fields = toml::to_string(&entry)?;
        let expires_at = check_entry(&fields)?.caller.expires_at;
        if let Some(past) = expires_at.filter(|at| at.time_left().is_none()) {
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
