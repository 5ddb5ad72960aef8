//! Ends the process when any thread or task panics.
//!
//! Without its store's thread or its upkeep, an instance would look alive and serve nobody. A
//! supervisor restarts one that has ended, and what it acknowledged is in the store.

use std::sync::Arc;

use parking_lot::Mutex;
use tracing_appender::non_blocking::WorkerGuard;

/// `EX_SOFTWARE` in sysexits.h.
const STATUS: i32 = 70;

/// Dropping the result writes out the log's backlog, as dropping `logs` would.
pub fn end_the_process(logs: WorkerGuard) -> Arc<Mutex<Option<WorkerGuard>>> {
    let logs = Arc::new(Mutex::new(Some(logs)));
    let open_logs = Arc::downgrade(&logs);
    std::panic::set_hook(Box::new(move |panic| {
        let thread = std::thread::current();
        tracing::error!(
            thread = thread.name(),
            at = panic.location().map(tracing::field::display),
            why = panic.payload_as_str(),
            "stopping after a panic, which is a bug in Lockstock"
        );
        if let Some(logs) = open_logs.upgrade() {
            // A second panic waits at this lock until the backlog is written.
            *logs.lock() = None;
        }
        std::process::exit(STATUS);
    }));
    logs
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use tracing::level_filters::LevelFilter;

    use super::super::logs::{self, Format};
    use super::*;

    const NAME: &str = "server::panics::tests::a_panic_is_logged_and_ends_the_process";

    /// The test runs itself as a child process, which panics where the variable says.
    #[tokio::test]
    async fn a_panic_is_logged_and_ends_the_process() {
        if let Ok(place) = std::env::var("PANIC_IN") {
            let _logs = end_the_process(logs::start(Format::Json, LevelFilter::ERROR));
            match place.as_str() {
                "thread" => drop(std::thread::spawn(|| panic!("planted")).join()),
                _ => drop(tokio::spawn(async { panic!("planted") }).await),
            }
            return;
        }
        for place in ["thread", "task"] {
            let mut child = Command::new(std::env::current_exe().unwrap());
            let output = child.args(["--exact", NAME]).env("PANIC_IN", place).output().unwrap();
            assert_eq!(output.status.code(), Some(STATUS), "{place}");
            let line: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
            assert_eq!([&line["level"], &line["why"]], ["ERROR", "planted"]);
        }
    }
}
