//! The guard, as `run` sees it: its process and the pipes to it.

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use tokio::sync::mpsc;

use super::messages::{self, Ending, Instruction, Report};
use super::tree::{Scope, Tree};
use crate::cli::{output, values};

pub struct Job {
    guard: Child,
    instructions: PipeWriter,
    reports: mpsc::UnboundedReceiver<Report>,
    tree: Tree,
}

impl Job {
    pub fn start(
        command: &[OsString],
        kill_after: Duration,
        set_environment: impl FnOnce(&mut Command),
    ) -> io::Result<Self> {
        let tree = Tree::adopt_orphans()?;
        let (their_instructions, instructions) = io::pipe()?;
        let (our_reports, their_reports) = io::pipe()?;
        // The standard streams are the command's, so these two are inherited beside them.
        fcntl(&their_instructions, FcntlArg::F_SETFD(FdFlag::empty()))?;
        fcntl(&their_reports, FcntlArg::F_SETFD(FdFlag::empty()))?;

        let mut guard = super::this_program("guard")?;
        guard.args(
            [their_instructions.as_raw_fd(), their_reports.as_raw_fd()].map(|fd| fd.to_string()),
        );
        guard.arg(values::duration_field(kill_after)).arg("--").args(command);
        set_environment(&mut guard);
        let guard = guard.spawn()?;

        let (sender, reports) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            messages::receive(our_reports).try_for_each(|report| sender.send(report))
        });
        Ok(Self { guard, instructions, reports, tree })
    }

    pub fn send(&mut self, instruction: &Instruction) {
        messages::send(&mut self.instructions, instruction);
    }

    /// The guard's next report. If the guard has died, this kills the command in its place.
    pub async fn report(&mut self) -> Report {
        if let Some(report) = self.reports.recv().await {
            return report;
        }
        let signal = self.guard.wait().ok().and_then(|status| status.signal());
        output::say("the process that guards the command has died; killing the command");
        Report::Ended(match self.tree.kill(Scope::All) {
            0 => Ending::Exited { status: 128 + signal.unwrap_or(9) as u8 },
            survivors => Ending::Stopped { survivors },
        })
    }
}
