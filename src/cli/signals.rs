//! The signals that this process receives, as a stream.

use std::io;

use nix::sys::signal::Signal;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::iterator::{Handle, SignalsInfo};
use tokio::sync::mpsc;

use super::failure::Failure;

#[derive(Clone, Copy)]
pub struct Received {
    pub signal: Signal,
    /// Ctrl-C or Ctrl-\, which the terminal sends to the whole foreground job.
    pub from_keyboard: bool,
}

impl Received {
    /// Ends the program as the signal would have.
    pub fn obey(self) -> Failure {
        if self.from_keyboard && self.signal == Signal::SIGINT {
            // A shell abandons its script or loop only if its child died of the Ctrl-C.
            let _ = signal_hook::low_level::emulate_default_handler(self.signal as i32);
        }
        Failure::silent(128 + self.signal as u8)
    }
}

pub struct Signals {
    handle: Handle,
    received: mpsc::UnboundedReceiver<Received>,
}

impl Signals {
    /// Catches SIGINT and SIGTERM from now on.
    pub fn catch() -> io::Result<Self> {
        let mut signals =
            SignalsInfo::<WithOrigin>::new([Signal::SIGINT as i32, Signal::SIGTERM as i32])?;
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
