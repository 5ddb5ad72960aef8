//! How each script is called on one connection.
//!
//! `EVAL` works everywhere, but loads a script's modules anew for each run. So a script that is much
//! used becomes a Redis function, which keeps them. Where functions are not allowed, it stays as it is.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, ServerError};

use crate::store::Script;

/// A function stays in Redis and in its backups, so a rare script is not worth one.
const RUNS_BEFORE_FUNCTION: u64 = 100;

#[derive(Default)]
pub struct Scripts(Arc<Mutex<HashMap<&'static str, Usage>>>);

#[derive(Default)]
struct Usage {
    runs: u64,
    has_source: bool,
    is_function: bool,
}

impl Scripts {
    /// Starts the command for one run. Its keys and its argument are to follow.
    pub fn begin(&self, command: &mut Cmd, script: &'static Script, via: &MultiplexedConnection) {
        let (mut all, joined) = (self.0.lock(), script.joined());
        let usage = all.entry(script.name).or_default();
        match usage {
            Usage { is_function: true, .. } => command.arg("FCALL").arg(&joined.function),
            Usage { has_source: true, .. } => command.arg("EVALSHA").arg(&joined.sha1),
            _ => command.arg("EVAL").arg(&joined.for_eval),
        };
        (usage.runs, usage.has_source) = (usage.runs + 1, true);
        // This is tried only once, so that two releases do not keep replacing each other's functions.
        if usage.runs == RUNS_BEFORE_FUNCTION {
            let (all, mut connection) = (self.0.clone(), via.clone());
            tokio::spawn(async move {
                let mut load = redis::cmd("FUNCTION");
                load.arg("LOAD").arg("REPLACE").arg(script.library());
                let is_loaded = load.exec_async(&mut connection).await.is_ok();
                all.lock().entry(script.name).or_default().is_function = is_loaded;
            });
        }
    }

    /// Whether `error` says that the script could not be found or called, and so did not run.
    /// The next run then sends its source.
    pub fn is_missing(&self, script: &Script, error: &ServerError) -> bool {
        let mut all = self.0.lock();
        let usage = all.entry(script.name).or_default();
        let is_missing = match (error.code(), error.details().unwrap_or_default()) {
            // Redis has no code for a missing function.
            ("NOSCRIPT", _) | ("ERR", "Function not found") => true,
            ("NOPERM", details) => details.contains("'fcall'"),
            _ => false,
        };
        if is_missing {
            (usage.has_source, usage.is_function) = (false, false);
        }
        is_missing
    }
}
