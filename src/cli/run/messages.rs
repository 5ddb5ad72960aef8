//! What `run` and the guard tell each other, as lines of JSON over two pipes.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::cli::lock_set::Hold;

#[derive(Serialize, Deserialize)]
pub enum Instruction {
    /// The holds that `run` has re-entered. If `run` is killed, the guard releases them, since
    /// their counts would keep the lock held after the enclosing holder has released it.
    Reentries(Vec<Hold>),
    /// When to end the command, unless another lease comes first. The first one starts it.
    Lease { term_in: Duration, kill_in: Duration },
    /// `run` got this signal. With `delivered`, the terminal sent it to the command too.
    Signal { number: i32, delivered: bool },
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
