//! `lockstock run`: a command that runs only while its locks are held.
//!
//! ```text
//! run ── guard ─┬─ command ── its children
//!               └─ witness
//! ```
//!
//! `run` talks to the service and passes each confirmed lease to the guard. The guard ends the
//! command and all below it before the last of those leases ends, or at once if `run` is gone. It is
//! a process of its own so that it acts even when `run` is killed, suspended or stuck.

mod guard;
mod job;
mod messages;
mod minimum;
mod releaser;
mod supervisor;
mod tree;
mod witness;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

pub use guard::Guard;
pub use releaser::Releaser;
pub use witness::testify;

use super::client::{Client, Service};
use super::failure::{Failure, LOST};
use super::lock_set::{self, Lease, LockOptions, LockSet, Renewer, Tokens};
use super::signals::{LATE_SIGNALS, Received, Signals};
use super::{output, values};
use crate::api::{self, Code};
use job::Job;
use messages::{Ending, Instruction, Report};

/// Run a command while holding a lock
///
/// Waits for the lock, renews it while the command runs, releases it, and exits with the command's
/// status. If the lock is lost or cannot be renewed, the command and its children get SIGTERM, then
/// SIGKILL. The command sees LOCKSTOCK_FENCE, LOCKSTOCK_TOKEN, and LOCKSTOCK_SLOT or LOCKSTOCK_MEMBER
/// with --slots or --pool.
#[derive(clap::Args)]
#[command(override_usage = "lockstock run [OPTIONS] <NAME>... -- <COMMAND>...
       lockstock run [OPTIONS] --pool <NAME> -- <COMMAND>...")]
#[command(after_help = "Examples:
  lockstock run deploy --wait 20m --sequence \"$CI_PIPELINE_IID\" -- ./deploy.sh
  lockstock run db cache -- ./migrate.sh
  lockstock run --pool staging -- sh -c './test.sh \"$LOCKSTOCK_MEMBER\"'
  lockstock run nightly --wait 0 --hold-at-least 5m --busy-exit 0 -- ./report.sh

Exit status: the command's own, or 75 not granted in time, 76 outdated, 74 lock lost, 69 service \
unreachable or refusing, 2 usage.")]
pub struct Run {
    #[command(flatten)]
    options: LockOptions,
    /// Free the lock after this long or when the command ends, whichever is later
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    hold_at_least: Option<Duration>,
    /// The time between SIGTERM and SIGKILL, as far as the lease allows
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = values::duration)]
    kill_after: Duration,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    service: Service,
}

/// This very program, with one of the hidden subcommands that `run` uses.
fn this_program(subcommand: &str) -> std::io::Result<Command> {
    // The link still leads to this program after an upgrade has replaced its file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0("lockstock").arg(subcommand);
    Ok(command)
}

/// What happened while the command ran.
struct Outcome {
    ending: Ending,
    lease: Lease,
    /// The service said that a lock is lost.
    lost: Option<Failure>,
    last_signal: Option<Received>,
}

impl Run {
    pub async fn execute(self) -> Result<(), Failure> {
        let client = self.service.client()?;
        let mut signals = Signals::catch()?;
        let at_least = self.hold_at_least.unwrap_or_default();
        let ttl = self.options.ttl.unwrap_or(if at_least.is_zero() {
            lock_set::DEFAULT_TTL
        } else {
            // Nothing shortens a lease, so the default must not outlast a short hold.
            at_least.clamp(Duration::from_secs(1), lock_set::DEFAULT_TTL)
        });
        let mut lock_set = LockSet::new(&client, &self.options, self.tokens(), ttl);
        let lease = lock_set.acquire(at_least, &mut signals).await?;

        let hold_until = lease.start + at_least;
        let renewer = Renewer::new(&client, lock_set.holds().to_vec(), hold_until);
        let holds = lock_set.holds().iter().filter(|hold| hold.is_reentry).cloned().collect();
        let reentries = Instruction::Reentries { holds, keep_for: at_least };
        let outcome = match self.start(&lock_set, &lease, &signals) {
            Ok(job) => self.supervise(job, lease, renewer, reentries, &mut signals).await,
            Err(error) => {
                lock_set.abandon().await;
                return Err(Failure::new(126, format!("cannot start the command: {error}")));
            }
        };
        self.conclude(outcome, &client, lock_set, hold_until, &mut signals).await
    }

    /// A run re-enters what an enclosing run holds, and what `acquire` took with LOCKSTOCK_TOKEN.
    /// It takes any other name with a new token, so that two runs always exclude each other there.
    fn tokens(&self) -> Tokens {
        let mut earlier = lock_set::enclosing_holds();
        let own = std::env::var("LOCKSTOCK_TOKEN").ok().filter(|token| !token.is_empty());
        if let Some(own) = own.filter(|own| !earlier.values().any(|token| token == own)) {
            for name in self.options.names() {
                earlier.entry(name.into()).or_insert_with(|| own.clone());
            }
        }
        Tokens { token: crate::ids::random_id(), earlier, reenter: true, may_lengthen: false }
    }

    fn start(&self, lock_set: &LockSet, lease: &Lease, signals: &Signals) -> std::io::Result<Job> {
        let mut held = lock_set::enclosing_holds();
        let mut fences = BTreeMap::new();
        let mut variables = Vec::new();
        for (hold, grant) in lock_set.holds().iter().zip(&lease.grants) {
            held.insert(hold.name.clone(), hold.token.clone());
            let api::Hold { fence, slot, members, .. } = &grant.hold;
            fences.insert(&hold.name, fence);
            if let Some(members @ [first, ..]) = members.as_deref().filter(|_| hold.is_pool) {
                variables.push(("LOCKSTOCK_MEMBER", first.clone()));
                variables.push(("LOCKSTOCK_MEMBERS", serde_json::to_string(members)?));
            }
            if hold.name == self.options.names()[0] {
                variables.push(("LOCKSTOCK_TOKEN", hold.token.clone()));
                variables.push(("LOCKSTOCK_FENCE", fence.to_string()));
                variables.extend(slot.map(|slot| ("LOCKSTOCK_SLOT", slot.to_string())));
            }
        }
        variables.push(("LOCKSTOCK_FENCES", serde_json::to_string(&fences)?));
        variables.push((lock_set::HELD_VARIABLE, serde_json::to_string(&held)?));
        let job = Job::start(&self.command, self.kill_after, |command| {
            self.service.pass_to(command.env_remove("LOCKSTOCK_SLOT").envs(variables));
        })?;
        signals.also_catch(&LATE_SIGNALS)?;
        Ok(job)
    }

    /// Renews and passes signals on until the command has ended. The renewer ends here, before any
    /// release.
    async fn supervise(
        &self,
        mut job: Job,
        mut lease: Lease,
        mut renewer: Renewer<'_>,
        reentries: Instruction,
        signals: &mut Signals,
    ) -> Outcome {
        let (mut lost, mut last_signal, mut ready) = (None, None, false);
        let ending = loop {
            tokio::select! {
                biased;
                received = signals.next() => {
                    last_signal = Some(received);
                    job.send(&Instruction::Signal(received.signal as i32));
                }
                report = job.report() => match report {
                    Report::Ready => {
                        ready = true;
                        job.send(&self.deadlines(&lease));
                        job.send(&reentries);
                    }
                    Report::Ended(ending) => break ending,
                },
                renewal = renewer.next(), if lost.is_none() => match renewal {
                    Ok(renewed) if renewed.end() > lease.end() => {
                        lease = renewed;
                        if ready {
                            job.send(&self.deadlines(&lease));
                        }
                    }
                    Ok(_) => {}
                    Err(failure) => {
                        job.send(&Instruction::Stop);
                        lost = Some(failure);
                    }
                },
            }
        };
        Outcome { ending, lease, lost, last_signal }
    }

    /// SIGKILL comes with a tenth of the lease to spare, for drifting clocks and a slow machine.
    fn deadlines(&self, lease: &Lease) -> Instruction {
        let kill_at = lease.end() - lease.length / 10;
        let term_at = kill_at - self.kill_after.min(lease.length / 5);
        let now = Instant::now();
        Instruction::Lease {
            term_in: term_at.saturating_duration_since(now),
            kill_in: kill_at.saturating_duration_since(now),
        }
    }

    async fn conclude(
        &self,
        outcome: Outcome,
        client: &Client,
        mut lock_set: LockSet<'_>,
        hold_until: Instant,
        signals: &mut Signals,
    ) -> Result<(), Failure> {
        let status = match outcome.ending {
            Ending::Exited { status } => {
                lock_set.note_on_release(&format!("exit status {status}"));
                status
            }
            Ending::NotStarted { status, reason } => {
                lock_set.note_on_release(&format!("not started, exit status {status}"));
                lock_set.abandon().await;
                return Err(Failure::new(status, reason));
            }
            Ending::Stopped { survivors } => {
                let why = outcome.lost.map_or_else(
                    || format!("{} could not be renewed in time", self.options.names().join(", ")),
                    |lost| lost.message,
                );
                if survivors > 0 {
                    let message =
                        format!("{why}; {survivors} of the command's processes survived SIGKILL");
                    return Err(Failure::new(LOST, message));
                }
                lock_set.note_on_release("the command was stopped");
                lock_set.abandon().await;
                return Err(Failure::new(LOST, format!("{why}; the command was stopped")));
            }
        };
        let mut lost = outcome.lost;
        if lost.is_some() || Instant::now() >= hold_until {
            for (name, error) in lock_set.release().await {
                if !error.is(Code::NotHeld) {
                    output::say(&format!("{name} is left to expire: {}", error.detail));
                } else if Instant::now() < outcome.lease.end() {
                    // It did not run out, so it was taken away since the last renewal.
                    lost = Some(Failure::new(LOST, format!("the lock {name} is lost")));
                }
            }
        } else {
            let signalled = outcome.last_signal.is_some();
            let kept =
                minimum::keep(&self.service, client, &mut lock_set, hold_until, signalled, signals);
            lost = kept.await.err();
        }
        if let Some(lost) = lost {
            let message = format!("{}; the command had ended with status {status}", lost.message);
            return Err(Failure::new(LOST, message));
        }
        match outcome.last_signal {
            Some(received) if status == 128 + received.signal as u8 => Err(received.exit()),
            _ if status == 0 => Ok(()),
            _ => Err(Failure::silent(status)),
        }
    }
}
