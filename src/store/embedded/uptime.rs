//! Ties the store's clock to the machine's uptime, which goes on through a suspend and a restart of
//! the service. Only Linux tells the uptime. Elsewhere the anchor is only a time that has passed.
//!
//! The file `lockstock.db-clock` has the store's time, the uptime and the id of the boot.

use std::fs::{File, read_to_string};
use std::os::unix::fs::FileExt;
use std::path::Path;

const FILE: &str = "lockstock.db-clock";

pub struct Anchor {
    file: File,
    boot: String,
    pub store_us: u64,
    /// None if `store_us` is from an earlier boot.
    uptime_us: Option<u64>,
}

impl Anchor {
    pub fn open(folder: &Path) -> std::io::Result<Self> {
        let path = folder.join(FILE);
        let file = File::options().create(true).write(true).truncate(false).open(&path)?;
        let boot = read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let saved = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
        let mut words = saved.split_whitespace();
        let mut number = || words.next().and_then(|word| word.parse().ok());
        let (store_us, uptime_us) = (number().unwrap_or(0), number());
        let uptime_us = uptime_us.filter(|_| words.next() == Some(boot.trim()));
        Ok(Self { file, boot: boot.trim().into(), store_us, uptime_us })
    }

    /// The store's time by the uptime, to 10 ms.
    pub fn now_us(&self) -> Option<u64> {
        Some(self.store_us + uptime_us()?.checked_sub(self.uptime_us?)?)
    }

    pub fn write(&mut self, store_us: u64) -> std::io::Result<()> {
        (self.store_us, self.uptime_us) = (store_us, uptime_us());
        let line = format!("{store_us:020} {:020} {:36}\n", self.uptime_us.unwrap_or(0), self.boot);
        self.file.write_all_at(line.as_bytes(), 0)
    }
}

fn uptime_us() -> Option<u64> {
    let seconds: f64 = read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
    Some((seconds * 1e6) as u64)
}
