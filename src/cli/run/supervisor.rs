//! The guard's loop while the command runs: pass signals on, and end the command in time.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::messages::{Ending, Instruction};
use super::tree::{self, Scope, Tree};
use crate::cli::lock_set::Hold;

pub enum Event {
    Instruction(Instruction),
    RunIsGone,
    /// Perhaps a child has ended.
    Wake,
}

pub struct Supervisor {
    tree: Tree,
    kill_after: Duration,
    term_at: Instant,
    kill_at: Instant,
    /// Somebody asked the command to end.
    interrupted: bool,
    /// Who must end, and when they get SIGKILL.
    ending: Option<(Scope, Instant)>,
    reentries: Vec<Hold>,
}

impl Supervisor {
    pub fn new(tree: Tree, kill_after: Duration, term_at: Instant, kill_at: Instant) -> Self {
        let (interrupted, ending, reentries) = (false, None, Vec::new());
        Self { tree, kill_after, term_at, kill_at, interrupted, ending, reentries }
    }

    /// Kills the command once `run` is gone, and returns the holds that may then be released.
    pub fn kill(mut self) -> Vec<Hold> {
        if self.tree.kill(Scope::All) == 0 { self.reentries } else { Vec::new() }
    }

    /// How the command ended, or `None` as soon as `run` is gone.
    pub fn until_ended(&mut self, events: &Receiver<Event>) -> Option<Ending> {
        loop {
            if Instant::now() >= self.term_at {
                self.stop();
            }
            self.tree.reap();
            if let (Some(exit), None) = (self.tree.exit(), self.ending) {
                // A command that ends by itself may leave background processes running. One that was
                // interrupted may leave workers in mid-job, so the lock is held until they end.
                if !self.interrupted && !exit.by_signal {
                    return Some(Ending::Exited { status: exit.status });
                }
                self.ending = Some((Scope::Session, Instant::now() + self.kill_after));
            }
            let mut wake_at = self.term_at;
            if let Some((scope, kill_at)) = self.ending {
                if Instant::now() >= kill_at || self.tree.members(scope).is_empty() {
                    let survivors = self.tree.kill(scope);
                    return Some(match (scope, self.tree.exit()) {
                        (Scope::Session, Some(exit)) => Ending::Exited { status: exit.status },
                        _ => Ending::Stopped { survivors },
                    });
                }
                // SIGTERM comes only halfway, since they may be cleaning up after the same signal.
                if scope == Scope::Session && Instant::now() + self.kill_after / 2 >= kill_at {
                    self.tree.terminate(scope);
                }
                wake_at = kill_at.min(Instant::now() + tree::POLL_INTERVAL);
            }
            match events.recv_timeout(wake_at.saturating_duration_since(Instant::now())) {
                Ok(Event::Instruction(instruction)) => self.apply(instruction),
                Ok(Event::RunIsGone) => return None,
                Ok(Event::Wake) | Err(_) => {}
            }
        }
    }

    fn apply(&mut self, instruction: Instruction) {
        match instruction {
            Instruction::Reentries(holds) => self.reentries = holds,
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
