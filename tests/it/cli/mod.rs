//! The client subcommands and the recipes, typed into a shell as a user would.
//!
//! Tests that need tmux, curl, jq or sqlite3 are ignored by default: `make test-command` runs them.

mod action;
mod books;
mod ci;
mod commands;
mod deploys;
mod events;
mod fences;
mod gate;
mod halt;
mod import;
mod latches;
mod manual;
mod pools;
mod reaching;
mod recipes;
mod recipes_deploy;
mod run;
mod run_faults;
mod run_minimum;
mod run_nested;
mod run_quiet;
mod run_signals;
mod run_waiting;
mod shell;
mod terminal;
