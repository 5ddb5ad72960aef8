//! What `run` and the guard tell each other, as lines of JSON over two pipes.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::cli::lock_set::Hold;

#[derive(Serialize, Deserialize)]
pub enum Instruction {
    /// The holds that `run` has re-entered. If `run` is killed, the guard has them released, though
    /// not within `keep_for`. Their counts would keep the lock held after the enclosing holder ends.
    Reentries { holds: Vec<Hold>, keep_for: Duration },
    /// When to end the command, unless another lease comes first. The first one starts it.
    Lease { term_in: Duration, kill_in: Duration },
    /// `run` got the signal with this number.
    Signal(i32),
    /// The lock is lost.
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The guard now reads instructions as they arrive, so the durations in them are accurate.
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
    /// The guard ended the command, because the lock was lost or not renewed.
    Stopped {
        survivors: usize,
    },
}

/// Writes a line of JSON. An error is ignored: `receive` ends when the other process is gone.
pub fn send(pipe: &mut impl Write, message: &impl Serialize) {
    let line = serde_json::to_string(message).expect("messages are plain data");
    let _ = pipe.write_all(format!("{line}\n").as_bytes());
}

pub fn receive<T: DeserializeOwned>(pipe: impl Read) -> impl Iterator<Item = T> {
    BufReader::new(pipe).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
}
