//! `lockstock run` at an interactive shell, in tmux.

use super::shell::*;
use crate::support::*;

struct Terminal<'a>(&'a Shell);

impl<'a> Terminal<'a> {
    async fn open(shell: &'a Shell) -> Self {
        let terminal = Self(shell);
        let bash = ["env", "PS1=ready>", "HISTFILE=", "bash", "--norc", "--noprofile"];
        terminal.tmux(&[&["new-session", "-d", "-x", "150", "-y", "50"][..], &bash].concat());
        terminal.shows("ready>").await;
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.command("tmux");
        tmux.env_remove("TMUX").args(["-f", "/dev/null", "-S"]).arg(self.0.path("tmux"));
        String::from_utf8(tmux.args(arguments).output().expect("tmux is needed").stdout).unwrap()
    }

    fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", line]);
        self.press("Enter");
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    async fn shows(&self, text: &str) {
        eventually(&format!("the screen shows {text:?}"), async || self.screen().contains(text))
            .await;
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen().trim_end());
        }
        self.tmux(&["kill-server"]);
    }
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn the_command_and_the_rest_of_its_pipeline_can_prompt() {
    let (shell, _service) = Shell::start().await;
    let terminal = Terminal::open(&shell).await;
    shell.script(
        "ask",
        "#!/bin/sh\necho \"$1?\" > /dev/tty; read -r answer < /dev/tty; echo \"$1=$answer\"",
    );
    terminal.enter("lockstock run a -- sh -c './ask name; ./job j' | (head -1; ./ask pager)");
    terminal.shows("name?").await;
    terminal.enter("mug");
    terminal.shows("name=mug\npager?").await;
    terminal.enter("q");
    terminal.shows("pager=q").await;
    shell.finish("j");
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn ctrl_c_arrives_once_and_kill_still_works() {
    let (shell, service) = Shell::start().await;
    let terminal = Terminal::open(&shell).await;
    shell.script("count", "#!/bin/bash\ntrap 'echo got >> interrupts' INT\necho $$ > j.pid\nuntil [ -e j.go ]; do sleep 0.05; done");
    terminal.enter("sh -c 'echo $$ > run.pid; exec lockstock run a -- ./count'; echo status=$?");
    shell.started("j").await;
    // Signals that come close together merge, so the guard is held back until the first is counted.
    let run = shell.started("run").await;
    let guard = shell.run(&format!("ps -o ppid= -p {}", shell.read("j.pid"))).await.ok();
    let guard = nix::unistd::Pid::from_raw(guard.trim().parse().unwrap());
    nix::sys::signal::kill(guard, Signal::SIGSTOP).unwrap();
    terminal.press("C-c");
    eventually("it is counted", async || shell.has("interrupts")).await;
    nix::sys::signal::kill(guard, Signal::SIGCONT).unwrap();
    sleep_ms(500).await;
    assert_eq!(shell.read("interrupts"), "got\n");

    nix::sys::signal::kill(run, Signal::SIGINT).unwrap();
    eventually("it is passed on", async || shell.read("interrupts") == "got\ngot\n").await;
    shell.finish("j");
    terminal.shows("status=0").await;
    assert!(!is_locked(&service, "a").await);
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn ctrl_c_ends_the_script_around_run() {
    let (shell, service) = Shell::start().await;
    let terminal = Terminal::open(&shell).await;
    terminal.enter("bash -c 'lockstock run a -- ./job j; touch went-on'");
    shell.started("j").await;
    terminal.press("C-c");
    terminal.shows("\nready>").await;
    terminal.enter("echo status=$?");
    terminal.shows("status=130").await;
    assert!(!shell.has("went-on") && !is_locked(&service, "a").await);
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn ctrl_z_suspends_the_job_for_as_long_as_its_lease_allows() {
    let (shell, service) = Shell::start().await;
    let terminal = Terminal::open(&shell).await;
    for (name, ttl) in [("brief", "1m"), ("forgotten", "3s")] {
        terminal.enter(&format!(
            "clear; lockstock run a --ttl {ttl} -- sh -c 'echo $$ > {name}.pid; read x'"
        ));
        let job = shell.started(name).await;
        terminal.press("C-z");
        terminal.shows("Stopped").await;
        // A job that has not yet stopped would read the first key that is meant for the shell.
        eventually("the job has stopped", async || is_suspended(job)).await;
        if name == "forgotten" {
            service.post("/locks/a").form("wait=20s").await.ok();
            assert!(!is_running(job));
        }
        terminal.enter("fg; echo status=$?");
        terminal.enter("true");
        terminal.shows(if name == "brief" { "status=0" } else { "status=74" }).await;
    }
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_wait_is_one_live_line() {
    let (shell, service) = Shell::start().await;
    let terminal = Terminal::open(&shell).await;
    occupy(&service, "a").await;
    terminal.enter("lockstock run a -- echo started");
    terminal.shows("held by other; 1 waiting, this one is next").await;
    let _later = service.post("/locks/a").form("wait=1m").spawn();
    terminal.shows("2 waiting").await;
    assert_eq!(terminal.screen().matches("waiting for a").count(), 1);
    vacate(&service, "a").await;
    terminal.shows("\nstarted").await;
    assert!(!terminal.screen().contains("waiting"));
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn closing_the_terminal_ends_the_job_and_frees_the_lock() {
    let (shell, service) = Shell::start().await;
    let terminal = Terminal::open(&shell).await;
    terminal.enter("lockstock run a --ttl 1h -- ./job j");
    let job = shell.started("j").await;
    drop(terminal);
    eventually("the lock is free", async || !is_locked(&service, "a").await).await;
    assert!(!is_running(job));
}
