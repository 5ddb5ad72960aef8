//! The API keys in force. Only their digests are kept.

mod command;
mod file;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use parking_lot::RwLock;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

pub use self::command::Command;
use self::file::Entry;
use crate::http::Caller;

/// Timers do not follow a change of the date, so a long wait for an expiry reads the clock again.
const READ_CLOCK_EVERY: Duration = Duration::from_secs(60);

pub struct Key {
    entry: Entry,
    /// Fires when a reload removes or changes this key.
    revoked: CancellationToken,
}

impl Key {
    pub fn caller(&self) -> &Arc<Caller> {
        &self.entry.caller
    }

    /// Completes when this key expires or is revoked.
    pub async fn ended(&self) {
        let Some(expires_at) = self.caller().expires_at else {
            return self.revoked.cancelled().await;
        };
        let expired = async {
            while let Some(left) = expires_at.time_left() {
                tokio::time::sleep(left.min(READ_CLOCK_EVERY)).await;
            }
        };
        self.revoked.run_until_cancelled(expired).await;
    }
}

pub struct Keys {
    from_flag: Option<Entry>,
    file: Option<PathBuf>,
    current: RwLock<Vec<Arc<Key>>>,
}

impl Keys {
    /// `None` where no key is configured. A reload cannot give that, so it never opens the service.
    pub fn load(api_key: Option<&str>, file: Option<PathBuf>) -> anyhow::Result<Option<Self>> {
        if api_key.is_none() && file.is_none() {
            return Ok(None);
        }
        let keys =
            Self { from_flag: api_key.map(admin).transpose()?, file, current: RwLock::default() };
        keys.reload()?;
        Ok(Some(keys))
    }

    /// Reads the file again and says how many keys there are. On an error nothing changes.
    pub fn reload(&self) -> anyhow::Result<usize> {
        let mut entries = self.file.as_deref().map(file::read).transpose()?.unwrap_or_default();
        if let Some(admin) = &self.from_flag {
            if let Some(twin) = entries.iter().find(|entry| entry.sha256 == admin.sha256) {
                bail!(
                    "--api-key is also the key {:?} of --keys-file: drop one",
                    twin.caller.actor()
                );
            }
            entries.push(admin.clone());
        }
        let mut current = self.current.write();
        for key in current.extract_if(.., |key| !entries.contains(&key.entry)) {
            key.revoked.cancel();
        }
        entries.retain(|entry| current.iter().all(|key| key.entry != *entry));
        let new_key = |entry| Arc::new(Key { entry, revoked: CancellationToken::new() });
        current.extend(entries.into_iter().map(new_key));
        Ok(current.len())
    }

    /// Entries of one name are one key that is being replaced.
    pub fn are_several(&self) -> bool {
        self.current.read().windows(2).any(|pair| pair[0].caller().name != pair[1].caller().name)
    }

    /// Compares with every key in constant time, so that the timing reveals nothing about them.
    pub fn find(&self, secret: &str) -> Option<Arc<Key>> {
        let digest = digest(secret);
        self.current.read().iter().fold(None, |found, key| {
            if key.entry.sha256.ct_eq(&digest).into() { Some(key.clone()) } else { found }
        })
    }
}

fn admin(secret: &str) -> anyhow::Result<Entry> {
    // A secret that was read from a file often ends with a line break.
    let secret = secret.trim();
    ensure!(!secret.is_empty(), "--api-key (LOCKSTOCK_API_KEY) is empty: set a key, or unset it");
    ensure!(
        secret.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
        "--api-key (LOCKSTOCK_API_KEY) travels in a header, so it must be printable ASCII"
    );
    let caller = Caller { name: Some("admin".to_owned()), ..Caller::anonymous() };
    Ok(Entry { sha256: digest(secret), caller: Arc::new(caller) })
}

fn digest(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}
