//! A process that tells whether a signal was for `run` alone.
//!
//! The system does not say whether a signal was sent to one process or to its whole group. The
//! witness stays in the group beside the command, and nobody has a reason to single it out. So a
//! signal that reaches it has reached the command too, and must not be passed on.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::unistd::Pid;

use crate::cli::signals::{INTERRUPTS, LATE_SIGNALS};

/// Copies of a signal that come this close together are one signal. systemd, for example, signals
/// the processes of a job one after another.
const TOGETHER: Duration = Duration::from_millis(25);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
/// The question, and the end of its answer. Any other byte is the number of a signal.
const MARK: u8 = 0;

/// The witness, as the guard sees it.
pub struct Witness {
    pub pid: Pid,
    socket: UnixStream,
    unanswered: usize,
    /// When each signal was last reported.
    seen: HashMap<i32, Instant>,
}

impl Witness {
    pub fn start() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = super::this_program("witness")?;
        // Under the program's own name, it would get what is sent to every `lockstock` by name.
        command.arg0("signal").stdin(OwnedFd::from(theirs.try_clone()?));
        command.stdout(OwnedFd::from(theirs)).stderr(Stdio::null());
        // It inherits this mask, so an early signal waits until the witness can catch it.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let child = command.spawn();
        mask.thread_set_mask()?;
        let pid = Pid::from_raw(child?.id() as i32);
        Ok(Self { pid, socket, unanswered: 0, seen: HashMap::new() })
    }

    /// Whether the witness too got the signal that `run` passed on `at` that time.
    pub fn also_got(&mut self, signal: Signal, at: Instant, deadline: Instant) -> bool {
        std::thread::sleep((at + TOGETHER).min(deadline).saturating_duration_since(Instant::now()));
        let _ = self.ask(deadline);
        self.seen.get(&(signal as i32)).is_some_and(|&seen| at < seen + TOGETHER)
    }

    /// Whether the group has ever been asked to end.
    pub fn was_interrupted(&mut self, deadline: Instant) -> bool {
        let _ = self.ask(deadline);
        INTERRUPTS.iter().any(|&signal| self.seen.contains_key(&(signal as i32)))
    }

    /// A witness that does not answer in time has seen nothing, so the signal is passed on.
    fn ask(&mut self, deadline: Instant) -> io::Result<()> {
        let deadline = deadline.min(Instant::now() + ANSWER_TIMEOUT);
        self.socket.write_all(&[MARK])?;
        self.unanswered += 1;
        while self.unanswered > 0 {
            let (mut byte, left) = ([0], deadline.saturating_duration_since(Instant::now()));
            self.socket.set_read_timeout(Some(left))?;
            self.socket.read_exact(&mut byte)?;
            if byte == [MARK] {
                self.unanswered -= 1;
            } else {
                self.seen.insert(byte[0].into(), Instant::now());
            }
        }
        Ok(())
    }
}

/// The witness itself. It answers each question with the signals since the last, and ends with
/// the guard.
pub fn testify() -> io::Result<()> {
    let watched = SigSet::from_iter(INTERRUPTS.into_iter().chain(LATE_SIGNALS));
    let mut signals = signal_hook::iterator::Signals::new(watched.iter().map(|it| it as i32))?;
    watched.thread_unblock()?;
    loop {
        io::stdin().read_exact(&mut [0])?;
        let answer: Vec<u8> = signals.pending().map(|number| number as u8).chain([MARK]).collect();
        io::stdout().write_all(&answer)?;
        io::stdout().flush()?;
    }
}
