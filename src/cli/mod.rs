//! The subcommands that are clients of the HTTP API. Nothing here imports the server's modules.

mod client;
mod failure;
mod freeze;
mod halt;
mod latch;
mod lock_set;
mod locks;
mod output;
mod pool;
mod ready;
mod run;
mod signals;
mod stock;
mod values;

use std::process::ExitCode;

use client::block_on;
use failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Run),
    Acquire(locks::Acquire),
    Renew(locks::Renew),
    Release(locks::Release),
    Status(locks::Status),
    Evict(locks::Evict),
    Events(locks::Events),
    Pool(pool::Pool),
    Freeze(freeze::Freeze),
    ForgetSequence(locks::ForgetSequence),
    Latch(latch::Latch),
    Stock(stock::Stock),
    Ready(ready::Ready),
    Halted(halt::Halted),
    Resume(halt::Resume),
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
            Self::Acquire(acquire) => block_on(acquire.execute()),
            Self::Renew(renew) => block_on(renew.execute()),
            Self::Release(release) => block_on(release.execute()),
            Self::Status(status) => block_on(status.execute()),
            Self::Evict(evict) => block_on(evict.execute()),
            Self::Events(events) => block_on(events.execute()),
            Self::Pool(pool) => block_on(pool.execute()),
            Self::Freeze(freeze) => block_on(freeze.execute()),
            Self::ForgetSequence(forget) => block_on(forget.execute()),
            Self::Latch(latch) => block_on(latch.execute()),
            Self::Stock(stock) => block_on(stock.execute()),
            Self::Ready(ready) => block_on(ready.execute()),
            Self::Halted(halted) => block_on(halted.execute()),
            Self::Resume(resume) => block_on(resume.execute()),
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
