//! A command under `lockstock run` gets each signal as it would without `run`.

use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;

use super::shell::*;
use crate::support::*;

/// `./count NAME [COMMAND…]` starts the command as its child, and writes each signal that it gets to
/// the file NAME until `NAME.go` appears. With `FORWARD` set, it also passes the signals on.
const COUNT: &str = r#"#!/usr/bin/env perl
my ($name, @command) = @ARGV;
my $child = @command && (fork || exec @command);
sub note { open my $file, '>>', shift; print $file @_, "\n" }
$SIG{$_} = sub { note($name, $_[0]); kill $_[0], $child if $child && $ENV{FORWARD} }
    for qw(INT TERM QUIT HUP USR1 USR2 ALRM);
note("$name.pid", $$);
select undef, undef, undef, 0.02 until -e "$name.go" || !-e 'count';
"#;

struct Family {
    shell: Shell,
    run: Process,
    _service: Service,
}

impl Family {
    /// Starts `./count parent ./count child` behind `prefix`.
    async fn start(prefix: &str) -> Self {
        let (shell, _service) = Shell::start().await;
        shell.script("count", COUNT);
        let run = shell.spawn(&format!("{prefix} ./count parent ./count child"));
        shell.started("parent").await;
        shell.started("child").await;
        Self { shell, run, _service }
    }

    fn signal_group(&self, signal: Signal) {
        killpg(Pid::from_raw(self.run.pid().cast_signed()), signal).unwrap();
    }

    /// Checks all that each has got. `run` passes signals on in order, so once a last SIGUSR2 has
    /// reached the parent, no copy of an earlier one is still on its way.
    async fn has_got(mut self, parent: &str, child: &str) {
        let got = |name| self.shell.read(name).replace("USR2\n", "").trim().replace('\n', " ");
        let has_enough = |name, expected: &str| got(name).len() >= expected.len();
        eventually("they arrive", async || {
            has_enough("parent", parent) && has_enough("child", child)
        })
        .await;
        self.run.signal(Signal::SIGUSR2);
        eventually("the last arrives", async || self.shell.read("parent").contains("USR2")).await;
        self.shell.finish("child");
        let pid = self.shell.started("child").await;
        eventually("the child ends", async || !is_running(pid)).await;
        assert_eq!([got("parent"), got("child")], [parent, child]);
        self.shell.finish("parent");
        ended(self.run).await.ok();
    }
}

const RUNS: [&str; 2] = ["lockstock run a --", "lockstock run a -- lockstock run a b --"];

#[tokio::test]
async fn a_signal_to_run_reaches_the_command_alone() {
    for prefix in RUNS {
        for name in ["TERM", "INT", "QUIT", "HUP", "USR1", "ALRM"] {
            let mut family = Family::start(prefix).await;
            family.run.signal(format!("SIG{name}").parse().unwrap());
            family.has_got(name, "").await;
        }
    }
}

#[tokio::test]
async fn a_signal_to_the_group_reaches_each_process_once() {
    for prefix in RUNS {
        for name in ["TERM", "INT", "QUIT", "HUP", "USR1"] {
            let family = Family::start(prefix).await;
            family.signal_group(format!("SIG{name}").parse().unwrap());
            family.has_got(name, name).await;
        }
    }
}

#[tokio::test]
async fn a_signal_to_the_group_reaches_a_command_that_leads_its_own() {
    let family = Family::start("lockstock run a -- perl -e 'setpgrp; exec @ARGV'").await;
    family.signal_group(Signal::SIGTERM);
    family.has_got("TERM", "TERM").await;
}

#[tokio::test]
async fn a_wrapper_that_forwards_signals_doubles_none() {
    let mut family = Family::start("env FORWARD=1 lockstock run a --").await;
    family.run.signal(Signal::SIGTERM);
    family.has_got("TERM", "TERM").await;
}

/// This is how systemd stops a unit.
#[tokio::test]
async fn a_signal_to_every_process_reaches_each_once() {
    let family = Family::start("lockstock run a --").await;
    let listing = family.shell.run("ps -A -o pid= -o ppid=").await.ok();
    let mut pids = vec![family.run.pid().to_string()];
    for _generation in 0..3 {
        let is_new =
            |row: &Vec<&str>| pids.contains(&row[1].into()) && !pids.contains(&row[0].into());
        let children: Vec<_> = rows(&listing).into_iter().filter(is_new).collect();
        pids.extend(children.iter().map(|row| row[0].to_owned()));
    }
    for pid in pids {
        kill(Pid::from_raw(pid.parse().unwrap()), Signal::SIGTERM).unwrap();
    }
    family.has_got("TERM", "TERM").await;
}

#[tokio::test]
async fn what_a_cancelled_command_leaves_gets_one_sigterm_and_ends_before_the_release() {
    for to_group in [false, true] {
        let script = "sh -c 'trap exit TERM; \"$@\" & wait' sh";
        let mut family =
            Family::start(&format!("lockstock run a --kill-after 2s -- {script}")).await;
        if to_group {
            family.signal_group(Signal::SIGTERM);
        } else {
            family.run.signal(Signal::SIGTERM);
        }
        family.shell.run("lockstock run a --wait 20s -- true").await.ok();
        for name in ["parent", "child"] {
            assert!(!is_running(family.shell.started(name).await));
            assert_eq!(family.shell.read(name), "TERM\n");
        }
    }
}
