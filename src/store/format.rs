//! What the key of the format version can hold.
//!
//! Every release refuses to work on a value other than a version that it knows. So the other states
//! stop older releases too.

use std::fmt;

use super::StoreError;

/// The version that `lua/runtime/metadata.lua` stamps.
pub const CURRENT: u8 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    Version(u8),
    /// Its records are being brought up to the current version: see `migration.rs`.
    Migrating,
    /// `backup --retire` has ended the use of a store of this version.
    Retired(u8),
    /// A restore has begun, and the store has a part of its data.
    Restoring,
    /// All of the file with this checksum is loaded, but not every shard is open yet.
    Restored(String),
    Unknown(String),
}

impl Format {
    pub fn parse(text: &str) -> Self {
        let version = |text: &str| text.parse().ok().filter(|it| (1..=CURRENT).contains(it));
        let known = match text.split_once(' ').unwrap_or((text, "")) {
            ("migrating", its) if version(its) == Some(CURRENT) => Some(Self::Migrating),
            ("restoring", "") => Some(Self::Restoring),
            ("restored", checksum) => Some(Self::Restored(checksum.into())),
            ("retired", its) => version(its).map(Self::Retired),
            _ => version(text).map(Self::Version),
        };
        known.unwrap_or_else(|| Self::Unknown(text.into()))
    }

    /// Why a store in this state does no work.
    pub fn refusal(&self) -> StoreError {
        match self {
            Self::Restoring | Self::Restored(_) => StoreError::Unavailable(
                "it is half restored: wait for `lockstock restore`, or run that again".into(),
            ),
            Self::Migrating => StoreError::Unavailable(
                "it is being migrated: wait until a running instance has logged the end of that"
                    .into(),
            ),
            Self::Retired(_) => StoreError::Refused(
                "it was retired by `lockstock backup --retire`: use the store that the backup was \
                 restored to"
                    .into(),
            ),
            Self::Version(_) | Self::Unknown(_) => StoreError::Refused(format!(
                "its data has format version {self}, which is newer than this release reads: \
                 upgrade Lockstock"
            )),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => write!(formatter, "{version}"),
            Self::Migrating => write!(formatter, "migrating {CURRENT}"),
            Self::Retired(version) => write!(formatter, "retired {version}"),
            Self::Restoring => formatter.write_str("restoring"),
            Self::Restored(checksum) => write!(formatter, "restored {checksum}"),
            Self::Unknown(text) => formatter.write_str(text),
        }
    }
}
