//! Reads the keys file. Anything that could grant more than its writer meant is an error.
//!
//! No error repeats a value from the file, because someone may have pasted a key there. Serde's
//! errors do repeat values, so the file is read as a plain table.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;
use toml::de::{DeTable, DeValue};

use crate::http::Role;

const MAX_NAME_BYTES: usize = 64;
const FIELDS: [&str; 4] = ["name", "sha256", "role", "prefixes"];

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub name: String,
    pub sha256: [u8; 32],
    pub role: Role,
    pub prefixes: Option<Vec<String>>,
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Entry>> {
    let text = std::fs::read_to_string(path).map_err(anyhow::Error::from);
    text.and_then(|text| parse(&text)).with_context(|| format!("--keys-file {}", path.display()))
}

fn parse(text: &str) -> anyhow::Result<Vec<Entry>> {
    let line = |span: Range<usize>| {
        format!("line {}", 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count())
    };
    let refuse_unknown = |table: &DeTable, known: &[&str]| match table
        .keys()
        .find(|field| !known.contains(&field.get_ref().as_ref()))
    {
        Some(field) => bail!("{}: unknown field; use {}", line(field.span()), known.join(", ")),
        None => Ok(()),
    };
    let file = DeTable::parse(text)
        .map_err(|error| {
            anyhow!("{}: {}", line(error.span().unwrap_or_default()), error.message())
        })?
        .into_inner();
    refuse_unknown(&file, &["keys"])?;
    // An editor or a deploy may leave the file empty for a moment; that must not revoke every key.
    let keys = file
        .get("keys")
        .context("it has no [[keys]] entry: add one, or write `keys = []` to admit nobody")?;
    let no_table = |span| anyhow!("{}: start each entry with the line [[keys]]", line(span));

    let mut entries: Vec<Entry> = Vec::new();
    for key in keys.get_ref().as_array().ok_or_else(|| no_table(keys.span()))?.iter() {
        let table = key.get_ref().as_table().ok_or_else(|| no_table(key.span()))?;
        refuse_unknown(table, &FIELDS)?;
        let entry = read_entry(table).with_context(|| line(key.span()))?;
        if let Some(twin) = entries.iter().find(|other| other.sha256 == entry.sha256) {
            bail!("{}: {:?} has the same sha256 as {:?}", line(key.span()), entry.name, twin.name);
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// Checks the fields of one entry, given without their `[[keys]]` line.
pub fn check_entry(fields: &str) -> anyhow::Result<Entry> {
    read_entry(DeTable::parse(fields)?.get_ref())
}

fn read_entry(table: &DeTable) -> anyhow::Result<Entry> {
    let value = |field: &str| table.get(field).map(|value| value.get_ref());
    let text = |field| value(field).and_then(DeValue::as_str).unwrap_or_default().trim();
    let name = text("name");
    ensure!(
        (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control),
        "a key needs a name: text of 1 to {MAX_NAME_BYTES} bytes without control characters"
    );
    let mut sha256 = [0; 32];
    ensure!(
        const_hex::decode_to_slice(text("sha256"), &mut sha256).is_ok(),
        "the sha256 of {name:?} must be the key's digest in 64 hex digits, as `lockstock keys new` prints it"
    );
    ensure!(sha256 != super::digest(""), "the sha256 of {name:?} is that of an empty key");
    let Ok(role) = Role::from_str(text("role"), true) else {
        bail!("the role of {name:?} must be read, write or admin");
    };
    let prefixes = value("prefixes").map(|list| {
        prefixes(list).with_context(|| {
            format!(
                "the prefixes of {name:?} must be a list such as [\"ci:\"], not empty and without \
                 an empty prefix: leave it out to allow every name"
            )
        })
    });
    Ok(Entry { name: name.to_owned(), sha256, role, prefixes: prefixes.transpose()? })
}

fn prefixes(list: &DeValue) -> Option<Vec<String>> {
    let list = list.as_array().filter(|list| !list.is_empty())?;
    list.iter()
        .map(|it| it.get_ref().as_str().filter(|it| !it.is_empty()).map(Into::into))
        .collect()
}
