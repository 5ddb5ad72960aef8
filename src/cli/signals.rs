//! The signals that this process receives, as a stream.

use std::io;

use nix::libc;
use nix::sys::signal::Signal;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::iterator::{Handle, SignalsInfo};
use tokio::sync::mpsc;

use super::failure::Failure;

/// The signals that ask a command to end.
pub const INTERRUPTS: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGQUIT];
/// Caught only after the command has started, so that it still inherits what `nohup` ignores.
pub const LATE_SIGNALS: [Signal; 5] =
    [Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGUSR1, Signal::SIGUSR2, Signal::SIGALRM];

#[derive(Clone, Copy)]
pub struct Received {
    pub signal: Signal,
    /// Ctrl-C or Ctrl-\, which the terminal sends to the whole foreground job.
    pub from_keyboard: bool,
}

impl Received {
    /// Ends the program as the signal would have.
    pub fn exit(self) -> Failure {
        if self.from_keyboard && self.signal == Signal::SIGINT {
            // A shell abandons its script or loop only if its child died of the Ctrl-C.
            let _ = signal_hook::low_level::emulate_default_handler(self.signal as i32);
        }
        Failure::silent(128 + self.signal as u8)
    }
}

#[allow(unsafe_code)]
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills that in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub struct Signals {
    handle: Handle,
    received: mpsc::UnboundedReceiver<Received>,
}

impl Signals {
    /// Catches the signals that end a program, from now on. What `nohup` ignores stays ignored.
    pub fn catch() -> io::Result<Self> {
        let optional = [Signal::SIGHUP, Signal::SIGQUIT].into_iter().filter(|&it| !is_ignored(it));
        let caught = [Signal::SIGINT, Signal::SIGTERM].into_iter().chain(optional);
        let mut signals = SignalsInfo::<WithOrigin>::new(caught.map(|signal| signal as i32))?;
        let handle = signals.handle();
        let (sender, received) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            for origin in &mut signals {
                let Ok(signal) = Signal::try_from(origin.signal) else { continue };
                let has_key = matches!(signal, Signal::SIGINT | Signal::SIGQUIT);
                let from_keyboard = has_key && origin.process.is_none();
                let _ = sender.send(Received { signal, from_keyboard });
            }
        });
        Ok(Self { handle, received })
    }

    pub fn also_catch(&self, signals: &[Signal]) -> io::Result<()> {
        signals.iter().try_for_each(|&signal| self.handle.add_signal(signal as i32))
    }

    pub async fn next(&mut self) -> Received {
        self.received.recv().await.expect("the thread runs until the process ends")
    }
}
