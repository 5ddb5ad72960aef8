//! The parent of the command, which sees to it that the command does not outlive its lease.
//!
//! On a terminal the command stays in the process group of `run`, so prompts, Ctrl-C, Ctrl-Z and
//! the other members of a pipeline work as if `run` were not there. Elsewhere it gets a group of its
//! own, so that a signal to the group of `run` does not reach it twice. The guard itself leaves for
//! a new session, where neither kind of signal can stop it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::messages::{Ending, Instruction, Report, receive, send};
use super::supervisor::{Event, Supervisor};
use super::tree::Tree;
use crate::cli::client::{Service, block_on};
use crate::cli::failure::Failure;
use crate::cli::lock_set::{CLEANUP_TIMEOUT, Hold};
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
            let mut events =
                receive(instructions).map(Event::Instruction).chain([Event::RunIsGone]);
            events.try_for_each(|event| sender.send(event))
        });

        send(&mut reports, &Report::Ready);
        let ending = match self.start(tree, &events) {
            Ok(mut supervisor) => {
                // Neither can fail here; and if one did, the command must still be watched.
                let _ = nix::unistd::setsid();
                let _ =
                    LATE_SIGNALS.iter().try_for_each(|&signal| handle.add_signal(signal as i32));
                match supervisor.until_ended(&events) {
                    Some(ending) => ending,
                    None => return block_on(self.release(&supervisor.kill())),
                }
            }
            Err(ending) => ending,
        };
        send(&mut reports, &Report::Ended(ending));
        Ok(())
    }

    /// What cannot be released quickly ends with the lease.
    async fn release(&self, holds: &[Hold]) -> Result<(), Failure> {
        let client = self.service.client()?;
        let releases = join_all(holds.iter().map(|hold| hold.release(&client)));
        let _ = tokio::time::timeout(CLEANUP_TIMEOUT, releases).await;
        Ok(())
    }

    fn start(&self, mut tree: Tree, events: &Receiver<Event>) -> Result<Supervisor, Ending> {
        let (term_at, kill_at) = match events.iter().find(|event| !matches!(event, Event::Wake)) {
            Some(Event::Instruction(Instruction::Lease { term_in, kill_in }))
                if !term_in.is_zero() =>
            {
                (Instant::now() + term_in, Instant::now() + kill_in)
            }
            Some(Event::Instruction(Instruction::Signal { number, .. })) => {
                return Err(Ending::NotStarted {
                    status: 128 + number as u8,
                    reason: String::new(),
                });
            }
            _ => return Err(Ending::Stopped { survivors: 0 }),
        };
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        if File::open("/dev/tty").is_err() {
            command.process_group(0);
        }
        #[cfg(target_os = "linux")]
        die_with_parent(&mut command);
        let child = command.spawn().map_err(|error| Ending::NotStarted {
            status: if error.kind() == ErrorKind::NotFound { 127 } else { 126 },
            reason: format!("cannot run {}: {error}", self.command[0].display()),
        })?;
        tree.follow(Pid::from_raw(child.id() as i32));
        Ok(Supervisor::new(tree, self.kill_after, term_at, kill_at))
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
