//! The guard's loop while the command runs: pass signals on, and end the command in time.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::messages::{Ending, Instruction};
use super::tree::{self, Scope, Tree};
use super::witness::Witness;
use crate::cli::lock_set::Hold;
use crate::cli::signals::INTERRUPTS;

pub enum Event {
    /// An instruction, and when it arrived.
    Instruction(Instruction, Instant),
    RunIsGone,
    /// Perhaps a child has ended.
    Wake,
}

pub struct Supervisor {
    tree: Tree,
    /// Without one, every signal is passed on.
    witness: Option<Witness>,
    kill_after: Duration,
    term_at: Instant,
    kill_at: Instant,
    /// Somebody asked the command to end.
    interrupted: bool,
    /// Who must end, and when they get SIGKILL.
    ending: Option<(Scope, Instant)>,
    /// The re-entered holds, and the earliest time for their release.
    reentries: Option<(Vec<Hold>, Instant)>,
}

impl Supervisor {
    pub fn new(mut tree: Tree, kill_after: Duration, term_at: Instant, kill_at: Instant) -> Self {
        // The witness starts after the command, so it sees no signal that the command has missed.
        let witness = Witness::start().ok().inspect(|witness| tree.leave_out(witness.pid));
        let (interrupted, ending, reentries) = (false, None, None);
        Self { tree, witness, kill_after, term_at, kill_at, interrupted, ending, reentries }
    }

    /// Kills the command once `run` is gone, and returns the holds that may then be released.
    pub fn kill(mut self) -> Option<(Vec<Hold>, Instant)> {
        if self.tree.kill(Scope::All) == 0 { self.reentries } else { None }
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
                if !exit.by_signal && !self.was_interrupted() {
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
                Ok(Event::Instruction(instruction, at)) => self.apply(instruction, at),
                Ok(Event::RunIsGone) => return None,
                Ok(Event::Wake) | Err(_) => {}
            }
        }
    }

    /// A signal to the group can end the command before `run` has told of it.
    fn was_interrupted(&mut self) -> bool {
        self.interrupted || self.witness.as_mut().is_some_and(|it| it.was_interrupted(self.term_at))
    }

    fn apply(&mut self, instruction: Instruction, at: Instant) {
        match instruction {
            Instruction::Reentries { holds, keep_for } => {
                self.reentries = (!holds.is_empty()).then_some((holds, at + keep_for));
            }
            // A lease that arrives after `term_at` may have been delayed, so it is not trusted.
            Instruction::Lease { term_in, kill_in } if Instant::now() < self.term_at => {
                (self.term_at, self.kill_at) = (at + term_in, at + kill_in);
            }
            Instruction::Lease { .. } | Instruction::Stop => self.stop(),
            Instruction::Signal(number) => {
                let Ok(signal) = Signal::try_from(number) else { return };
                self.interrupted |= INTERRUPTS.contains(&signal);
                // The question to the witness must not delay the next SIGTERM or SIGKILL.
                let deadline = self.ending.map_or(self.term_at, |(_, at)| at.min(self.term_at));
                if self.witness.as_mut().is_some_and(|it| it.also_got(signal, at, deadline)) {
                    self.tree.signal_group(signal);
                } else {
                    self.tree.signal_command(signal);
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
