//! The parent of the command, which sees to it that the command does not outlive its lease.
//!
//! The command stays in the process group of `run`, so prompts, Ctrl-C, Ctrl-Z, signals to the
//! group and the other members of a pipeline work as if `run` were not there. The guard itself
//! leaves for a new session, where none of those can stop it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::messages::{Ending, Instruction, Report, receive, send};
use super::releaser;
use super::supervisor::{Event, Supervisor};
use super::tree::Tree;
use crate::cli::client::Service;
use crate::cli::failure::Failure;
use crate::cli::{signals::LATE_SIGNALS, values};

/// Used by `run`; not for people
#[derive(clap::Args)]
pub struct Guard {
    instructions: RawFd,
    reports: RawFd,
    #[arg(value_parser = values::duration)]
    kill_after: Duration,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    service: Service,
}

impl Guard {
    pub fn execute(self) -> Result<(), Failure> {
        let instructions = inherit(self.instructions, File::options().read(true))?;
        let mut reports = inherit(self.reports, File::options().write(true))?;
        let tree = Tree::adopt_orphans()?;

        let (sender, events) = mpsc::channel();
        // SIGINT and SIGTERM must not kill the guard. It acts on them when `run` passes them on.
        let caught = [Signal::SIGCHLD, Signal::SIGINT, Signal::SIGTERM];
        let mut signals = signal_hook::iterator::Signals::new(caught.map(|signal| signal as i32))?;
        let (handle, waker) = (signals.handle(), sender.clone());
        std::thread::spawn(move || signals.forever().try_for_each(|_| waker.send(Event::Wake)));
        std::thread::spawn(move || {
            let events = receive(instructions).map(|it| Event::Instruction(it, Instant::now()));
            events.chain([Event::RunIsGone]).try_for_each(|event| sender.send(event))
        });

        send(&mut reports, &Report::Ready);
        let ending = match self.start(tree, &events) {
            Ok((tree, term_at, kill_at)) => {
                // Neither can fail here; and if one did, the command must still be watched.
                let _ =
                    LATE_SIGNALS.iter().try_for_each(|&signal| handle.add_signal(signal as i32));
                // The witness starts here, so it stays in the group that the guard then leaves.
                let mut supervisor = Supervisor::new(tree, self.kill_after, term_at, kill_at);
                let _ = nix::unistd::setsid();
                match supervisor.until_ended(&events) {
                    Some(ending) => ending,
                    None => {
                        let Some((holds, at)) = supervisor.kill() else { return Ok(()) };
                        return Ok(releaser::start(&self.service, &holds, at)?);
                    }
                }
            }
            Err(ending) => ending,
        };
        send(&mut reports, &Report::Ended(ending));
        Ok(())
    }

    /// Starts the command, and returns it with the times for SIGTERM and SIGKILL.
    fn start(
        &self,
        mut tree: Tree,
        events: &Receiver<Event>,
    ) -> Result<(Tree, Instant, Instant), Ending> {
        let (term_at, kill_at) = match events.iter().find(|event| !matches!(event, Event::Wake)) {
            Some(Event::Instruction(Instruction::Lease { term_in, kill_in }, at))
                if !term_in.is_zero() =>
            {
                (at + term_in, at + kill_in)
            }
            Some(Event::Instruction(Instruction::Signal(number), _)) => {
                return Err(Ending::NotStarted {
                    status: 128 + number as u8,
                    reason: String::new(),
                });
            }
            _ => return Err(Ending::Stopped { survivors: 0 }),
        };
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        // Where orphans cannot be adopted, a group of its own is the only way to find them.
        if !cfg!(target_os = "linux") && File::open("/dev/tty").is_err() {
            command.process_group(0);
        }
        #[cfg(target_os = "linux")]
        die_with_parent(&mut command);
        let child = command.spawn().map_err(|error| Ending::NotStarted {
            status: if error.kind() == ErrorKind::NotFound { 127 } else { 126 },
            reason: format!("cannot run {}: {error}", self.command[0].display()),
        })?;
        tree.follow(Pid::from_raw(child.id() as i32));
        Ok((tree, term_at, kill_at))
    }
}

/// Reopens an inherited descriptor as a file that the command does not inherit in turn.
fn inherit(fd: RawFd, options: &std::fs::OpenOptions) -> io::Result<File> {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let file = options.open(format!("{folder}/{fd}"))?;
    nix::unistd::close(fd)?;
    Ok(file)
}

/// Has the kernel kill the command if the guard dies, in case `run` is killed with it.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_parent(command: &mut Command) {
    // SAFETY: between fork and exec only async-signal-safe work is allowed. The closure makes one
    // system call, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?));
    }
}
