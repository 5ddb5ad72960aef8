//! The processes below this one.
//!
//! A process group would miss those that start their own, as `timeout`, `setsid` and shells do. So
//! the tree is read from the system, and on Linux this process adopts orphans, which keeps them in it.

use std::collections::HashSet;
use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid, getpgrp, getpid, getsid};
use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::process::{WaitOptions, wait};

pub const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A process that survives SIGKILL this long is another user's, or is stuck in the kernel.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// Which processes an action applies to.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// All but daemons, and the commands of nested runs, which get their signals from those runs.
    Session,
    All,
}

#[derive(Clone, Copy)]
pub struct Exit {
    pub status: u8,
    pub by_signal: bool,
}

pub struct Tree {
    session: Pid,
    /// The process group of `run`.
    group: Pid,
    /// Children that are not the command's: the witness, or the `tee` of `> >(tee log)`.
    outsiders: HashSet<Pid>,
    /// The members when last looked at. Where orphans cannot be adopted, this keeps them known.
    known: HashSet<Pid>,
    had_sigterm: HashSet<Pid>,
    command: Option<Pid>,
    exit: Option<Exit>,
}

impl Tree {
    pub fn adopt_orphans() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true)?;
        let children = processes()?.into_iter().filter(|process| process.parent == getpid());
        Ok(Self {
            session: getsid(None)?,
            group: getpgrp(),
            outsiders: children.map(|process| process.pid).collect(),
            known: HashSet::new(),
            had_sigterm: HashSet::new(),
            command: None,
            exit: None,
        })
    }

    pub fn follow(&mut self, command: Pid) {
        self.command = Some(command);
    }

    pub fn leave_out(&mut self, child: Pid) {
        self.outsiders.insert(child);
    }

    /// How the command ended, once `reap` has seen it end.
    pub fn exit(&self) -> Option<Exit> {
        self.exit
    }

    pub fn reap(&mut self) {
        // Not nix's `waitpid`, which loses the status of a child that a real-time signal ended.
        while let Ok(Some((pid, ended))) = wait(WaitOptions::NOHANG) {
            if self.exit.is_none() && self.command == Some(Pid::from_raw(pid.as_raw_pid())) {
                let signal = ended.terminating_signal();
                let status = signal.map(|number| 128 + number).or(ended.exit_status());
                self.exit = status.map(|it| Exit { status: it as u8, by_signal: signal.is_some() });
            }
        }
    }

    /// Parents come first. Zombies count, so a process that forks and exits during the look cannot
    /// make the tree seem empty.
    pub fn members(&mut self, scope: Scope) -> Vec<Pid> {
        let running = self.running();
        let within = |pid| match scope {
            Scope::Session => {
                getsid(Some(pid)).is_ok_and(|id| id == self.session || Some(id) == self.command)
            }
            Scope::All => true,
        };
        let mut rest = processes().unwrap_or_default();
        rest.retain(|Process { pid, .. }| {
            Some(*pid) != running && !self.outsiders.contains(pid) && within(*pid)
        });
        let mut members = Vec::from_iter(running);
        let mut parents: HashSet<Pid> = running.into_iter().chain([getpid()]).collect();
        loop {
            let is_member = |process: &mut Process| {
                parents.contains(&process.parent)
                    || !cfg!(target_os = "linux")
                        && (Some(process.group) == self.command
                            || self.known.contains(&process.pid))
            };
            let found: Vec<Pid> =
                rest.extract_if(.., is_member).map(|process| process.pid).collect();
            if found.is_empty() {
                self.known = members.iter().copied().collect();
                return members;
            }
            parents.extend(&found);
            members.extend(found);
        }
    }

    /// Passes on a signal that was sent to `run` alone.
    pub fn signal_command(&mut self, signal: Signal) {
        // Where orphans cannot be adopted, the children must be known before their parent ends.
        self.members(Scope::All);
        if let Some(command) = self.running() {
            let _ = kill(command, signal);
            self.had_sigterm.extend((signal == Signal::SIGTERM).then_some(command));
        }
    }

    /// Completes a signal that was sent to the group of `run`. A command such as `timeout` starts
    /// a group of its own, and without `run` that would often be the group that was signalled.
    pub fn signal_group(&mut self, signal: Signal) {
        let members = self.members(Scope::All);
        let own_group = self.running().filter(|&command| getpgid(Some(command)) == Ok(command));
        if let Some(group) = own_group {
            let _ = killpg(group, signal);
        }
        if signal == Signal::SIGTERM {
            let reached = [Some(self.group), own_group];
            let had_it =
                |pid: &Pid| getpgid(Some(*pid)).is_ok_and(|it| reached.contains(&Some(it)));
            self.had_sigterm.extend(members.into_iter().filter(had_it));
        }
    }

    fn running(&self) -> Option<Pid> {
        self.command.filter(|_| self.exit.is_none())
    }

    /// Sends SIGTERM to those that have had none: many programs take a second as "skip the cleanup".
    pub fn terminate(&mut self, scope: Scope) {
        for pid in self.members(scope) {
            if self.had_sigterm.insert(pid) {
                let _ = kill(pid, Signal::SIGTERM);
            }
            // A suspended process acts on no signal but SIGKILL.
            let _ = kill(pid, Signal::SIGCONT);
        }
    }

    /// Sends SIGKILL until nobody is left, and returns how many could not be killed.
    pub fn kill(&mut self, scope: Scope) -> usize {
        let began = Instant::now();
        loop {
            self.reap();
            let members = self.members(scope);
            if members.is_empty() || began.elapsed() > KILL_TIMEOUT {
                return members.len();
            }
            for pid in members {
                let _ = kill(pid, Signal::SIGKILL);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

#[derive(Debug, PartialEq)]
struct Process {
    pid: Pid,
    parent: Pid,
    group: Pid,
}

impl From<[i32; 3]> for Process {
    fn from(ids: [i32; 3]) -> Self {
        let [pid, parent, group] = ids.map(Pid::from_raw);
        Self { pid, parent, group }
    }
}

fn processes() -> io::Result<Vec<Process>> {
    if cfg!(target_os = "linux") { read_proc() } else { ask_ps() }
}

fn read_proc() -> io::Result<Vec<Process>> {
    let read = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = Stat::from_file(entry.path().join("stat")).ok()?;
        Some(Process::from([pid, stat.ppid, stat.pgrp]))
    };
    Ok(std::fs::read_dir("/proc")?.flatten().filter_map(read).collect())
}

fn ask_ps() -> io::Result<Vec<Process>> {
    let columns = ["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="];
    let ps = Command::new("/bin/ps")
        .args(columns)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;
    let ps_itself = Pid::from_raw(ps.id() as i32);
    let listing = ps.wait_with_output()?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let read = |line: &str| {
        let mut ids = line.split_whitespace().map(|id| id.parse().ok());
        Some(Process::from([ids.next()??, ids.next()??, ids.next()??]))
    };
    Ok(listing.lines().filter_map(read).filter(|process| process.pid != ps_itself).collect())
}

#[cfg(test)]
mod tests {
    use nix::unistd::getppid;

    use super::*;

    #[test]
    fn ps_finds_what_the_native_listing_finds() {
        let this = Process { pid: getpid(), parent: getppid(), group: getpgrp() };
        assert!(processes().unwrap().contains(&this));
        assert!(ask_ps().unwrap().contains(&this));
    }
}
