//! The API keys in force. Each is the digest of a secret, or trusts the ID tokens of an issuer.

mod command;
mod file;
mod issuer;
mod trust;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use jsonwebtoken::Header;
use parking_lot::RwLock;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

pub use self::command::Command;
use self::file::{Entry, Proof};
use self::issuer::Issuer;
use crate::http::{Caller, Problem, Timestamp, problem};
use crate::limits::TEXT_BYTES;

/// Timers do not follow a change of the date, so a long wait for an expiry reads the clock again.
const READ_CLOCK_EVERY: Duration = Duration::from_secs(60);

/// The end of the year 9999, past which no instant can be written.
const LAST_SECOND: f64 = 253_402_300_799.0;

pub struct Key {
    entry: Entry,
    /// Fires when a reload removes or changes this key.
    revoked: CancellationToken,
}

impl Key {
    pub fn caller(&self) -> &Arc<Caller> {
        &self.entry.caller
    }

    /// Completes when this key is revoked, or at `expires_at`.
    pub async fn ended(&self, expires_at: Option<Timestamp>) {
        let Some(expires_at) = expires_at else { return self.revoked.cancelled().await };
        let expired = async {
            while let Some(left) = expires_at.time_left() {
                tokio::time::sleep(left.min(READ_CLOCK_EVERY)).await;
            }
        };
        self.revoked.run_until_cancelled(expired).await;
    }

    fn has_expired(&self) -> bool {
        self.caller().expires_at.is_some_and(|at| at.time_left().is_none())
    }
}

pub struct Keys {
    from_flag: Option<Entry>,
    file: Option<PathBuf>,
    /// In the order of the file, since an ID token gets the first that admits it.
    current: RwLock<Vec<Arc<Key>>>,
    issuers: RwLock<Vec<Arc<Issuer>>>,
}

impl Keys {
    /// `None` where no key is configured. A reload cannot give that, so it never opens the service.
    pub fn load(api_key: Option<&str>, file: Option<PathBuf>) -> anyhow::Result<Option<Self>> {
        if api_key.is_none() && file.is_none() {
            return Ok(None);
        }
        let keys = Self {
            from_flag: api_key.map(admin).transpose()?,
            file,
            current: RwLock::default(),
            issuers: RwLock::default(),
        };
        keys.reload()?;
        Ok(Some(keys))
    }

    /// Reads the file again and says how many keys there are. On an error nothing changes.
    pub fn reload(&self) -> anyhow::Result<usize> {
        let mut entries = self.file.as_deref().map(file::read).transpose()?.unwrap_or_default();
        if let Some(admin) = &self.from_flag {
            if let Some(twin) = entries.iter().find(|entry| entry.proof == admin.proof) {
                bail!(
                    "--api-key is also the key {:?} of --keys-file: drop one",
                    twin.caller.actor()
                );
            }
            entries.push(admin.clone());
        }
        self.follow_issuers(&entries);
        let mut current = self.current.write();
        let keep_or_make = |entry: Entry| match current.iter().find(|key| key.entry == entry) {
            Some(key) => key.clone(),
            None => Arc::new(Key { entry, revoked: CancellationToken::new() }),
        };
        let keys: Vec<_> = entries.into_iter().map(keep_or_make).collect();
        for old in current.iter().filter(|old| !keys.iter().any(|key| Arc::ptr_eq(key, old))) {
            old.revoked.cancel();
        }
        *current = keys;
        Ok(current.len())
    }

    /// An issuer that stays in the file keeps the signing keys that were fetched.
    fn follow_issuers(&self, entries: &[Entry]) {
        let mut issuers = self.issuers.write();
        let known = std::mem::take(&mut *issuers);
        for entry in entries {
            if let Proof::IdToken(trust) = &entry.proof
                && !issuers.iter().any(|issuer| trust.is_issued_by(&issuer.url))
            {
                let known = known.iter().find(|issuer| trust.is_issued_by(&issuer.url));
                issuers.push(known.cloned().unwrap_or_else(|| Issuer::start(&trust.issuer)));
            }
        }
    }

    /// Entries of one name are one key that is being replaced.
    pub fn are_several(&self) -> bool {
        self.current.read().windows(2).any(|pair| pair[0].caller().name != pair[1].caller().name)
    }

    /// Says who sends `secret`, which is an API key or an ID token.
    pub fn identify(&self, secret: &str) -> Result<(Arc<Caller>, Arc<Key>), Problem> {
        let Some(key) = self.find(secret) else { return self.identify_id_token(secret) };
        match key.caller().expires_at.filter(|_| key.has_expired()) {
            Some(at) => Err(problem!(
                Unauthenticated,
                "The API key {:?} expired at {at}.",
                key.caller().actor()
            )),
            None => Ok((key.caller().clone(), key)),
        }
    }

    /// Compares with every key in constant time, so that the timing reveals nothing about them.
    fn find(&self, secret: &str) -> Option<Arc<Key>> {
        let digest = digest(secret);
        self.current.read().iter().fold(None, |found, key| match &key.entry.proof {
            Proof::Secret(its) if its.ct_eq(&digest).into() => Some(key.clone()),
            _ => found,
        })
    }

    fn identify_id_token(&self, token: &str) -> Result<(Arc<Caller>, Arc<Key>), Problem> {
        let Some((issuer, header)) = self.issuer_of(token) else {
            return Err(match jsonwebtoken::decode_header(token) {
                Ok(_) => problem!(Unauthenticated, "No key trusts the issuer of this ID token."),
                Err(_) => problem!(
                    Unauthenticated,
                    "This API key is not known. It may be mistyped, or have been removed."
                ),
            });
        };
        let claims = issuer.verify(token, &header)?;
        let admits = |key: &&Arc<Key>| match &key.entry.proof {
            Proof::IdToken(it) => {
                it.is_issued_by(&issuer.url) && it.admits(&claims) && !key.has_expired()
            }
            Proof::Secret(_) => false,
        };
        let Some(key) = self.current.read().iter().find(admits).cloned() else {
            return Err(problem!(
                Unauthenticated,
                "No key admits this ID token, which has the audience {} and the subject {}.",
                claims["aud"],
                claims["sub"]
            ));
        };
        let subject =
            claims["sub"].as_str().map(|it| it[..it.floor_char_boundary(TEXT_BYTES)].into());
        let token_ends =
            claims["exp"].as_f64().map(|seconds| (seconds.min(LAST_SECOND) * 1000.0) as u64);
        let ends = [token_ends, key.caller().expires_at.map(|at| at.0)].into_iter().flatten().min();
        let caller =
            Caller { subject, expires_at: ends.map(Timestamp), ..(**key.caller()).clone() };
        Ok((Arc::new(caller), key))
    }

    /// The issuer that a token claims to be from, if a key trusts it. Nothing is verified yet.
    fn issuer_of(&self, token: &str) -> Option<(Arc<Issuer>, Header)> {
        #[derive(Deserialize)]
        struct Claims {
            iss: String,
        }
        let issuers = self.issuers.read();
        issuers.first()?;
        let token = jsonwebtoken::dangerous::insecure_decode::<Claims>(token).ok()?;
        let issuer = issuers.iter().find(|it| it.url == token.claims.iss.trim_end_matches('/'))?;
        Some((issuer.clone(), token.header))
    }

    /// What must be awaited before an ID token whose signing key is new can be identified.
    pub fn fetch_for(&self, token: &str) -> Option<impl Future<Output = ()> + use<>> {
        let (issuer, header) = self.issuer_of(token)?;
        (!issuer.has_key_of(&header)).then(|| issuer.fetch_key_of(header))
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
    Ok(Entry { proof: Proof::Secret(digest(secret)), caller: Arc::new(caller) })
}

fn digest(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}
