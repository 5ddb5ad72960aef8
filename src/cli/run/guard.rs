//! The parent of the command, which sees to it that the command does not outlive its lease.
//!
//! On a terminal the command stays in the process group of `run`, so prompts, Ctrl-C, Ctrl-Z and
//! the other members of a pipeline work as if `run` were not there. Elsewhere it gets a group of its
//! own, so that a signal to the group of `run` does not reach it twice. The guard itself leaves for
//! a new session, where neither kind of signal can stop it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::LATE_SIGNALS;
use super::tree::{self, Reach, Tree};
use crate::cli::failure::Failure;
use crate::cli::values;

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// When to end the command, unless another lease comes first. The first one starts it.
    Lease { term_in: Duration, kill_in: Duration },
    /// `run` got this signal; if `delivered`, so did the command.
    Signal { number: i32, delivered: bool },
    /// The lock is lost.
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// Orders are read as they come from now on, so the durations in them are fresh.
    Ready,
    Ended(Ending),
}

#[derive(Serialize, Deserialize)]
pub enum Ending {
    /// The command ended within its lease. A signal shows as 128 plus its number.
    Exited {
        status: u8,
    },
    NotStarted {
        status: u8,
        reason: String,
    },
    /// The command was ended for want of a lease.
    Stopped {
        survivors: usize,
    },
}

/// Writes a line of JSON. If the other process is gone, the pipe from it says so.
pub fn send(pipe: &mut impl Write, message: &impl Serialize) {
    let line = serde_json::to_string(message).expect("messages are plain data");
    let _ = pipe.write_all(format!("{line}\n").as_bytes());
}

pub fn receive<T: DeserializeOwned>(pipe: impl Read) -> impl Iterator<Item = T> {
    BufReader::new(pipe).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
}

enum Event {
    Order(Order),
    RunIsGone,
    /// Perhaps a child has ended.
    Wake,
}

/// Used by `run`; not for people
#[derive(clap::Args)]
pub struct Guard {
    orders: RawFd,
    reports: RawFd,
    #[arg(value_parser = values::duration)]
    kill_after: Duration,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Guard {
    pub fn execute(self) -> Result<(), Failure> {
        let orders = inherit(self.orders, File::options().read(true))?;
        let mut reports = inherit(self.reports, File::options().write(true))?;
        let tree = Tree::adopt_orphans()?;

        let (sender, events) = mpsc::channel();
        // SIGINT and SIGTERM are caught only to survive them: `run` says what they mean.
        let caught = [Signal::SIGCHLD, Signal::SIGINT, Signal::SIGTERM];
        let mut signals = signal_hook::iterator::Signals::new(caught.map(|signal| signal as i32))?;
        let (handle, waker) = (signals.handle(), sender.clone());
        std::thread::spawn(move || signals.forever().try_for_each(|_| waker.send(Event::Wake)));
        std::thread::spawn(move || {
            let mut events = receive(orders).map(Event::Order).chain([Event::RunIsGone]);
            events.try_for_each(|event| sender.send(event))
        });

        send(&mut reports, &Report::Ready);
        let ending = match self.start(tree, &events) {
            Ok(watch) => {
                // Neither can fail here; and if one did, the command must still be watched.
                let _ = nix::unistd::setsid();
                let _ =
                    LATE_SIGNALS.iter().try_for_each(|&signal| handle.add_signal(signal as i32));
                watch.until_ended(&events)
            }
            Err(ending) => ending,
        };
        send(&mut reports, &Report::Ended(ending));
        Ok(())
    }

    fn start(&self, mut tree: Tree, events: &Receiver<Event>) -> Result<Watch, Ending> {
        let (term_at, kill_at) = match events.iter().find(|event| !matches!(event, Event::Wake)) {
            Some(Event::Order(Order::Lease { term_in, kill_in })) if !term_in.is_zero() => {
                (Instant::now() + term_in, Instant::now() + kill_in)
            }
            Some(Event::Order(Order::Signal { number, .. })) => {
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
        Ok(Watch { tree, kill_after, term_at, kill_at, interrupted: false, ending: None })
    }
}

/// Reopens an inherited descriptor as a file that the command does not inherit in turn.
fn inherit(fd: RawFd, options: &std::fs::OpenOptions) -> io::Result<File> {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let file = options.open(format!("{folder}/{fd}"))?;
    nix::unistd::close(fd)?;
    Ok(file)
}

/// Covers the one case that no process can: `run` and the guard killed together.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_parent(command: &mut Command) {
    // SAFETY: between fork and exec only async-signal-safe work is allowed. The closure makes one
    // system call, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?));
    }
}

struct Watch {
    tree: Tree,
    kill_after: Duration,
    term_at: Instant,
    kill_at: Instant,
    /// Somebody asked the command to end.
    interrupted: bool,
    /// Who must end, and when they get SIGKILL.
    ending: Option<(Reach, Instant)>,
}

impl Watch {
    fn until_ended(mut self, events: &Receiver<Event>) -> Ending {
        loop {
            if Instant::now() >= self.term_at {
                self.stop();
            }
            self.tree.reap();
            if let (Some(exit), None) = (self.tree.exit(), self.ending) {
                // What a command leaves behind on purpose is its own affair. One that was cut short
                // may leave workers in the middle of the job, and the lock must outlast those.
                if !self.interrupted && !exit.by_signal {
                    return Ending::Exited { status: exit.status };
                }
                self.ending = Some((Reach::Session, Instant::now() + self.kill_after));
            }
            let mut wake_at = self.term_at;
            if let Some((reach, kill_at)) = self.ending {
                if Instant::now() >= kill_at || self.tree.members(reach).is_empty() {
                    let survivors = self.tree.kill(reach);
                    return match (reach, self.tree.exit()) {
                        (Reach::Session, Some(exit)) => Ending::Exited { status: exit.status },
                        _ => Ending::Stopped { survivors },
                    };
                }
                // Left alone at first: they are likely cleaning up after the same signal.
                if reach == Reach::Session && Instant::now() + self.kill_after / 2 >= kill_at {
                    self.tree.terminate(reach);
                }
                wake_at = kill_at.min(Instant::now() + tree::POLL_INTERVAL);
            }
            match events.recv_timeout(wake_at.saturating_duration_since(Instant::now())) {
                Ok(Event::Order(order)) => self.obey(order),
                Ok(Event::RunIsGone) => {
                    return Ending::Stopped { survivors: self.tree.kill(Reach::All) };
                }
                Ok(Event::Wake) | Err(_) => {}
            }
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            // A lease that is read after the last one's time is up may have lain in the pipe.
            Order::Lease { term_in, kill_in } if Instant::now() < self.term_at => {
                (self.term_at, self.kill_at) = (Instant::now() + term_in, Instant::now() + kill_in);
            }
            Order::Lease { .. } | Order::Stop => self.stop(),
            Order::Signal { number, delivered } => {
                let Ok(signal) = Signal::try_from(number) else { return };
                let interrupts =
                    matches!(signal, Signal::SIGINT | Signal::SIGTERM | Signal::SIGQUIT);
                self.interrupted |= interrupts;
                if !delivered {
                    self.tree
                        .signal(if interrupts { Reach::Session } else { Reach::Command }, signal);
                }
            }
        }
    }

    fn stop(&mut self) {
        if !matches!(self.ending, Some((Reach::All, _))) {
            self.tree.terminate(Reach::All);
            self.ending = Some((Reach::All, self.kill_at.min(Instant::now() + self.kill_after)));
        }
    }
}
