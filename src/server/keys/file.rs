//! The keys file. Whatever could grant more than its writer meant is an error.

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::http::Role;

const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub name: String,
    pub sha256: [u8; 32],
    pub role: Role,
    pub prefixes: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct File<K> {
    pub keys: Option<Vec<K>>,
}

/// An entry as it is written.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a [[keys]] table with name, sha256 and role")]
pub struct Written {
    pub name: String,
    pub sha256: String,
    pub role: String,
    pub prefixes: Option<Vec<String>>,
}

impl Written {
    pub fn check(&self) -> anyhow::Result<Entry> {
        let name = self.name.trim();
        ensure!(
            (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control),
            "a key's name is 1 to {MAX_NAME_BYTES} bytes without control characters"
        );
        let mut sha256 = [0; 32];
        ensure!(
            const_hex::decode_to_slice(self.sha256.trim(), &mut sha256).is_ok(),
            "the sha256 of {name:?} must be the key's digest in 64 hex digits, as `lockstock keys new` prints it"
        );
        ensure!(sha256 != super::digest(""), "the sha256 of {name:?} is that of an empty key");
        let Ok(role) = Role::from_str(self.role.trim(), true) else {
            bail!("the role of {name:?} must be read, write or admin");
        };
        ensure!(
            self.prefixes
                .as_ref()
                .is_none_or(|all| !all.is_empty() && !all.iter().any(String::is_empty)),
            "{name:?} has an empty prefix or an empty list of them: leave prefixes out to allow every name"
        );
        Ok(Entry { name: name.to_owned(), sha256, role, prefixes: self.prefixes.clone() })
    }
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Entry>> {
    let text = std::fs::read_to_string(path).map_err(anyhow::Error::from);
    text.and_then(|text| parse(&text)).with_context(|| format!("--keys-file {}", path.display()))
}

fn parse(text: &str) -> anyhow::Result<Vec<Entry>> {
    let line = |offset: usize| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    // The parser's own rendering quotes the line, and someone may have pasted a key there.
    let file: File<Spanned<Written>> = toml::from_str(text).map_err(|error| {
        let quotes_value = error.message().starts_with("invalid type");
        let expected = error
            .message()
            .rfind("expected")
            .map(|at| &error.message()[at..])
            .filter(|_| quotes_value);
        anyhow!(
            "line {}: {}",
            line(error.span().unwrap_or_default().start),
            expected.unwrap_or(error.message())
        )
    })?;
    // An editor or a deploy may leave the file empty for a moment; that must not revoke every key.
    let keys = file
        .keys
        .context("it has no [[keys]] entry: add one, or write `keys = []` to admit nobody")?;

    let mut entries: Vec<Entry> = Vec::new();
    for written in keys {
        let place = format!("line {}", line(written.span().start));
        let entry = written.get_ref().check().context(place.clone())?;
        if let Some(twin) = entries.iter().find(|other| other.sha256 == entry.sha256) {
            bail!("{place}: {:?} has the same sha256 as {:?}", entry.name, twin.name);
        }
        entries.push(entry);
    }
    Ok(entries)
}
