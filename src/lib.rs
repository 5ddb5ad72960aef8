//! Distributed locks and atomic stock over plain HTTP.
//!
//! The product is the `lockstock` binary and its HTTP API; this library is only its entry point.
//!
//! The rules live once, in the scripts under `lua/`. Rust reads input, runs a script, and waits.
//!
//! | Module | Job |
//! |---|---|
//! | `cli` | Subcommands that are HTTP clients. Never touches a store |
//! | `server` | Listener, access, health, dashboard and shutdown |
//! | `backup` | The subcommands that copy a store to a file and back |
//! | `lock`, `stock`, `latch` | Routes and the scripts behind them. They do not import each other |
//! | `http` | What all routes share: input, problems, idempotency keys |
//! | `api` | The types of the answers, which the routes write and `cli` reads |
//! | `store` | Runs a script on Redis or in process. Knows no feature |
//! | `limits`, `written`, `ids`, `metrics` | Bounds, how values are spelled, random ids, counters. Any module may use them |

mod api;
mod backup;
mod cli;
mod http;
mod ids;
mod latch;
mod limits;
mod lock;
mod metrics;
#[cfg(test)]
#[path = "../tests/model/mod.rs"]
mod model;
mod server;
mod stock;
mod store;
mod written;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[derive(Parser)]
#[command(name = "lockstock", version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Server(server::Command),
    #[command(flatten)]
    Backup(Box<backup::Command>),
    #[command(flatten)]
    Client(Box<cli::Command>),
}

fn install_cryptography() {
    // This fails only where a provider is installed already, which serves as well.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Runs the `lockstock` command with the arguments of this process.
pub fn main() -> ExitCode {
    install_cryptography();
    match Arguments::parse().command {
        Command::Server(command) => command.run(),
        Command::Backup(command) => command.run(),
        Command::Client(command) => command.run(Arguments::command),
    }
}
