//! The subcommands that are clients of the HTTP API. They share only `api` with the server.

mod client;
mod failure;
mod freeze;
mod health;
mod latch;
mod lock_set;
mod locks;
mod output;
mod pool;
mod run;
mod signals;
mod spreadsheet;
mod stock;
mod values;

use std::process::ExitCode;

use client::{Client, Service, block_on};
use failure::Failure;
use output::Format;

// A subcommand that asks the service and prints its answer. A doc comment would replace its help.
#[derive(clap::Args)]
pub struct Call<T: clap::Args> {
    #[command(flatten)]
    command: T,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    service: Service,
}

impl<T: clap::Args> Call<T> {
    fn run(
        self,
        execute: impl AsyncFnOnce(T, &Client, &Format) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        block_on(async { execute(self.command, &self.service.client()?, &self.format).await })
    }
}

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Run),
    Acquire(Call<locks::Acquire>),
    Renew(Call<locks::Renew>),
    Release(Call<locks::Release>),
    Status(Call<locks::Status>),
    Evict(Call<locks::Evict>),
    Events(Call<locks::Events>),
    Pool(Call<pool::Pool>),
    Freeze(Call<freeze::Freeze>),
    ForgetSequence(Call<locks::ForgetSequence>),
    Latch(Call<latch::Latch>),
    Stock(Call<stock::Stock>),
    Ready(health::Ready),
    Halted(Call<health::Halted>),
    Resume(Call<health::Resume>),
    /// Print a completion script for a shell
    #[command(after_help = "Examples:
  lockstock completions bash > ~/.local/share/bash-completion/completions/lockstock
  lockstock completions zsh > ~/.zfunc/_lockstock
  lockstock completions fish > ~/.config/fish/completions/lockstock.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Guard(run::Guard),
    #[command(hide = true)]
    Releaser(run::Releaser),
    /// Used by `run`; not for people
    #[command(hide = true)]
    Witness,
}

impl Command {
    /// `whole` describes every subcommand, for completions.
    pub fn run(self, whole: fn() -> clap::Command) -> ExitCode {
        let outcome = match self {
            Self::Run(run) => block_on(run.execute()),
            Self::Acquire(call) => call.run(locks::Acquire::execute),
            Self::Renew(call) => call.run(locks::Renew::execute),
            Self::Release(call) => call.run(locks::Release::execute),
            Self::Status(call) => call.run(locks::Status::execute),
            Self::Evict(call) => call.run(locks::Evict::execute),
            Self::Events(call) => call.run(locks::Events::execute),
            Self::Pool(call) => call.run(pool::Pool::execute),
            Self::Freeze(call) => call.run(freeze::Freeze::execute),
            Self::ForgetSequence(call) => call.run(locks::ForgetSequence::execute),
            Self::Latch(call) => call.run(latch::Latch::execute),
            Self::Stock(call) => call.run(stock::Stock::execute),
            Self::Ready(ready) => block_on(ready.execute()),
            Self::Halted(call) => call.run(health::Halted::execute),
            Self::Resume(call) => call.run(health::Resume::execute),
            Self::Completions { shell } => completions(shell, &whole()),
            Self::Guard(guard) => guard.execute(),
            Self::Releaser(releaser) => releaser.execute(),
            Self::Witness => run::testify().map_err(Failure::from),
        };
        let Err(failure) = outcome else { return ExitCode::SUCCESS };
        if !failure.message.is_empty() {
            output::say(&failure.message);
        }
        ExitCode::from(failure.status)
    }
}

fn completions(shell: clap_complete::Shell, whole: &clap::Command) -> Result<(), Failure> {
    // The generator would offer hidden subcommands too.
    let visible = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command =
        clap::Command::new("lockstock").version(env!("CARGO_PKG_VERSION")).subcommands(visible);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "lockstock", &mut script);
    output::write(&script)
}
