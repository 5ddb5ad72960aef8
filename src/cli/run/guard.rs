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

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::messages::{Ending, Instruction, Report, receive, send};
use super::tree::{self, Scope, Tree};
use crate::cli::failure::Failure;
use crate::cli::{signals::LATE_SIGNALS, values};

enum Event {
    Instruction(Instruction),
    RunIsGone,
    /// Perhaps a child has ended.
    Wake,
}

/// Used by `run`; not for people
#[derive(clap::Args)]
pub struct Guard {
    instructions: RawFd,
    reports: RawFd,
    #[arg(value_parser = values::duration)]
    kill_after: Duration,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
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
            Ok(supervisor) => {
                // Neither can fail here; and if one did, the command must still be watched.
                let _ = nix::unistd::setsid();
                let _ =
                    LATE_SIGNALS.iter().try_for_each(|&signal| handle.add_signal(signal as i32));
                supervisor.until_ended(&events)
            }
            Err(ending) => ending,
        };
        send(&mut reports, &Report::Ended(ending));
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
        let kill_after = self.kill_after;
        Ok(Supervisor { tree, kill_after, term_at, kill_at, interrupted: false, ending: None })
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

struct Supervisor {
    tree: Tree,
    kill_after: Duration,
    term_at: Instant,
    kill_at: Instant,
    /// Somebody asked the command to end.
    interrupted: bool,
    /// Who must end, and when they get SIGKILL.
    ending: Option<(Scope, Instant)>,
}

impl Supervisor {
    fn until_ended(mut self, events: &Receiver<Event>) -> Ending {
        loop {
            if Instant::now() >= self.term_at {
                self.stop();
            }
            self.tree.reap();
            if let (Some(exit), None) = (self.tree.exit(), self.ending) {
                // A command that ends by itself may leave background processes running. One that was
                // interrupted may leave workers in mid-job, so the lock is held until they end.
                if !self.interrupted && !exit.by_signal {
                    return Ending::Exited { status: exit.status };
                }
                self.ending = Some((Scope::Session, Instant::now() + self.kill_after));
            }
            let mut wake_at = self.term_at;
            if let Some((scope, kill_at)) = self.ending {
                if Instant::now() >= kill_at || self.tree.members(scope).is_empty() {
                    let survivors = self.tree.kill(scope);
                    return match (scope, self.tree.exit()) {
                        (Scope::Session, Some(exit)) => Ending::Exited { status: exit.status },
                        _ => Ending::Stopped { survivors },
                    };
                }
                // SIGTERM comes only halfway, since they may be cleaning up after the same signal.
                if scope == Scope::Session && Instant::now() + self.kill_after / 2 >= kill_at {
                    self.tree.terminate(scope);
                }
                wake_at = kill_at.min(Instant::now() + tree::POLL_INTERVAL);
            }
            match events.recv_timeout(wake_at.saturating_duration_since(Instant::now())) {
                Ok(Event::Instruction(instruction)) => self.apply(instruction),
                Ok(Event::RunIsGone) => {
                    return Ending::Stopped { survivors: self.tree.kill(Scope::All) };
                }
                Ok(Event::Wake) | Err(_) => {}
            }
        }
    }

    fn apply(&mut self, instruction: Instruction) {
        match instruction {
            // A lease that arrives after `term_at` may have been delayed, so it is not trusted.
            Instruction::Lease { term_in, kill_in } if Instant::now() < self.term_at => {
                (self.term_at, self.kill_at) = (Instant::now() + term_in, Instant::now() + kill_in);
            }
            Instruction::Lease { .. } | Instruction::Stop => self.stop(),
            Instruction::Signal { number, delivered } => {
                let Ok(signal) = Signal::try_from(number) else { return };
                let interrupts =
                    matches!(signal, Signal::SIGINT | Signal::SIGTERM | Signal::SIGQUIT);
                self.interrupted |= interrupts;
                if !delivered {
                    self.tree
                        .signal(if interrupts { Scope::Session } else { Scope::Command }, signal);
                }
            }
        }
    }

    fn stop(&mut self) {
        if !matches!(self.ending, Some((Scope::All, _))) {
            self.tree.terminate(Scope::All);
            self.ending = Some((Scope::All, self.kill_at.min(Instant::now() + self.kill_after)));
        }
    }
}
